import Denque from 'denque';
import { PacketType } from '../mqtt/packet.js';
import { Reason } from '../mqtt/reason.js';
import type { Awaitable, Principal } from '../session/access.js';
import type { CommitWaiter } from '../session/commits.js';
import type { Intake, Pipeline, Sent, Waits } from '../session/hooks.js';
import type { Publication } from '../session/message.js';
import type { Runtime } from '../session/runtime.js';
import { Inspection, inspectsMessages, type Source } from './inspection.js';
import type { Plugin } from './plugin.js';
import type { Caller } from './pool/call.js';

/** With this much held, the client is not read from until half of it has gone. */
const MAX_HELD = 512;
const MAX_HELD_BYTES = 1024 * 1024;

/** A message with the plugins, or the acknowledgement of a later one that never went there. */
interface Held extends Sent {
  readonly size: number;
  readonly outcome: Inspection | number;
}

/** One connection's messages, many with the plugins at once, and released in the order they came. */
export class MessagePipeline implements Pipeline, Source, Waits, CommitWaiter {
  readonly principal: Principal;
  readonly caller: Caller;
  readonly plugins: readonly Plugin[];
  readonly runtime: Runtime;
  private readonly intake: Intake;
  private readonly held = new Denque<Held>();
  private heldBytes = 0;
  private heldQos2Ids: Set<number> | undefined;
  /** The first message waits for memory or the store. */
  private isWaiting = false;
  private reader: { readonly wantsEmpty: boolean; resume(): void } | undefined;

  constructor(source: Omit<Source, 'isClosed' | 'inspected'>, intake: Intake) {
    this.principal = source.principal;
    this.caller = source.caller;
    this.plugins = source.plugins;
    this.runtime = source.runtime;
    this.intake = intake;
  }

  get isClosed(): boolean {
    return this.intake.input.isClosed;
  }

  get isEngaged(): boolean {
    return this.plugins.some(inspectsMessages) || !this.held.isEmpty();
  }

  hold(publication: Publication, mayWrite: Awaitable<boolean>): void {
    const { qos, packetId, trace } = publication;
    publication.trace = undefined;
    const inspection = new Inspection(publication.keep(), this);
    if (qos === 2) {
      this.heldQos2Ids ??= new Set();
      this.heldQos2Ids.add(packetId);
    }
    this.push({ qos, packetId, trace, size: inspection.size, outcome: inspection });
    if (typeof mayWrite === 'boolean') this.start(inspection, mayWrite);
    else void mayWrite.then((isAllowed) => this.start(inspection, isAllowed));
  }

  holdAcknowledgement(qos: number, packetId: number, reason: number): boolean {
    if (this.held.isEmpty()) return false;
    this.push({ qos, packetId, trace: undefined, size: 0, outcome: reason });
    return true;
  }

  holdsBack(type: number, packetId: number): boolean {
    if (type === PacketType.pubrel) return this.heldQos2Ids?.has(packetId) === true && this.waitUntilEmpty();
    const isIndependent =
      type === PacketType.pingreq || (type >= PacketType.puback && type <= PacketType.pubcomp);
    return !isIndependent && this.waitUntilEmpty();
  }

  holdsBackMessage({ qos, packetId }: Sent, isSpecial: boolean): boolean {
    return (isSpecial || (qos === 2 && this.heldQos2Ids?.has(packetId) === true)) && this.waitUntilEmpty();
  }

  waitUntilEmpty(): boolean {
    if (this.held.isEmpty()) return false;
    this.stopReading(true);
    return true;
  }

  close(): void {
    for (const { outcome } of this.held.toArray()) if (typeof outcome !== 'number') outcome.release();
    this.held.clear();
    this.runtime.commits.forget(this);
  }

  inspected(): void {
    if (this.isWaiting) return;
    try {
      while (!this.isWaiting && !this.isClosed && this.releaseFirst());
    } catch (error) {
      this.intake.input.owner.fail(error);
    }
    const { reader } = this;
    if (reader === undefined || (reader.wantsEmpty ? !this.held.isEmpty() : this.isOver(0.5))) return;
    this.reader = undefined;
    reader.resume();
  }

  after(pause: Promise<unknown>): void {
    this.isWaiting = true;
    void pause.then(() => this.committed());
  }

  afterCommit(): void {
    this.isWaiting = true;
    this.runtime.commits.wait(this);
  }

  committed(): void {
    this.isWaiting = false;
    this.inspected();
  }

  private push(entry: Held): void {
    this.held.push(entry);
    this.heldBytes += entry.size;
    if (this.isOver(1)) this.stopReading(false);
  }

  private isOver(share: number): boolean {
    const { length } = this.held;
    if (this.runtime.memory.isTight) return length > 0;
    return length >= share * MAX_HELD || this.heldBytes >= share * MAX_HELD_BYTES;
  }

  private stopReading(wantsEmpty: boolean): void {
    const { input } = this.intake;
    if (input.isWaiting) return;
    input.after(
      new Promise<void>((resume) => {
        this.reader = { wantsEmpty, resume };
      }),
    );
  }

  private start(inspection: Inspection, mayWrite: boolean): void {
    if (this.isClosed) return;
    if (mayWrite) {
      inspection.advance();
    } else {
      this.runtime.losses.denied('publish', this.principal, inspection.message);
      inspection.end(Reason.notAuthorized);
    }
  }

  private releaseFirst(): boolean {
    const first = this.held.peekFront();
    if (first === undefined) return false;
    const { commits } = this.runtime;
    const { outcome } = first;
    commits.required = 0;
    if (typeof outcome === 'number') {
      this.intake.sendAcknowledgement(first.qos, first.packetId, outcome);
    } else {
      if (!outcome.isDone || !this.intake.release(first, outcome.message, outcome.refusal, this))
        return false;
      // Routing can close the connection, which has then let go of all it held.
      if (this.held.isEmpty()) return false;
      outcome.release();
      if (first.qos === 2) this.heldQos2Ids?.delete(first.packetId);
    }
    this.held.shift();
    this.heldBytes -= first.size;
    if (commits.required > 0 && commits.isBacklogged) {
      this.runtime.stats.storagePauses++;
      this.afterCommit();
    }
    return true;
  }
}

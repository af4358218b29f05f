import { deserialize, serialize } from 'node:v8';
import type { Bytes } from '../../mqtt/bytes.js';
import { CALL_HEAD_BYTES, type CallHeader, type Exchange, Result, Slot } from '../exchange.js';
import { type MessageLimits, packGuestMessage, readGuestMessage } from '../packed-message.js';
import {
  ACCESS_NAMES,
  type ClientInfo,
  type Guest,
  type GuestMessage,
  HOOKS,
  type Hook,
  type Registration,
  registers,
  type TopicAccess,
  type Verdict,
} from '../world.js';
import type { Host } from './host.js';

function resultOf(verdict: Verdict): number {
  return verdict === 'defer' ? Result.none : Result[verdict];
}

/** Makes the calls of each batch, one after the other. */
export class Runner {
  private readonly guest: Guest;
  private readonly isRegistered: readonly boolean[];
  private readonly exchange: Exchange;
  private readonly host: Host;
  private readonly limits: MessageLimits;
  private client: ClientInfo = { clientId: '' };
  /** Of the call just made. */
  private output: Uint8Array | undefined;

  constructor(
    guest: Guest,
    registration: Registration,
    exchange: Exchange,
    host: Host,
    limits: MessageLimits,
  ) {
    this.guest = guest;
    this.isRegistered = HOOKS.map((hook) => registers(registration, hook));
    this.exchange = exchange;
    this.host = host;
    this.limits = limits;
  }

  /** Stops early when the rest is taken back, or to return an output that does not fit. Throws on a trap. */
  run(input: Bytes, count: number): Uint8Array | undefined {
    const { control, results, outputEnds, durationsMs, output } = this.exchange;
    let start = 0;
    let outputEnd = 0;
    let startedAtMs = performance.now();
    for (let index = 0; index < count; index++) {
      if (index > 0 && Atomics.compareExchange(control, Slot.claimed, index, index + 1) !== index) break;
      const hook = input.view.getUint8(start);
      const bodyStart = start + CALL_HEAD_BYTES + input.view.getUint32(start + 1);
      const end = bodyStart + input.view.getUint32(start + 5);
      if (bodyStart > start + CALL_HEAD_BYTES) this.readHeader(input, start + CALL_HEAD_BYTES, bodyStart);
      results[index] = this.isRegistered[hook]
        ? this.call(HOOKS[hook] as Hook, input, bodyStart, end)
        : Result.none;
      const nowMs = performance.now();
      durationsMs[index] = nowMs - startedAtMs;
      startedAtMs = nowMs;
      const produced = this.output;
      if (produced !== undefined) {
        this.output = undefined;
        if (outputEnd + produced.length > output.length) return produced;
        output.set(produced, outputEnd);
        outputEnd += produced.length;
      }
      outputEnds[index] = outputEnd;
      Atomics.store(control, Slot.finished, index + 1);
      start = end;
    }
    return undefined;
  }

  private readHeader({ buffer }: Bytes, start: number, end: number): void {
    const header: CallHeader = JSON.parse(buffer.toString('utf8', start, end));
    this.host.vhost = header[0];
    this.client = header[1];
  }

  private call(hook: Hook, input: Bytes, start: number, end: number): number {
    const { guest, client } = this;
    if (hook === 'onMessage') return this.onMessage(readGuestMessage(input, start, end));
    if (hook === 'authorize') {
      const access = ACCESS_NAMES[input.view.getUint8(start)] as TopicAccess;
      return resultOf(guest.authorize(client, input.buffer.toString('utf8', start + 1, end), access));
    }
    const args: unknown[] = deserialize(input.buffer.subarray(start, end));
    const value = (guest[hook] as (...args: unknown[]) => unknown)(...args);
    if (typeof value === 'string') return resultOf(value as Verdict);
    if (value === undefined) return Result.none;
    this.output = value instanceof Uint8Array ? value : serialize(value);
    return Result.value;
  }

  private onMessage(message: GuestMessage): number {
    const action = this.guest.onMessage(this.client, message);
    if (action.tag !== 'replace') return action.tag === 'keep' ? Result.none : Result.deny;
    try {
      this.output = packGuestMessage(action.val, this.limits, message.topic);
      return action.val.topic === message.topic ? Result.value : Result.moved;
    } catch (error) {
      this.output = Buffer.from((error as Error).message);
      return Result.invalid;
    }
  }
}

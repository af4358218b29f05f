import { isTrusted } from '../session/access.js';
import { sessionKey } from '../session/session.js';
import type { AddFigures } from '../telemetry/figures.js';
import { Bridge, type BridgeHost, type BridgeState, type PreparedBridge } from './bridge.js';
import { BridgeCounts } from './context.js';
import { bridgeFigures } from './figures.js';
import { principalOf } from './local-session.js';

/** The bridges of a serving broker. */
export class RunningBridges {
  private readonly host: BridgeHost;
  private readonly addFigures: AddFigures;
  private byName = new Map<string, Bridge>();
  private removeFigures: (() => void) | undefined;

  constructor(host: BridgeHost, addFigures: AddFigures) {
    this.host = host;
    this.addFigures = addFigures;
  }

  get states(): BridgeState[] {
    return [...this.byName.values()].map(({ state }) => state);
  }

  list(): Bridge[] {
    return [...this.byName.values()];
  }

  /** Runs just these. One that runs already is left alone, and a changed one keeps its queue. */
  apply(wanted: readonly PreparedBridge[]): void {
    const before = this.byName;
    const kept = new Set(wanted);
    const names = new Set(wanted.map(({ settings }) => settings.name));
    for (const [name, bridge] of before) {
      if (kept.has(bridge.prepared)) continue;
      bridge.stop(names.has(name) ? 'its configuration changed' : 'it was removed');
      if (!names.has(name)) bridge.notify('');
    }
    this.endOtherSessions(wanted);
    this.byName = new Map();
    for (const prepared of wanted) {
      const { name } = prepared.settings;
      const old = before.get(name);
      const counts = old?.context.counts ?? new BridgeCounts();
      this.byName.set(name, old?.prepared === prepared ? old : new Bridge(prepared, counts, this.host));
    }
    this.removeFigures?.();
    this.removeFigures = this.addFigures([...this.byName.values()].flatMap(bridgeFigures));
  }

  /** Call it before the broker closes, which ends the connections once their last answers are safe. */
  stop(): void {
    for (const bridge of this.byName.values()) bridge.stopDialling();
    this.removeFigures?.();
  }

  /** Also finds those of bridges that were removed while the broker was down. */
  private endOtherSessions(wanted: readonly PreparedBridge[]): void {
    const { broker, records, log } = this.host;
    const { sessions } = broker.services;
    const keys = new Set(wanted.map(({ settings }) => sessionKey(principalOf(settings))));
    for (const session of sessions.all()) {
      const { principal, key, mailbox } = session;
      if (!isTrusted(principal) || keys.has(key)) continue;
      const dropped = mailbox.backlog.queue.length + mailbox.backlog.window.size;
      log[dropped > 0 ? 'warn' : 'info'](
        { client: principal.clientId, dropped },
        'ended the session of a removed bridge',
      );
      sessions.end(session);
      records.setRemoteFilters(principal, undefined);
    }
  }
}

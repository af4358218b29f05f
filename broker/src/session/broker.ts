import { randomUUID } from 'node:crypto';
import { Reason } from '../mqtt/reason.js';
import { type Access, isTrusted } from './access.js';
import { Commits } from './commits.js';
import type { Services } from './connection/channel.js';
import { Connection } from './connection/connection.js';
import { PartialPackets } from './connection/input.js';
import { WriteBuffers } from './connection/write-buffers.js';
import type { Changes, Journal } from './journal.js';
import type { Logs } from './log.js';
import { Losses } from './losses.js';
import { MemoryBudget } from './memory.js';
import { Message } from './message.js';
import { Restorer } from './restorer.js';
import { Router } from './router.js';
import { Rules } from './rules.js';
import type { Runtime } from './runtime.js';
import { Sessions } from './sessions.js';
import type { ListenerSettings, Settings } from './settings.js';
import { Shares } from './shares.js';
import { resetGauges, type Stats } from './stats.js';
import { Timers } from './timers.js';
import type { Tracer } from './tracer.js';
import type { Peer, Transport, TransportEvents } from './transport.js';
import { Vhosts } from './vhost.js';
import { Departures } from './visits.js';
import { Wills } from './wills.js';

export interface BrokerOptions {
  readonly settings: Settings;
  readonly logs: Logs;
  readonly stats: Stats;
  readonly access: Access;
  readonly tracer?: Tracer | undefined;
}

export interface OwnMessage {
  readonly vhost: string;
  readonly topic: string;
  readonly payload: Buffer;
  readonly qos: number;
  readonly retain: boolean;
}

const NO_PROPERTY_BYTES = Buffer.alloc(0);

/** An MQTT broker over any transport. It opens no port and no file. */
export class Broker {
  readonly services: Services;
  readonly vhosts: Vhosts;
  private isClosed = false;

  constructor({ settings, logs, stats, access, tracer }: BrokerOptions) {
    const memory = new MemoryBudget(settings.max_memory_bytes, stats);
    const runtime: Runtime = {
      settings,
      stats,
      memory,
      tracer,
      timers: new Timers(),
      commits: new Commits(),
      rules: new Rules(access, logs('access')),
      losses: new Losses(stats, logs('session')),
    };
    this.vhosts = new Vhosts(runtime);
    const shares = new Shares(runtime);
    const router = new Router(runtime, shares);
    const wills = new Wills(runtime, router, this.vhosts);
    this.services = {
      runtime,
      router,
      wills,
      sessions: new Sessions(runtime, this.vhosts, shares, wills),
      buffers: new WriteBuffers(memory),
      partials: new PartialPackets(runtime),
      log: logs('connections'),
      channels: new Set(),
      departures: new Departures(),
      brokerId: randomUUID(),
    };
  }

  /** Takes stored state back. Call `start` after it. */
  restorer(resendWindow: number): Restorer {
    return new Restorer(this.services.sessions, this.vhosts, this.services.wills, resendWindow);
  }

  /** Starts the clocks, and the recording of changes if there is a store. */
  start(journal?: Journal): void {
    const { runtime, sessions } = this.services;
    if (journal !== undefined) runtime.commits.attach(journal);
    runtime.timers.start();
    for (const session of sessions.all()) {
      for (const subscription of session.subscriptions.values()) {
        if (subscription.replaying) session.replay(subscription, 0);
      }
      sessions.scheduleExpiry(session);
    }
  }

  accept(transport: Transport, listener: ListenerSettings, peer: Peer): TransportEvents {
    const connection = new Connection(transport, listener, peer, this.services);
    if (this.isClosed) connection.close('shutting down', false);
    return connection;
  }

  publish({ vhost, topic, ...rest }: OwnMessage): void {
    const message = Message.from({ ...rest, topic: Buffer.from(topic), properties: NO_PROPERTY_BYTES });
    this.services.router.publish(this.vhosts.get(vhost), message);
  }

  /** Makes every topic check run again, for connected clients and waiting messages alike. */
  rulesChanged(): void {
    this.services.runtime.rules.generation++;
  }

  /** Ends every client's session in a vhost, with no will, and deletes its retained messages. */
  clearVhost(name: string): void {
    const { sessions } = this.services;
    for (const session of sessions.all()) {
      const { principal } = session;
      if (principal.vhost === name && !isTrusted(principal)) sessions.evict(session, 'its vhost was deleted');
    }
    const { retained } = this.vhosts.get(name);
    for (const { topic } of [...retained.stored()]) retained.delete(topic);
  }

  /** Records everything that belongs in the store, for a store that has lost some of it. */
  saveAll(changes: Changes): void {
    for (const session of this.services.sessions.all()) if (session.isPersistent) session.saveTo(changes);
    for (const { name, retained } of this.vhosts.all()) {
      for (const message of retained.stored()) changes.saveRetained(name, message);
    }
    for (const will of this.services.wills.all()) changes.saveWill(will);
  }

  /**
   * Stops reading, waits for `settle` so that what was received can still be acknowledged, and tells
   * every client. A store keeps wills and sessions as they were; without one, wills go out now.
   */
  async close(settle?: () => Promise<void>): Promise<void> {
    const { runtime, channels, sessions, wills } = this.services;
    this.isClosed = true;
    runtime.timers.stop();
    for (const channel of channels) channel.input.close();
    if (!runtime.commits.hasStore) wills.publishAll();
    await settle?.();
    // What moves between sessions from here on is not stored, so it must not be sent.
    for (const { mailbox } of sessions.all()) mailbox.stopSending();
    runtime.commits.detach();
    wills.abandon();
    for (const channel of channels) channel.disconnect(Reason.serverShuttingDown, 'shutting down', false);
    resetGauges(runtime.stats);
  }
}

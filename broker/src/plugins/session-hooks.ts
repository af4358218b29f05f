import { ADMIN_REALM, DEFAULT_VHOST, isTrusted, type Principal } from '../session/access.js';
import type { Broker } from '../session/broker.js';
import type { ClientEvent, Hooks, Intake, Pipeline } from '../session/hooks.js';
import type { Message } from '../session/message.js';
import type { Runtime } from '../session/runtime.js';
import type { Peer } from '../session/transport.js';
import type { Clients } from './clients.js';
import { Inspection } from './inspection.js';
import { MessagePipeline } from './pipeline.js';
import type { Plugin } from './plugin.js';
import { Caller } from './pool/call.js';
import { type ClientInfo, type GuestEvent, QOS_NAMES, type Qos } from './world.js';

type Inspected = (kept: Message | undefined) => void;

const TICKER = new Caller('tick', DEFAULT_VHOST, { clientId: '' });

function guestEvent(event: ClientEvent, client: ClientInfo, { mountPoint }: Principal): GuestEvent {
  switch (event.kind) {
    case 'connected':
      return { tag: event.kind, val: client };
    case 'disconnected':
      return { tag: event.kind, val: { client, reason: event.reason } };
    case 'subscribed':
      return { tag: event.kind, val: { client, filter: event.filter, qos: QOS_NAMES[event.qos] as Qos } };
    case 'unsubscribed':
      return { tag: event.kind, val: { client, filter: event.filter } };
    case 'session-expired':
      return { tag: event.kind, val: { clientId: client.clientId, mountPoint: mountPoint || undefined } };
  }
}

/** The plugins of one serving broker: their messages, events and ticks, and what they publish. */
export class SessionHooks implements Hooks {
  private readonly plugins: readonly Plugin[];
  private readonly clients: Clients;
  private readonly broker: Broker;
  private readonly runtime: Runtime;
  private readonly ticking = new Set<Plugin>();
  private ticker: NodeJS.Timeout | undefined;

  constructor(plugins: readonly Plugin[], clients: Clients, broker: Broker) {
    this.plugins = plugins;
    this.clients = clients;
    this.broker = broker;
    this.runtime = broker.services.runtime;
  }

  start(tickMs: number): void {
    this.ticker = setInterval(() => this.tick(), tickMs);
    for (const plugin of this.plugins) plugin.outlet.connect((message) => this.publish(message, plugin));
  }

  stop(): void {
    clearInterval(this.ticker);
    this.ticker = undefined;
    for (const { outlet } of this.plugins) outlet.connect(undefined);
  }

  arrived(principal: Principal, peer: Peer, version: number): void {
    this.clients.arrived(principal, peer, version);
  }

  pipelineFor(principal: Principal, intake: Intake): Pipeline | undefined {
    const { clients, runtime } = this;
    const plugins = clients.pluginsOf(principal);
    if (plugins.length === 0) return undefined;
    return new MessagePipeline({ principal, caller: clients.callerFor(principal), plugins, runtime }, intake);
  }

  inspectWill(principal: Principal, message: Message, done: Inspected): void {
    this.inspect(message, principal, this.clients.pluginsOf(principal), done);
  }

  notice(principal: Principal, event: ClientEvent): void {
    // Neither our own end of a bridge nor an administrator's command is a device coming or going.
    const isOwn = isTrusted(principal) || principal.realm === ADMIN_REALM;
    for (const plugin of isOwn ? [] : this.clients.pluginsOf(principal)) {
      if (!plugin.has('onEvent')) continue;
      const caller = this.clients.callerFor(principal);
      void plugin.ask(caller, 'onEvent', [guestEvent(event, caller.client, principal)]);
    }
    if (event.kind === 'disconnected') this.clients.left(principal);
  }

  private inspect(message: Message, principal: Principal, plugins: readonly Plugin[], done: Inspected): void {
    const inspected = (inspection: Inspection): void => {
      inspection.release();
      done(inspection.refusal === undefined ? inspection.message : undefined);
    };
    const caller = this.clients.callerFor(principal);
    new Inspection(message, {
      principal,
      caller,
      plugins,
      runtime: this.runtime,
      isClosed: false,
      inspected,
    }).advance();
  }

  private async publish(message: Message, author: Plugin): Promise<void> {
    const { services, vhosts } = this.broker;
    const principal = message.publisher as Principal;
    const others = this.plugins.filter((plugin) => plugin !== author);
    const kept = await new Promise<Message | undefined>((done) =>
      this.inspect(message, principal, others, done),
    );
    if (kept !== undefined && this.ticker !== undefined)
      services.router.publish(vhosts.get(principal.vhost), kept);
  }

  /** A plugin that is still in its last tick misses this one. */
  private tick(): void {
    for (const plugin of this.plugins) {
      if (!plugin.has('onTick') || this.ticking.has(plugin)) continue;
      this.ticking.add(plugin);
      void plugin.ask(TICKER, 'onTick', []).then(() => this.ticking.delete(plugin));
    }
  }
}

import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { describeReason } from '../dialing/reasons.js';
import { type FilterAck, PacketType } from '../mqtt/packet.js';
import { NO_PROPERTIES } from '../mqtt/properties.js';
import { isFailure, Reason } from '../mqtt/reason.js';
import { Publication } from '../session/message.js';
import type { BridgeContext } from './context.js';
import { overlap, type TopicRule } from './topic-map.js';
import type { Uplink } from './uplink.js';

const POLL_MS = 10;
const STEPS_PER_TURN = 500;
const RETAINED_ALWAYS = 0;
const RETAINED_IF_NEW = 1;

const opened = new Publication();

/** Keeps the subscriptions of the bridge's session on the remote broker in step with its `in` topics. */
export class RemoteSubscriptions {
  private readonly bridge: BridgeContext;
  /** The rules that could bring back what the bridge sends. */
  private readonly twoWay: ReadonlySet<TopicRule>;
  /** The remote, and the kind of login, under which every subscription was last granted. */
  private grantedBy: string | undefined;

  constructor(bridge: BridgeContext) {
    const { inbound, outbound } = bridge;
    this.bridge = bridge;
    this.twoWay = new Set(
      inbound.rules.filter(({ filter }) =>
        outbound.rules.some(({ targetFilter }) => overlap(filter, targetFilter)),
      ),
    );
  }

  /** The remote may have replaced our session without our knowing. */
  doubt(): void {
    this.grantedBy = undefined;
  }

  /** `earlier` are the filters of the last connection. Resolves to those that the remote has now. */
  async renew(uplink: Uplink, address: string, earlier: readonly string[]): Promise<string[]> {
    const { inbound, echoes } = this.bridge;
    const { connect, connack } = uplink.accepted;
    const held = new Set(connack.sessionPresent ? earlier : []);
    const wanted = new Set(inbound.rules.map(({ filter }) => filter));
    const hasNoLocal = connect.version === 5 || connect.bridge;
    const granter = `${address} ${hasNoLocal}`;
    echoes.restart(connack.sessionPresent, performance.now());
    echoes.expectsLive = !hasNoLocal && connack.sessionPresent;
    // Each MQTT 3 SUBSCRIBE brings all retained messages again, so none is sent without need.
    if (connect.version < 5 && connack.sessionPresent && this.grantedBy === granter) return [...wanted];
    this.grantedBy = undefined;

    const bringsOursBack = (rule: TopicRule): boolean =>
      this.twoWay.has(rule) && (connect.version < 5 || !held.has(rule.filter));
    const removals = [...held]
      .filter((filter) => !wanted.has(filter))
      .map((filter) => this.unsubscribe(uplink, filter));
    const subscribeAll = (rules: readonly TopicRule[]): Promise<string[]>[] =>
      rules.map((rule) => this.subscribe(uplink, rule, held.has(rule.filter)));
    const grants = subscribeAll(inbound.rules.filter((rule) => !bringsOursBack(rule)));
    const late = inbound.rules.filter(bringsOursBack);
    echoes.expectsReplay = late.length > 0 && uplink.peerId === undefined;
    if (echoes.expectsReplay && connack.sessionPresent) await this.awaitOwnRetained(uplink, new Set(late));
    // The remote's retained values must not overwrite newer ones that still wait in our queue.
    const owesRetained = late.length === 0 ? undefined : this.retainedDebt();
    while (!uplink.isClosed && owesRetained?.()) await sleep(POLL_MS);
    if (uplink.isClosed) return [];
    grants.push(...subscribeAll(late));
    echoes.subscribed(performance.now());
    echoes.expectsLive = !hasNoLocal;
    await Promise.all([...removals, ...grants]);
    const granted = (await Promise.all(grants)).flat();
    if (granted.length === wanted.size) this.grantedBy = granter;
    return granted;
  }

  /** Subscribing by these rules also brings back the retained messages that earlier connections sent. */
  private async awaitOwnRetained(uplink: Uplink, rules: ReadonlySet<TopicRule | undefined>): Promise<void> {
    const { session, outbound, inbound, echoes } = this.bridge;
    for (const { filter } of outbound.rules) {
      const cursor = session.vhost.retained.match(filter);
      for (let step = 1; !cursor.done && !uplink.isClosed; step++) {
        const message = cursor.next(1);
        const isOurs = message !== undefined && session.mailbox.takesFrom?.(message.publisher);
        const sent = isOurs ? outbound.carried(opened.open(message)) : undefined;
        if (sent !== undefined && rules.has(inbound.ruleFor(sent))) echoes.awaitRetained(sent);
        if (step % STEPS_PER_TURN === 0) await nextTurn();
      }
    }
  }

  /** Tells whether any retained message that is due now has yet to be acknowledged. */
  private retainedDebt(): () => boolean {
    const { subscriptions, mailbox } = this.bridge.session;
    let last: { readonly isRetired: boolean } | undefined;
    return (): boolean => {
      for (const { replaying } of subscriptions.values()) if (replaying) return true;
      last ??= mailbox.backlog.deliveries().findLast(({ retain }) => retain);
      return last?.isRetired === false;
    };
  }

  /** Resolves to the filter alone if it was granted, and else to nothing. */
  private async subscribe(uplink: Uplink, { filter, qos }: TopicRule, isHeld: boolean): Promise<string[]> {
    const { name, log, session, services } = this.bridge;
    const request = {
      filter,
      qos: Math.min(qos, services.runtime.settings.max_qos),
      noLocal: true,
      retainAsPublished: true,
      retainHandling: isHeld ? RETAINED_IF_NEW : RETAINED_ALWAYS,
    };
    let reason: number = Reason.wildcardSubscriptionsNotSupported;
    if (uplink.accepted.connack.properties.wildcardSubscriptionAvailable !== 0 || !/[+#]/.test(filter)) {
      const packetId = session.mailbox.backlog.window.freePacketId();
      uplink.send({ type: PacketType.subscribe, packetId, requests: [request], properties: NO_PROPERTIES });
      [reason = Reason.unspecifiedError] = (
        (await uplink.answer(PacketType.suback, packetId)) as FilterAck
      ).reasons;
    }
    if (isFailure(reason)) {
      log.error(
        { bridge: name, filter, cause: describeReason(reason) },
        'the remote broker refused a subscription',
      );
      return [];
    }
    if (reason < request.qos)
      log.warn({ bridge: name, filter, qos: reason }, 'the remote broker granted a lower QoS');
    return [filter];
  }

  private async unsubscribe(uplink: Uplink, filter: string): Promise<void> {
    const packetId = this.bridge.session.mailbox.backlog.window.freePacketId();
    uplink.send({ type: PacketType.unsubscribe, packetId, filters: [filter] });
    await uplink.answer(PacketType.unsuback, packetId);
  }
}

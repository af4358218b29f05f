import fc from 'fast-check';
import type { IPublishPacket } from 'mqtt-packet';
import { expect, test } from 'vitest';
import { type RawClient, sharedBroker, unique, type Version } from '../support/index.js';
import { persistent } from './helpers.js';

const WINDOW = 3;
const TOPICS = ['a', 'a/b', 'c'] as const;
const MATCHES = { a: ['a'], 'a/#': ['a', 'a/b'], '+': ['a', 'c'], '#': ['a', 'a/b', 'c'] };
type Filter = keyof typeof MATCHES;

const broker = sharedBroker({ server: { max_inflight: WINDOW }, logging: { connection_messages: false } });

/** A QoS 1 or 2 message that a session is owed. */
interface Debt {
  payload: string;
  qos: number;
  messageId?: number;
  released?: boolean;
  /** Whether the present connection has seen its PUBLISH or PUBREL. */
  seen?: boolean;
}

/** A real client beside what the specification says that its session holds. */
class Actor {
  readonly session;
  client: RawClient | undefined;
  exists = false;
  subscriptions = new Map<Filter, number>();
  debts: Debt[] = [];
  /** QoS 0 messages that may still arrive, in this order and once at most. */
  offers: string[] = [];
  unreleased: IPublishPacket | undefined;

  constructor(version: Version) {
    this.session = persistent(version);
  }

  async connect(clean: boolean) {
    if (clean) {
      await (await broker.connect({ clientId: this.session.clientId })).disconnect();
      Object.assign(this, {
        exists: false,
        subscriptions: new Map(),
        debts: [],
        offers: [],
        unreleased: undefined,
      });
    }
    this.client = await broker.connect(this.session);
    expect(this.client.connack.sessionPresent).toBe(this.exists && this.session.version > 3);
    this.exists = true;
    for (const debt of this.debts) debt.seen = false;
  }

  route(topic: string, payload: string, published: number) {
    const granted = [...this.subscriptions].filter(([filter]) => MATCHES[filter].includes(topic));
    if (granted.length === 0) return;
    const qos = Math.min(published, Math.max(...granted.map(([, qos]) => qos)));
    if (qos === 0) this.offers.push(payload);
    else this.debts.push({ payload, qos });
  }

  /** Takes one step of the flow of a message in the window. */
  acknowledge(choice: number) {
    const seen = this.debts.filter((debt) => debt.seen);
    const debt = seen[choice % seen.length];
    if (this.client === undefined || debt === undefined) return;
    const { messageId } = debt;
    if (debt.qos === 2 && !debt.released) {
      this.client.send({ cmd: 'pubrec', messageId });
      Object.assign(debt, { released: true, seen: false });
      return;
    }
    this.client.send({ cmd: debt.qos === 1 ? 'puback' : 'pubcomp', messageId });
    this.debts.splice(this.debts.indexOf(debt), 1);
  }

  /** Checks what arrived, and that the window holds exactly the oldest debts. */
  async check() {
    if (this.client === undefined) return;
    for (const packet of await this.client.drain()) {
      if (packet.cmd === 'publish') this.checkMessage(packet);
      else {
        const debt = this.debts.find(({ messageId }) => messageId === packet.messageId);
        expect([packet.cmd, debt]).toMatchObject(['pubrel', { released: true, seen: false }]);
        Object.assign(debt ?? {}, { seen: true });
      }
    }
    expect(this.debts.map((debt) => debt.seen === true)).toEqual(
      this.debts.map((_, index) => index < WINDOW),
    );
  }

  private checkMessage({ payload, qos, dup, messageId }: IPublishPacket) {
    if (qos === 0) {
      expect(this.offers).toContain(String(payload));
      this.offers.splice(0, this.offers.indexOf(String(payload)) + 1);
      return;
    }
    const debt = this.debts.find(({ seen, released }) => !seen && !released);
    expect({ payload: String(payload), qos }).toEqual({ payload: debt?.payload, qos: debt?.qos });
    expect(dup).toBe(debt?.messageId !== undefined);
    if (dup) expect(messageId).toBe(debt?.messageId);
    else expect(this.debts.map((other) => other.messageId)).not.toContain(messageId);
    Object.assign(debt ?? {}, { messageId, seen: true });
  }
}

const qos = fc.constantFrom(0, 1, 2);
const filter = fc.constantFrom(...(Object.keys(MATCHES) as Filter[]));
const kind = fc.constantFrom;
const action = fc.oneof(
  {
    weight: 2,
    arbitrary: fc.record({
      kind: kind('connect', 'connect', 'clean start', 'drop', 'drop', 'retry', 'release'),
    }),
  },
  {
    weight: 2,
    arbitrary: fc.record({ kind: kind('subscribe', 'subscribe', 'subscribe', 'unsubscribe'), filter, qos }),
  },
  { weight: 4, arbitrary: fc.record({ kind: kind('publish'), topic: fc.constantFrom(...TOPICS), qos }) },
  { weight: 3, arbitrary: fc.record({ kind: kind('acknowledge'), choice: fc.nat(WINDOW - 1) }) },
);
type Action = typeof action extends fc.Arbitrary<infer Value> ? Value : never;

async function perform(step: Action, actor: Actor, everyone: Actor[], root: string) {
  const { client, unreleased } = actor;
  if (step.kind === 'connect' || step.kind === 'clean start')
    return actor.connect(step.kind === 'clean start');
  if (client === undefined) return;
  if (step.kind === 'drop') {
    await client.hangUp();
    actor.client = undefined;
  } else if (step.kind === 'subscribe') {
    await client.subscribe(`${root}/${step.filter}`, { qos: step.qos });
    actor.subscriptions.set(step.filter, step.qos);
  } else if (step.kind === 'unsubscribe') {
    await client.unsubscribe(`${root}/${step.filter}`);
    actor.subscriptions.delete(step.filter);
  } else if (step.kind === 'acknowledge') {
    actor.acknowledge(step.choice);
  } else if (step.kind === 'publish') {
    const payload = unique();
    if (step.qos === 2 && unreleased === undefined) {
      actor.unreleased = client.publishPacket(`${root}/${step.topic}`, payload, {
        qos: 2,
        messageId: 60_000,
      });
      client.send(actor.unreleased);
      await client.take('pubrec');
    } else await client.publish(`${root}/${step.topic}`, payload, { qos: step.qos });
    for (const receiver of everyone) receiver.route(step.topic, payload, step.qos);
  } else if (unreleased !== undefined) {
    client.send(step.kind === 'retry' ? { ...unreleased, dup: true } : { cmd: 'pubrel', messageId: 60_000 });
    await client.take(step.kind === 'retry' ? 'pubrec' : 'pubcomp');
    if (step.kind === 'release') actor.unreleased = undefined;
  }
}

test('random conversations keep the QoS guarantees: nothing lost, doubled or out of order', async () => {
  const steps = fc.array(fc.tuple(fc.nat(2), action), { minLength: 20, maxLength: 80, size: 'max' });
  const property = fc.asyncProperty(steps, async (script) => {
    const root = unique();
    const actors = [new Actor(3), new Actor(4), new Actor(5)];
    for (const actor of actors) await actor.connect(false);
    for (const [index, step] of script) {
      await perform(step, actors[index] as Actor, actors, root);
      await Promise.all(actors.map((actor) => actor.check()));
    }
    for (const actor of actors) {
      await actor.connect(false);
      await actor.check();
      while (actor.debts.length > 0) {
        actor.acknowledge(0);
        await actor.check();
      }
      actor.client?.drop();
    }
  });
  await fc.assert(property, { seed: 2, numRuns: 60 });
  expect(await broker.metric('messages_sent_total')).toBeGreaterThan(500);
});

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import fc from 'fast-check';
import { generate, type Packet, parser } from 'mqtt-packet';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { configSchema } from '../config/schema.js';
import { Broker } from '../session/broker.js';
import type { Changes } from '../session/journal.js';
import type { Message } from '../session/message.js';
import { Stats } from '../session/stats.js';
import { persistIn } from './persistence.js';
import { SqliteFile } from './sqlite/file.js';
import { readPages } from './sqlite/pages.js';
import { StorageStatus } from './status.js';
import type { Store } from './store.js';

const log = pino({ enabled: false });
const { server } = configSchema.parse({ server: { max_queued_messages: 4, queue_overflow: 'drop_oldest' } });
const listener = {
  ...server,
  name: 'main',
  mount_point: '',
  max_inflight: 2,
  use_username_as_clientid: false,
};
const identity = { vhost: '/', username: undefined, realm: '' };

type Fault = 'refused' | 'answer lost' | 'older';

/** A real broker on a real SQLite file, whose next writes meet the listed faults. */
async function open(path: string, faults: Fault[] = []) {
  const file = new SqliteFile(path);
  const store: Store = {
    taken: file.taken,
    lost: new Promise(() => {}),
    leaseEndsAtMs: Infinity,
    read: (table, take) => readPages(file, table, take),
    async write(batch) {
      await nextTurn();
      const fault = faults.shift();
      if (fault === 'refused') throw new Error(fault);
      if (fault === 'older') {
        new Sqlite(path).exec('UPDATE mercurio_state SET batch = -1; DELETE FROM mercurio_messages').close();
      }
      const outcome = file.write(structuredClone(batch));
      if (fault === 'answer lost') throw new Error(fault);
      return outcome;
    },
    load: () => Promise.reject(new Error('not used')),
    onReturn() {},
    close: async () => file.close(),
  };
  const status = new StorageStatus({ backend: 'sqlite', standby: false });
  const persistence = await persistIn(store, status, log);
  const broker = new Broker({
    settings: server,
    logs: () => log,
    stats: new Stats(),
    access: {
      login: () => ({ kind: 'accepted', identity }),
      permissionsFor: () => undefined,
      control: () => false,
    },
  });
  await persistence.start(broker, listener.max_inflight);
  return { broker, persistence, status };
}

/** All that belongs in the store, in a form that does not depend on row ids. */
function contents({ broker, persistence }: Awaited<ReturnType<typeof open>>) {
  const lines: Record<string, unknown[]> = { documents: [...persistence.documents.all('kind')].sort() };
  const note = (key: string, ...fields: unknown[]) => {
    lines[key] = [...(lines[key] ?? []), fields];
  };
  const text = ({ body, qos, retain, publisher }: Message) => [body, qos, retain, publisher];
  const recorder: Partial<Changes> = {
    saveSession: ({ principal, expirySeconds, receipts }) =>
      note(principal.clientId, expirySeconds, [...(receipts ?? [])]),
    saveSubscription: ({ principal }, { text, qos }) => note(`${principal.clientId} ${text}`, qos),
    saveDelivery: ({ principal }, { message, qos, packetId, stage, share }) =>
      note(principal.clientId, text(message), qos, packetId, qos === 2 && stage, share),
    saveRetained: (_vhost, message) => note(`retained ${message.topic}`, text(message)),
    saveWill: ({ principal, message, dueAtMs }) => note(`will ${principal.clientId}`, text(message), dueAtMs),
  };
  broker.saveAll(recorder as Changes);
  return lines;
}

function connect(broker: Broker) {
  const unanswered: Packet[] = [];
  const packets = parser({ protocolVersion: 5 }).on('packet', (packet) => unanswered.push(packet));
  const write = (parts: readonly Buffer[]) => packets.parse(Buffer.concat(parts)) >= 0;
  const transport = { write, pause() {}, resume() {}, end() {} };
  const events = broker.accept(transport as never, listener, { acceptedAtMs: performance.now() } as never);
  const send = (packet: object) => events.received(generate(packet as Packet, { protocolVersion: 5 }));
  const answer = () => {
    const { cmd, qos, messageId } = { qos: 0, ...unanswered.shift() };
    const reply = { publish: [undefined, 'puback', 'pubrec'][qos], pubrec: 'pubrel', pubrel: 'pubcomp' };
    if (reply[cmd as 'publish']) send({ cmd: reply[cmd as 'publish'], messageId });
  };
  return { send, answer, drop: () => events.closed('dropped') };
}

const step = fc.record({
  action: fc.constantFrom(
    ...(['connect', 'drop', 'subscribe', 'subscribe', 'unsubscribe', 'put', 'settle', 'restart'] as const),
    ...(['publish', 'publish', 'publish', 'publish', 'answer', 'answer', 'answer', 'turn', 'turn'] as const),
  ),
  clientId: fc.constantFrom('a', 'b', 'c'),
  topic: fc.constantFrom('x', 'y'),
  qos: fc.constantFrom(1, 2, 1, 2, 0),
  isRare: fc.constantFrom(false, false, false, true),
  flag: fc.boolean(),
});
const faults = fc.array(fc.constantFrom<Fault>('refused', 'answer lost', 'older', 'older'), { maxLength: 1 });

test('whatever clients and the database do, a restore gives what was in memory', async () => {
  let restoredLines = 0;
  const history = fc.array(fc.tuple(step, fc.oneof({ arbitrary: fc.constant([]), weight: 12 }, faults)), {
    minLength: 80,
    maxLength: 120,
  });
  const property = fc.asyncProperty(fc.noBias(history), async (steps) => {
    const directory = mkdtempSync(join(tmpdir(), 'mercurio-'));
    const due: Fault[] = [];
    const clients = new Map<string, ReturnType<typeof connect>>();
    let running = await open(join(directory, 'db'), due);
    const stop = async () => {
      await running.broker.close();
      await running.persistence.close();
      clients.clear();
    };
    const restart = async () => {
      await running.persistence.settle();
      const before = contents(running);
      await stop();
      running = await open(join(directory, 'db'), due);
      expect(contents(running)).toEqual(before);
      expect(running.status.rowsSetAside).toBe(0);
      restoredLines += Object.values(before).flat().length;
    };
    for (const [index, [{ action, clientId, topic, qos, isRare, flag }, newFaults]] of steps.entries()) {
      due.push(...newFaults);
      if (action === 'connect' || !clients.has(clientId)) {
        const will = {
          topic,
          payload: 'will',
          qos,
          retain: true,
          properties: { willDelayInterval: 99 * qos },
        };
        const properties = { sessionExpiryInterval: isRare && flag ? 0 : 99 };
        const login = {
          cmd: 'connect',
          protocolVersion: 5,
          clientId,
          clean: isRare && qos === 1,
          properties,
        };
        clients.set(clientId, connect(running.broker));
        clients.get(clientId)?.send(flag ? login : { ...login, will });
      }
      const client = clients.get(clientId) as ReturnType<typeof connect>;
      const filter = isRare ? `$share/g/${topic}` : topic;
      const messageId = index + 1;
      const actions = {
        connect: () => {},
        drop: () => clients.delete(clientId) && client.drop(),
        subscribe: () =>
          client.send({ cmd: 'subscribe', messageId, subscriptions: [{ topic: filter, qos }] }),
        unsubscribe: () => client.send({ cmd: 'unsubscribe', messageId, unsubscriptions: [filter] }),
        publish: () =>
          client.send({
            cmd: 'publish',
            messageId,
            topic,
            qos,
            retain: flag,
            payload: isRare ? '' : `${index}`,
          }),
        answer: () => [client.answer(), client.answer()],
        put: () =>
          void running.persistence.documents.put(
            'kind',
            `\0${topic}`,
            isRare ? undefined : `${['\ud800', '"', '😀'][qos]}${index}`,
          ),
        turn: () => nextTurn(),
        settle: () => running.persistence.settle(),
        restart: () => isRare && restart(),
      };
      await actions[action]();
    }
    await restart();
    await stop();
    rmSync(directory, { recursive: true });
  });

  await fc.assert(property, { seed: 3, numRuns: 15, endOnFailure: true });

  expect(restoredLines).toBeGreaterThan(300);
});

import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { addressesOf, type BridgeTopic, bridgesSection } from '../config/sections/bridges.js';
import { Message, Publication } from '../session/message.js';
import { type Attempt, BackOff } from './back-off.js';
import { Echoes } from './echoes.js';
import { overlap, TopicMap } from './topic-map.js';

function frameOf(topic: string, payload = '', retain = false) {
  const fields = { topic: Buffer.from(topic), properties: Buffer.alloc(0), payload: Buffer.from(payload) };
  return new Publication().open(Message.from({ ...fields, qos: 0, retain }));
}

function carry(topics: Partial<BridgeTopic>[], direction: 'in' | 'out', topic: string) {
  const complete = topics.map((each) => ({
    pattern: '#',
    direction,
    qos: 0,
    local_prefix: '',
    remote_prefix: '',
    ...each,
  }));
  const [map, frame] = [new TopicMap(complete, direction), frameOf(topic)];
  const rule = map.ruleFor(frame);
  if (rule !== undefined) map.rename(rule, frame, frame);
  return rule && frame.topic;
}

const levels = (...words: string[]) => fc.array(fc.constantFrom(...words), { minLength: 1, maxLength: 3 });
const topic = levels('a', 'é').map((each) => each.join('/'));
const filter = fc
  .tuple(levels('a', 'é', '+'), fc.constantFrom('', '/#'))
  .map(([each, end]) => each.join('/') + end);
const prefix = fc.constantFrom('', 'p/', 'ü/q/');
const matches = (pattern: string, name: string) =>
  new RegExp(`^${pattern.replaceAll('+', '[^/]*').replace('/#', '(/.*)?')}$`).test(name);

test('a topic crosses just when it matches, and the way back restores its name', () => {
  const property = fc.property(
    filter,
    topic,
    prefix,
    prefix,
    (pattern, name, local_prefix, remote_prefix) => {
      const topics = [{ pattern, local_prefix, remote_prefix }];
      const crosses = matches(pattern, name);

      expect(carry(topics, 'out', local_prefix + name)).toBe(crosses ? remote_prefix + name : undefined);
      expect(carry(topics, 'in', remote_prefix + name)).toBe(crosses ? local_prefix + name : undefined);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('filters overlap just when some topic matches both', () => {
  const property = fc.property(filter, filter, (first, second) => {
    const names = [1, 2, 3].flatMap((depth) =>
      Array.from({ length: 2 ** depth }, (_, bits) =>
        Array.from({ length: depth }, (_, level) => 'aé'[(bits >> level) & 1]).join('/'),
      ),
    );

    expect(overlap(first, second)).toBe(names.some((name) => matches(first, name) && matches(second, name)));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  ['site/x', 'x'],
  ['site', undefined],
  ['site/', undefined],
  ['site/$SYS/broker/uptime', undefined],
  ['site/$CONTROL/broker/v1', undefined],
])('without its prefix, %s becomes %s', (name, expected) => {
  expect(carry([{ remote_prefix: 'site/' }], 'in', name)).toBe(expected);
});

test('the first matching entry decides', () => {
  const topics = [{ pattern: 'a/+', remote_prefix: 'one/' }, { remote_prefix: 'two/' }];

  expect([carry(topics, 'out', 'a/b'), carry(topics, 'out', 'b')]).toEqual(['one/a/b', 'two/b']);
});

test('however echoes and real messages interleave, just as many pass as were real', () => {
  const step = fc.tuple(fc.constantFrom('send', 'echo', 'real'), fc.constantFrom('on', 'off'));
  const property = fc.property(fc.array(step, { size: 'medium' }), (steps) => {
    const echoes = new Echoes();
    const [owed, real, passed]: string[][] = [[], [], []];
    const arrive = (payload?: string) =>
      payload && !echoes.excuses(frameOf('t', payload), 0) && passed.push(payload);

    for (const [kind, payload] of steps) {
      if (kind === 'send') echoes.awaitLive(frameOf('t', payload), true, 0);
      if (kind !== 'echo') (kind === 'send' ? owed : real).push(payload);
      if (kind !== 'send') arrive(kind === 'real' ? payload : owed.shift());
    }
    for (const payload of owed) arrive(payload);

    expect(passed.sort()).toEqual(real.sort());
  });
  fc.assert(property, { seed: 1 });
});

test('an echo that never came stops being awaited', () => {
  const echoes = new Echoes();
  echoes.awaitLive(frameOf('t', 'on'), true, 0);

  expect([echoes.excuses(frameOf('t', 'on'), 31_000), echoes.isEmpty]).toEqual([false, true]);
});

test('after a lost link, an echo is awaited only if the remote must still have it', () => {
  const awaitedAfter = (isSessionPresent: boolean) => {
    const echoes = new Echoes();
    echoes.awaitLive(frameOf('t', 'at QoS 1'), true, 0);
    echoes.awaitLive(frameOf('t', 'at QoS 0'), false, 0);
    echoes.restart(isSessionPresent, 20_000);
    return ['at QoS 0', 'at QoS 1'].filter((payload) => echoes.excuses(frameOf('t', payload), 40_000));
  };

  expect([awaitedAfter(true), awaitedAfter(false)]).toEqual([['at QoS 1'], []]);
});

test('waits double from a tenth of a second to five, with jitter, and start over after a good connection', () => {
  const attempts: Attempt[] = [...Array(8).fill('failed'), 'useful'];
  const delays = (random: number, backOff = new BackOff(1)) =>
    attempts.map((each) => backOff.delayMsAfter(each, random));

  expect(delays(1)).toEqual([200, 400, 800, 1600, 3200, 5000, 5000, 5000, 100]);
  expect(delays(0)).toEqual(delays(1).map((ms) => ms / 2));
});

test.each([1, 3])(
  'a bad password at %i addresses stays under the default ban of ten a minute',
  (addresses) => {
    const backOff = new BackOff(addresses);
    let tries = 0;
    for (let atMs = 0; atMs <= 60_000; atMs += backOff.delayMsAfter('bad login', 0)) tries++;

    expect(tries).toBe(8);
  },
);

test('a wait can be ended early', async () => {
  const backOff = new BackOff(1);
  const waiting = backOff.waitAfter('bad login').then(() => 'ended');

  backOff.stopWaiting();

  expect(await Promise.race([waiting, nextTurn('still waiting')])).toBe('ended');
});

test('the defaults are those of the reference', () => {
  const [bridge] = bridgesSection.parse([{ name: 'b', host: 'h', topics: [{ pattern: 't' }] }]);

  expect(addressesOf(bridge)).toEqual([{ host: 'h', port: 1883 }]);
  expect(bridge).toEqual({
    name: 'b',
    host: 'h',
    protocol_version: 'mqttv5',
    keepalive: 60,
    clean_start: false,
    session_expiry: 86_400,
    notifications: true,
    notifications_local_only: true,
    relay: true,
    vhost: '/',
    topics: [{ pattern: 't', direction: 'out', qos: 0, local_prefix: '', remote_prefix: '' }],
  });
});

test('addresses take the place of host and port', () => {
  const [bridge] = bridgesSection.parse([{ name: 'b', host: 'unused', addresses: [' a:1', '[::1]:2', 'c'] }]);

  expect(addressesOf(bridge)).toEqual([
    { host: 'a', port: 1 },
    { host: '::1', port: 2 },
    { host: 'c', port: 1883 },
  ]);
});

test.each([
  [{ host: undefined }, 'host'],
  [{ host: 'hub:1883' }, 'host'],
  [{ host: 'mqtt://hub' }, 'host'],
  [{ addresses: ['hub:70000'] }, 'addresses.0'],
  [{ name: 'first' }, 'name'],
  [{ client_id: 'mercurio-bridge-first' }, 'client_id'],
  [{ name: 'a+b' }, 'notification_topic'],
  [{ password: 'x', password_file: 'y' }, 'password_file'],
  [{ password: 'x', protocol_version: 'mqttv311' }, 'password'],
  [{ tls: { cert_path: 'c' } }, 'tls.cert_path'],
  [{ tls: { enabled: false, ca_path: 'c' } }, 'tls.enabled'],
  [{ tls: { server_name: '10.0.0.1' } }, 'tls.server_name'],
  [{ topics: [{ pattern: '#', local_prefix: 'site' }] }, 'topics.0.pattern'],
  [{ topics: [{ pattern: 'a', remote_prefix: '+/' }] }, 'topics.0.remote_prefix'],
  [{ topics: [{ pattern: '$share/g/a' }] }, 'topics.0.pattern'],
  [{ topics: [{ pattern: 'a' }, { pattern: 'a', direction: 'both' }] }, 'topics.1.pattern'],
])('%j is refused at %s', (options, path) => {
  const { error } = bridgesSection.safeParse([
    { name: 'first', host: '::1' },
    { name: 'b', host: 'h', ...options },
  ]);

  expect(error?.issues.map((issue) => issue.path.join('.'))).toEqual([`1.${path}`]);
});

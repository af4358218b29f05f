import { describe, expect, test } from 'vitest';
import type { BrokerCommand } from '../../broker/src/admin/commands/define.js';
import { COMMANDS } from '../../broker/src/admin/commands/table.js';
import { ADMIN, apiOf, as, command, definitionsFile, managementPort, pbkdf2Hash } from '../access/support.js';
import { freePort, startBroker, type TestBroker } from '../support/index.js';
import { adminConfig, ctlOf, runCtl } from './support.js';
import { type Ask, tour } from './tour.js';

const TOPIC = '$CONTROL/broker/v1';
const TABLE: Record<string, BrokerCommand> = COMMANDS;
const CODES = { 400: 'invalidArgument', 403: 'notAuthorized', 404: 'notFound', 409: 'conflict' };

/** `guest` may send requests, and run no command. */
const FILES = definitionsFile({
  users: [ADMIN, { name: 'guest', password_hash: pbkdf2Hash('guest-secret') }],
  permissions: [{ user: 'guest', vhost: '/' }],
  mqtt_permissions: [
    {
      name: 'default',
      vhost: '/',
      members: ['*'],
      rules: [{ identifier: 'all', pattern: '#', read: true, write: true }],
    },
    {
      ...{ name: 'guests', vhost: '/', members: ['guest'] },
      rules: [
        { identifier: 'ask', pattern: TOPIC, write: true },
        { identifier: 'hear', pattern: `${TOPIC}/response`, read: true },
      ],
    },
  ],
});

async function tourBroker() {
  const topics = [{ pattern: 'up/#', direction: 'out' }];
  const hub = {
    name: 'hub',
    host: '127.0.0.1',
    port: await freePort(),
    username: 'spoke',
    password: 'hush',
    topics,
  };
  return startBroker(await adminConfig({ server: { max_queued_messages: 2 }, bridges: [hub] }), {
    files: FILES,
  });
}

/** Also holds each result against the schema that the OpenAPI document gives for it. */
async function takeTour(broker: TestBroker, ask: Ask) {
  const lines = new Map<string, string>();
  await tour(broker, async (line, name, args) => {
    lines.set(name, line);
    const [data, definition] = [await ask(line, name, args), TABLE[name] as BrokerCommand];
    if (definition.kind === 'stream') return data;
    expect(definition.result.parse(Object.keys(data).length === 0 ? undefined : data) ?? {}, name).toEqual(
      data,
    );
    return data;
  });
  const untried = Object.keys(TABLE).filter((name) => !lines.has(name) && TABLE[name]?.kind !== 'stream');
  expect(untried, 'add these to tour.ts').toEqual([]);
  return lines;
}

function expectChangesLogged(broker: TestBroker, by: string) {
  const logged = broker.logs.filter(({ msg }) => msg === 'ran a command');
  for (const [name, { kind }] of Object.entries(TABLE)) {
    if (kind === 'stream') continue;
    const expected = kind === 'change' ? expect.objectContaining({ by }) : undefined;
    expect(
      logged.find((line) => line.command === name),
      name,
    ).toEqual(expected);
  }
  expect(JSON.stringify(broker.logs)).not.toMatch(/dev-secret|argon2|hush/);
}

describe('every command', () => {
  test('works through mercurioctl, and is refused there without its grant', {
    timeout: 300_000,
  }, async () => {
    const broker = await tourBroker();
    const lines = await takeTour(broker, async (line, _name, args) => {
      const stdin = JSON.stringify(Object(args).definitions);
      const { code, stdout, stderr } = await ctlOf(broker)(`--json ${line}`, { stdin });
      if (code !== 0) throw new Error(`exit ${code}: ${JSON.parse(stderr).code}`);
      return JSON.parse(stdout);
    });
    expectChangesLogged(broker, `uid=${process.getuid?.()}`);

    const left = [...lines];
    const refuseNext = async () => {
      for (const [name, line] of left.splice(0, 1)) {
        const login = `-H 127.0.0.1 -p ${broker.port} -u guest -P guest-secret`;
        const { code, stderr } = await runCtl(`${login} --json ${line}`, { stdin: '{}' });
        expect([code, JSON.parse(stderr)]).toEqual([
          1,
          { code: 'notAuthorized', error: `needs write access to ${TOPIC}/${name}` },
        ]);
        await refuseNext();
      }
    };
    await Promise.all([refuseNext(), refuseNext()]);
  });

  test('works over HTTP', async () => {
    const broker = await tourBroker();
    await takeTour(broker, async (_line, name, args = {}) => {
      const url = `http://127.0.0.1:${managementPort(broker)}/api/commands/${name}`;
      const headers = { authorization: `Basic ${btoa('admin:admin-secret')}` };
      const response = await (TABLE[name]?.kind === 'change'
        ? fetch(url, { headers, method: 'POST', body: JSON.stringify(args) })
        : fetch(`${url}?${new URLSearchParams(Object(args))}`, { headers }));
      if (!response.ok) throw new Error(Object(CODES)[response.status]);
      if (TABLE[name]?.kind !== 'stream') return response.json();
      for await (const chunk of response.body ?? []) {
        const [line] = Buffer.from(chunk).toString().split('\n').filter(Boolean);
        if (line) return JSON.parse(line);
      }
    });
    expectChangesLogged(broker, 'admin');
  });

  test('is refused over HTTP and MQTT without a login or without its grant', async () => {
    const broker = await tourBroker();
    const guest = await broker.connect(as('guest'));
    await guest.subscribe(`${TOPIC}/response`);
    for (const name of Object.keys(TABLE)) {
      const statuses = ['', 'guest:guest-secret'].map((login) =>
        apiOf(broker, login).status('POST', `/commands/${name}`),
      );
      expect(await Promise.all(statuses), name).toEqual([401, 403]);
      expect(await command(guest, TOPIC, { command: name })).toMatchObject([{ code: 'notAuthorized' }]);
    }
    expect(await apiOf(broker, 'guest:guest-secret').status('GET', '/users')).toBe(403);
    expect(await apiOf(broker, 'guest:guest-secret').status('POST', '/dynsec/listClients')).toBe(403);
  });
});

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import {
  freePort,
  MERCURIOCTL,
  type RunOptions,
  run,
  runMercuriod,
  sharedBroker,
  unique,
} from '../support/index.js';

const RETAINED = { qos: 1, retain: true } as const;

const authority = new Authority();
const [wsPort, mutualPort, wssPort, loginPort] = [
  await freePort(),
  await freePort(),
  await freePort(),
  await freePort(),
];
const auth = { enabled: true, password_file: 'passwd', acl_file: 'acl' };
const broker = sharedBroker(
  async (dir) => {
    await runMercuriod(['passwd', '-f', 'passwd', '-u', 'jö,=rg'], { cwd: dir, stdin: 'sécret\n' });
    return {
      server: { websocket_port: wsPort, max_packet_size: 200_000, receive_maximum: 50 },
      listeners: [
        { path: 'mqtt.sock' },
        { port: mutualPort, tls: { ...SERVER_TLS, ca_path: 'ca' } },
        { port: wssPort, protocol: 'websocket', tls: SERVER_TLS },
        { port: loginPort, tls: SERVER_TLS, auth },
      ],
    };
  },
  {
    files: {
      ...serverFiles(authority.issue()),
      ...authority.issue('me'),
      ca: authority.cert,
      acl: 'pattern open/#\n',
    },
  },
);

function ctl(line: string, options: RunOptions = {}) {
  const env = { MERCURIOCTL_HOST: '127.0.0.1', MERCURIOCTL_PORT: String(broker.port), ...options.env };
  return run(process.execPath, [MERCURIOCTL, ...line.split(' ')], { cwd: broker.dir, ...options, env });
}

const DONE = { code: 0, stdout: '', stderr: '' };
const login = {
  MERCURIOCTL_PORT: String(loginPort),
  MERCURIOCTL_CAFILE: 'ca',
  MERCURIOCTL_USERNAME: 'jö,=rg',
};

test.each([
  ['TCP', '-i me', { MERCURIOCTL_TLS: 'off', MERCURIOCTL_WS: '' }],
  ['a Unix socket', '--unix mqtt.sock', { MERCURIOCTL_HOST: '', MERCURIOCTL_PORT: '' }],
  ['WebSocket', `-p ${wsPort} --ws-path /other`, {}],
  ['mutual TLS', `-H localhost -p ${mutualPort} --cafile ca --cert cert --key key`, {}],
  ['unchecked TLS under WebSocket', `-p ${wssPort} --ws`, { MERCURIOCTL_INSECURE: 'Yes' }],
  ['a password', '-P sécret', login],
  ['SCRAM', '--auth-method scram-sha-256', { ...login, MERCURIOCTL_PASSWORD: 'sécret' }],
  ['SCRAM with channel binding', '--auth-method scram-sha-256-plus -P sécret', login],
])('pub works with %s', async (_name, options, env) => {
  const [topic, subscriber] = [`open/${unique()}`, await broker.connect()];
  await subscriber.subscribe(topic, { qos: 2 });

  expect(await ctl(`${options} pub -t ${topic} -m héllo`, { env })).toEqual(DONE);

  expect(await subscriber.receive()).toMatchObject({ payload: Buffer.from('héllo'), qos: 1, retain: false });
});

test.each([0, 1, 2])('lines go from pub to sub in order at QoS %i', async (qos) => {
  const topic = unique();
  const lines = Array.from({ length: 900 }, (_, index) => `${index} ${'é'.repeat(index % 200)}`);
  await ctl(`pub -t ${topic} -r -m ready`);
  const args = `-p ${broker.port} -H 127.0.0.1 sub -t ${topic} -q ${qos} -C 901`.split(' ');
  const sub = spawn(process.execPath, [MERCURIOCTL, ...args]);
  onTestFinished(() => void sub.kill());
  const chunks: Buffer[] = [];
  const closed = once(sub, 'close');
  await once(
    sub.stdout.on('data', (chunk) => chunks.push(chunk)),
    'data',
  );

  expect(await ctl(`pub -t ${topic} -l -q ${qos}`, { stdin: lines.join('\r\n') })).toEqual(DONE);

  expect(await closed).toEqual([0, null]);
  expect(Buffer.concat(chunks).toString()).toBe(`ready\n${lines.join('\n')}\n`);
});

test('a file crosses byte for byte, and sub shows topics and JSON', async () => {
  const root = unique();
  const bytes = Buffer.from([0xff, 0, 13, 10]);
  broker.writeFiles({ payload: bytes });
  const properties = { correlationData: Buffer.from('c'), userProperties: { a: '\u009b' } };
  await (await broker.connect()).publish(`${root}/b`, 'text', { ...RETAINED, properties });

  expect(await ctl(`pub -t ${root}/a -r -f payload`)).toEqual(DONE);

  const { stdout } = await ctl(`sub -t ${root}/a -t ${root}/b -C 2 --json`);
  expect(stdout).not.toContain('\u009b');
  expect(
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual([
    {
      topic: `${root}/a`,
      ...RETAINED,
      expiresIn: null,
      payloadBase64: bytes.toString('base64'),
      properties: {},
    },
    {
      topic: `${root}/b`,
      ...RETAINED,
      expiresIn: null,
      payload: 'text',
      properties: { userProperties: [['a', '\u009b']], correlationDataBase64: 'Yw==' },
    },
  ]);
  expect(await ctl(`sub -v -t ${root}/b -C 1`)).toEqual({ ...DONE, stdout: `${root}/b text\n` });
});

test.each([
  [1, '-P sécret pub -t closed -m x', /refused the message: not authorized/, { env: login }],
  [
    1,
    '-P sécret --json sub -t closed',
    /^\{"error":".*closed.*","code":"notAuthorized"\}\n$/,
    { env: login },
  ],
  [1, 'pub -t t', /packet too large/, { stdin: Buffer.alloc(300_000) }],
  [2, '-P wrong pub -t open/x -m x', /refused the login: bad user name or password/, { env: login }],
  [2, `pub -t t -m x -p ${wssPort} --ws --tls`, /certificate/, {}],
  [2, `pub -t t -m x -p ${wsPort}`, /does the port need --tls or --ws/, {}],
  [2, `pub -t t -m x -p ${await freePort()}`, /ECONNREFUSED/, {}],
  [2, 'sub -t silent -C 1 -W 0.05', /0 of 1 messages/, {}],
  [3, 'pub -t a/# -m x', /no \+ or #/, {}],
  [3, 'pub -t t -f missing', /ENOENT/, {}],
  [3, '--cert cert pub -t t -m x', /--cert and --key/, {}],
  [3, 'pub -t t -m x', /MERCURIOCTL_TLS is invalid/, { env: { MERCURIOCTL_TLS: 'maybe' } }],
])('exit status %i for `%s`', async (code, line, message, options) => {
  expect(await ctl(line, options)).toEqual({ code, stdout: '', stderr: expect.stringMatching(message) });
});

test('a broker that does not answer ends the command after --timeout', async () => {
  const silent = createServer((socket) => socket.resume().on('error', () => {})).listen(0, '127.0.0.1');
  onTestFinished(() => void silent.close());
  await once(silent, 'listening');

  const result = await ctl(`-p ${(silent.address() as AddressInfo).port} --timeout 0.1 pub -t t -m x`);

  expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(/no answer within 0.1 s/) });
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { asJson, asText } from './log-format.js';
import { MAX_WAITING_CHARACTERS } from './log-queue.js';
import { Logging } from './logging.js';

function capture(level: string, connection_messages = true) {
  const raw: string[] = [];
  const destination = { write: async (lines: readonly string[]) => void raw.push(...lines) };
  const logging = new Logging({ level, connection_messages }, [destination]);
  const lines = async () => {
    await logging.flush();
    return raw.map((line) => JSON.parse(line));
  };
  const levelOf = (module: string) =>
    ['trace', 'debug', 'info', 'warn', 'error'].find((each) => logging.logs(module).isLevelEnabled(each));
  return { logging, destination, raw, lines, levelOf };
}

test.each([
  ['info,mercurio_server::session=warn', 'warn', 'info'],
  [' WARN , session = Debug ', 'debug', 'warn'],
  ['mercurio_server=trace', 'trace', 'trace'],
  ['error,mercurio_storage::postgres=debug', 'error', 'debug'],
  ['session=off', undefined, 'info'],
  ['session', 'trace', 'info'],
])('level %j', async (level, session, storage) => {
  const { levelOf, lines } = capture(level);

  expect([levelOf('session'), levelOf('storage')]).toEqual([session, storage]);
  expect(await lines()).toEqual([]);
});

test.each(['', 'loud', 'debug,session=loud', 'a=b=debug', 'info,sesion=debug'])(
  'level %j gives info and a warning',
  async (level) => {
    const { levelOf, lines } = capture(level);

    expect(levelOf('session')).toBe('info');
    expect(await lines()).toMatchObject([{ level: 'warn' }]);
  },
);

test('connection_messages = false gives way only to a level that names the module', () => {
  expect(capture('debug', false).levelOf('connections')).toBe('warn');
  expect(capture('error', false).levelOf('connections')).toBe('error');
  expect(capture('warn,mercurio::connections=info', false).levelOf('connections')).toBe('info');
});

test('a new level reaches the logs already handed out, and a bad one changes nothing', async () => {
  const { logging, lines } = capture('warn');
  const log = logging.logs('session');

  log.debug({}, 'before');
  logging.setLevel('session=debug');
  expect(() => logging.setLevel('loud')).toThrow('"loud" is not LEVEL or MODULE=LEVEL');
  log.debug({}, 'after');

  expect(await lines()).toMatchObject([{ level: 'debug', module: 'session', msg: 'after' }]);
  expect(logging.level).toBe('info,session=debug');
});

test("no client's text breaks a line or reaches the terminal as a control character", async () => {
  const unit = fc.constantFrom(...'a "\\\n\r\0\x1b\x7f\x85\x9b\u2028\u202eü😀=');
  const texts = fc.sample(fc.string({ unit, maxLength: 150, size: 'max' }), { seed: 2, numRuns: 300 });
  const { logging, raw } = capture('info');

  for (const clientId of texts) logging.logs('session').info({ clientId }, 'seen');
  await logging.flush();

  const oneCleanLine = /^[^\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]*\n$/u;
  for (const line of [...raw.map(asJson), ...raw.map(asText)]) expect(line).toMatch(oneCleanLine);
  expect(raw.map((line) => JSON.parse(asJson(line)).clientId)).toEqual(texts);
  const quoted = raw.map((line) => asText(line).replace(/^\S+ INFO {2}session: seen clientId=/, ''));
  expect(quoted.map((value) => JSON.parse(value))).toEqual(texts);
});

test('a stalled destination costs bounded memory, and the loss is reported when it recovers', async () => {
  const { logging, destination, raw, lines } = capture('info');
  const { write } = destination;
  let recover = () => {};
  destination.write = (batch) => new Promise<void>((resolve) => (recover = resolve)).then(() => write(batch));

  for (let index = 0; index < 1000; index++) logging.logs('session').info({ pad: 'x'.repeat(10_000) }, 'big');
  destination.write = write;
  recover();

  const written = await lines();
  expect(raw.join('').length).toBeLessThan(MAX_WAITING_CHARACTERS + 20_000);
  const kept = written.filter(({ msg }) => msg === 'big').length;
  expect(logging.droppedLines).toBe(1000 - kept);
  expect(written.at(-1)).toMatchObject({ level: 'warn', lines: 1000 - kept });
});

import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { stringify } from 'smol-toml';
import { expect, test } from 'vitest';
import { BACKUP_VERSION } from '../../broker/src/storage/backup/format.js';
import { MIGRATIONS as POSTGRES_MIGRATIONS } from '../../broker/src/storage/postgres/schema.js';
import { MIGRATIONS as SQLITE_MIGRATIONS } from '../../broker/src/storage/sqlite/schema.js';
import { runMercuriod, startBroker, tempDir } from '../support/index.js';
import {
  countRows,
  describeBackends,
  describePostgres,
  leaveSession,
  newSqlite,
  queuedPayloads,
} from './databases.js';
import { NumberedTraffic } from './numbered-traffic.js';
import { expectSample, fixture } from './sample.js';

const upTo = (last: number) => Array.from({ length: last }, (_, index) => index + 1);

function mercuriod(command: 'backup' | 'restore', storage: object, file: string, stdin?: Buffer) {
  const cwd = tempDir({ 'config.toml': stringify({ storage }) });
  return runMercuriod([command, '-c', 'config.toml', file], { cwd, stdin });
}

async function refusalOf(storage: object, backup: Buffer): Promise<string> {
  const { code, stderr } = await mercuriod('restore', storage, '-', backup);
  expect(code).toBe(1);
  return stderr;
}

describeBackends('what a released version stored', (newDatabase) => {
  test('opens whole from a database of each schema version', async () => {
    const { backend } = (await newDatabase()).storage;
    for (const version of upTo((backend === 'sqlite' ? SQLITE_MIGRATIONS : POSTGRES_MIGRATIONS).length)) {
      const { storage, query } = await newDatabase();
      await query(String(fixture(`${backend}-${version}.sql`)));

      await expectSample(storage);
    }
  });

  test.for(upTo(BACKUP_VERSION))(
    'comes back from a backup of version %i, but not from a part of it',
    async (version) => {
      const database = await newDatabase();
      await (await startBroker({ storage: database.storage })).stop();
      const whole = fixture(`backup-${version}.gz`);
      const withoutEnd = gzipSync(String(gunzipSync(whole)).replace(/.*\n$/, ''));
      expect(await refusalOf(database.storage, withoutEnd)).toContain('it is cut short');
      expect(await countRows(database, 'sessions')).toBe(0);

      expect(await mercuriod('restore', database.storage, '-', whole)).toEqual({
        code: 0,
        stdout: 'Restored sessions: 3, queued messages: 4, retained messages: 1, wills: 1\n',
        stderr: '',
      });

      expect(await refusalOf(database.storage, whole)).toContain('the database is not empty');
      await expectSample(database.storage);
    },
  );
});

describePostgres('a backup of a busy broker', (newDatabase) => {
  test.for(['to', 'from'])(
    'moves all that it acknowledged %s PostgreSQL',
    { timeout: 180_000 },
    async (direction) => {
      const databases = [await newSqlite(), await newDatabase()] as const;
      const [source, target] = direction === 'to' ? databases : [databases[1], databases[0]];
      const broker = await startBroker({ storage: source.storage });
      await leaveSession(broker);
      const payloads = ['', 'line\nends\u2028\r', randomBytes(400_000).toString('hex'), 'last'];
      const publisher = await broker.connect({ clientId: 'p\u2028"' });
      for (const payload of payloads) await publisher.publish('t', payload, { qos: 1 });
      const traffic = new NumberedTraffic([broker]);
      await traffic.flows();
      const file = join(tempDir(), 'backup.gz');

      expect(await mercuriod('backup', source.storage, file)).toEqual({ code: 0, stdout: '', stderr: '' });

      await traffic.finish();
      expect(statSync(file).mode & 0o777).toBe(0o600);
      expect((await mercuriod('restore', source.storage, file)).stderr).toContain(
        'another broker is using it',
      );
      expect((await mercuriod('restore', target.storage, file)).code).toBe(0);
      const moved = await startBroker({ storage: target.storage });
      // Tables read at different moments would leave rows that refer to nothing.
      expect(await moved.metric('storage_rows_set_aside')).toBe(0);
      expect(await queuedPayloads(moved)).toEqual(payloads);
    },
  );
});

test('a restore of a foreign or missing file creates no database', async () => {
  const { storage } = await newSqlite();

  expect(await refusalOf(storage, Buffer.from('some text'))).toContain('it is not a Mercurio backup');
  expect((await mercuriod('restore', storage, 'missing.gz')).stderr).toContain('no such file');
  expect(existsSync(storage.path)).toBe(false);
});

test('a backup that fails leaves no file, and replaces none', async () => {
  const { storage } = await newSqlite();
  const directory = tempDir({ precious: 'kept' });
  const [file, precious] = [join(directory, 'backup.gz'), join(directory, 'precious')];

  expect((await mercuriod('backup', storage, file)).stderr).toContain(`cannot back up ${storage.path}`);
  expect((await mercuriod('backup', storage, precious)).stderr).toContain('a backup replaces no file');

  expect([existsSync(file), existsSync(storage.path), readFileSync(precious, 'utf8')]).toEqual([
    false,
    false,
    'kept',
  ]);
});

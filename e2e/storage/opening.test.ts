import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Authority } from '../support/certificates.js';
import { currentTest, prepareBroker, runMercuriod, startBroker } from '../support/index.js';
import {
  describePostgres,
  leaveSession,
  newDatabaseIn,
  newSqlite,
  refusal,
  startPostgres,
} from './databases.js';

describe('a SQLite file', () => {
  async function expectUntouched(storage: { path: string }, error: RegExp) {
    const before = readFileSync(storage.path);
    expect(await refusal(storage)).toMatch(error);
    expect(readFileSync(storage.path).equals(before)).toBe(true);
  }

  test('is private, belongs to one broker by any name, and is not opened by --check', async () => {
    const { storage } = await newSqlite();
    const broker = await prepareBroker({ storage });
    expect((await runMercuriod(['-c', broker.configFile, '--check'])).code).toBe(0);
    expect(existsSync(storage.path)).toBe(false);

    await broker.start();

    for (const suffix of ['', '-wal']) expect(statSync(storage.path + suffix).mode & 0o777).toBe(0o600);
    symlinkSync(storage.path, `${storage.path}.link`);
    expect(await refusal({ ...storage, path: `${storage.path}.link` })).toContain(
      'another broker is using it',
    );
  });

  test('is left untouched if it is foreign, newer or damaged', async () => {
    const foreign = await newSqlite();
    await foreign.query('CREATE TABLE customers (name)');
    await expectUntouched(foreign.storage, /mercurio\.db: it is the database of another program/);
    writeFileSync(foreign.storage.path, randomBytes(10_000));
    await expectUntouched(foreign.storage, /not a database/);

    const { storage, query } = await newSqlite();
    await (await startBroker({ storage })).stop();
    const whole = readFileSync(storage.path);
    await query('PRAGMA user_version = 99');
    await expectUntouched(storage, /version 99/);
    writeFileSync(storage.path, whole.fill(0xff, whole.length - 4096));
    await expectUntouched(storage, /damaged|malformed/);
  });
});

describePostgres('a PostgreSQL database', (newDatabase) => {
  test('is refused with foreign tables or a narrow encoding', async () => {
    const { storage, query } = await newDatabase();
    await query('CREATE TABLE mercurio_sessions (name text)');
    expect(await refusal(storage)).toContain('tables of another program');
    expect(await query("SELECT FROM pg_tables WHERE tablename LIKE 'mercurio%'")).toHaveLength(1);
    const latin = await newDatabase('ENCODING LATIN1 TEMPLATE template0');
    expect(await refusal(latin.storage)).toContain('its encoding is LATIN1');
  });

  test('is refused if the server says that it is older than 12', async () => {
    const { storage, query, name } = await newDatabase();
    await query(`CREATE FUNCTION public.current_setting(name text) RETURNS text LANGUAGE sql AS $$
        SELECT CASE name WHEN 'server_version_num' THEN '110022' ELSE pg_catalog.current_setting(name) END $$;
      ALTER DATABASE ${name} SET search_path = public, pg_catalog`);

    expect(await refusal(storage)).toContain('PostgreSQL 12 or later is needed');
  });

  test('is reached with the password that url_file holds now', async () => {
    const { server, storage, query } = await newDatabase();
    const files = { url: `\uFEFF${storage.url}\r\n` };
    const fromFile = { backend: 'postgres', url_file: 'url' };
    expect(await refusal(fromFile, { url: storage.url.replace('pass', 'wrong') })).toContain('password');
    const broker = await startBroker({ storage: fromFile }, { files });
    expect(await broker.waitForLog('connected to PostgreSQL')).toMatchObject({ encrypted: false });

    await server.query("ALTER ROLE broker PASSWORD 'rotated'");
    currentTest.onTestFinished(
      async () => void (await server.query("ALTER ROLE broker PASSWORD 's3cr3t/pass'")),
    );
    broker.writeFiles({ url: storage.url.replace('s3cr3t%2Fpass', 'rotated') });
    await query(
      "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ShareLock'",
    );

    await leaveSession(broker);
    expect(JSON.stringify(broker.logs)).not.toMatch(/s3cr3t|rotated|lost the connection/);
  });

  test('is reached over a Unix socket', async () => {
    const { server, name } = await newDatabase();
    const url = `postgres://broker@/${name}?host=${server.directory}&port=${server.port}`;

    const broker = await startBroker({ storage: { backend: 'postgres', url } });

    await leaveSession(broker);
    expect(broker.logs.filter(({ level }) => level === 'warn')).toEqual([]);
  });

  test('must encrypt when ca_path or sslmode says so, with a certificate for its name', async () => {
    const authority = new Authority();
    const files = { 'ca.pem': authority.cert, 'other.pem': new Authority('Other').cert };
    const plain = await newDatabase();
    expect(await refusal({ ...plain.storage, ca_path: 'ca.pem' }, files)).toContain('has TLS off');

    // This address leads to the loopback interface, but counts as another host.
    const remote = plain.server.url(plain.name, plain.server.port, '0.0.0.0');
    expect(await refusal({ ...plain.storage, url: remote })).toContain('has TLS off');
    expect(await refusal({ ...plain.storage, url: `${plain.storage.url}?sslmode=require` })).toContain(
      'has TLS off',
    );
    for (const mode of ['prefer', 'disable']) {
      const careless = await startBroker({ storage: { ...plain.storage, url: `${remote}?sslmode=${mode}` } });
      await careless.waitForLog('the connection to another host is not encrypted');
      await careless.stop();
    }

    const server = await startPostgres(currentTest);
    const { name, storage } = await newDatabaseIn(server);
    const { cert, key } = authority.issue('db', { extensions: ['subjectAltName = DNS:localhost'] });
    await server.stop();
    await server.start({
      ssl: 'on',
      ssl_cert_file: server.write('crt', cert),
      ssl_key_file: server.write('key', key),
    });
    const url = server.url(name, server.port, 'localhost');

    expect(await refusal({ ...storage, url: `${url}?sslmode=require` })).toContain(
      'name its authority in ca_path',
    );
    expect(await refusal({ ...storage, ca_path: 'ca.pem' }, files)).toContain('does not match');
    const options = { files, waitForReady: false };
    const broker = await startBroker(
      { storage: { ...storage, url, ca_path: 'other.pem', standby: true } },
      options,
    );
    await broker.waitForLog(/unable to verify/);
    broker.writeFiles({ 'other.pem': authority.cert });
    await broker.waitForLog('ready');
    expect(await broker.waitForLog('connected to PostgreSQL')).toMatchObject({ encrypted: true });
    const links = 'SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = $$broker$$';
    expect(await server.query(links)).toEqual([{ ssl: true }, { ssl: true }]);
  });
});

import { readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir, writeFiles } from '../../../e2e/support/owner.js';
import { Logging } from '../telemetry/logging.js';
import { Reloader } from './reloader.js';

/** One item whose file is mounted as Kubernetes mounts a Secret. */
function mounted() {
  const dir = tempDir({ '..0/acl': 'first' });
  symlinkSync('..0', join(dir, '..data'));
  const path = join(dir, 'acl');
  symlinkSync('..data/acl', path);
  const reloader = new Reloader(new Logging({ level: 'off', connection_messages: true }, []).logs('reload'));
  const tried: string[] = [];
  const reload = () => {
    tried.push(readFileSync(path, 'utf8'));
    if (tried.at(-1) === 'bad') throw new Error('line 1: bad');
  };
  const unregister = reloader.register({ item: 'acl-file', paths: [path], reload });
  let generation = 0;
  const swap = (contents: string) => {
    writeFiles(dir, { [`..${++generation}/acl`]: contents });
    symlinkSync(`..${generation}`, join(dir, '..data_tmp'));
    renameSync(join(dir, '..data_tmp'), join(dir, '..data'));
    rmSync(join(dir, `..${generation - 1}`), { recursive: true });
  };
  const look = async (times = 4) => {
    for (let time = 0; time < times; time++) await reloader.reloadChanged();
  };
  return { reloader, path, tried, swap, look, unregister };
}

test('each swap of ..data that changes the contents reloads once', async () => {
  const { tried, swap, look, unregister } = mounted();

  for (const contents of ['first', 'second', 'bad', 'bad', 'third']) {
    swap(contents);
    await look();
  }
  unregister();
  swap('fourth');
  await look();

  expect(tried).toEqual(['second', 'bad', 'third']);
});

test('a file that is still being written is left alone', async () => {
  const { tried, path, look } = mounted();
  await look();

  for (const contents of ['', 'ha', 'half and the rest']) {
    writeFileSync(path, contents);
    await look(1);
  }
  await look(1);

  expect(tried).toEqual(['half and the rest']);
});

test('a failure is reported by item, stops no other, and leaves the digest as it was', async () => {
  const { reloader, path, swap } = mounted();
  reloader.register({ item: 'other', paths: [], reload: () => {} });
  const digest = reloader.digest({});

  swap('bad');
  expect(await reloader.reloadAll()).toEqual([
    { item: 'acl-file', path, ok: false, error: 'line 1: bad' },
    { item: 'other', ok: true },
  ]);
  expect([reloader.digest({}), reloader.failedItems]).toEqual([digest, 1]);

  swap('good');
  await reloader.reloadAll();
  expect(reloader.digest({})).not.toBe(digest);
  expect(reloader.failedItems).toBe(0);
});

test('requests made during a reload share one more', async () => {
  const { reloader } = mounted();
  const steps: string[] = [];
  let later: Promise<unknown> | undefined;
  const reload = async () => {
    steps.push('begin');
    later ??= Promise.all([reloader.reloadAll(), reloader.reloadAll(), reloader.reloadAll()]);
    await new Promise(setImmediate);
    steps.push('end');
  };
  reloader.register({ item: 'slow', paths: [], reload });

  await reloader.reloadAll();
  await later;

  expect(steps).toEqual(['begin', 'end', 'begin', 'end']);
});

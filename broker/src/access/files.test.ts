import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../../e2e/support/owner.js';
import { Reloader } from '../reload/reloader.js';
import { Logging } from '../telemetry/logging.js';
import { loadReloadable } from './files.js';

test('a file that changes during its first load is loaded again', async () => {
  const path = join(tempDir({ acl: 'granted' }), 'acl');
  const log = new Logging({ level: 'off', connection_messages: true }, []).logs('reload');
  const reloader = new Reloader(log);
  const context = { log, checking: false, registerReloadable: reloader.register, reloaded: () => {} };
  const current = loadReloadable(context, 'acl-file', [path], () => {
    const text = readFileSync(path, 'utf8');
    writeFileSync(path, 'revoked');
    return text;
  });

  await reloader.reloadChanged();
  await reloader.reloadChanged();

  expect(current.value).toBe('revoked');
});

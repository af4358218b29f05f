import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import type { Files } from './owner.js';
import { unique } from './raw-client.js';

/** Updates a directory as the kubelet updates a Secret's volume. */
export function project(dir: string, files: Files): void {
  const [version, data] = [unique('..'), join(dir, '..data')];
  const old = lstatSync(data, { throwIfNoEntry: false }) && readlinkSync(data);
  mkdirSync(join(dir, version));
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(dir, version, name), content, { mode: 0o440 });
  symlinkSync(version, `${data}_tmp`);
  renameSync(`${data}_tmp`, data);
  const linked = readdirSync(dir).filter((name) => !name.startsWith('..'));
  for (const name of Object.keys(files))
    if (!linked.includes(name)) symlinkSync(`..data/${name}`, join(dir, name));
  for (const name of linked) if (!(name in files)) rmSync(join(dir, name));
  if (old) rmSync(join(dir, old), { recursive: true });
}

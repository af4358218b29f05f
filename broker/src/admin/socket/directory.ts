import { lstatSync, mkdirSync, readlinkSync, type Stats } from 'node:fs';
import { dirname, join } from 'node:path';

const WRITABLE_BY_OTHERS = 0o022;
const STICKY = 0o1000;
const MAX_LINKS = 40;

/** In a sticky directory others can add names, but cannot replace one of ours or root's. */
function check(path: string, { uid, mode }: Stats, maySticky: boolean): void {
  if (uid !== 0 && uid !== process.geteuid?.()) throw new Error(`${path} belongs to another user`);
  if ((mode & WRITABLE_BY_OTHERS) !== 0 && !(maySticky && (mode & STICKY) !== 0)) {
    throw new Error(`other users may write to ${path}`);
  }
}

/**
 * Makes what is missing of an absolute path, and throws if another user could change where it leads or what
 * is in it. They could put their own socket there, and be sent the passwords that an administrator sets.
 */
export function secureDirectory(path: string): void {
  const names = path.split('/');
  let reached = '/';
  for (let links = 0; names.length > 0; ) {
    check(reached, lstatSync(reached), true);
    const next = join(reached, names.shift() as string);
    if (lstatSync(next, { throwIfNoEntry: false }) === undefined) mkdirSync(next, 0o755);
    const entry = lstatSync(next);
    if (entry.isSymbolicLink()) {
      if (++links > MAX_LINKS) throw new Error(`${path} leads through too many links`);
      check(next, Object.assign(entry, { mode: 0 }), false);
      const target = readlinkSync(next);
      names.unshift(...target.split('/'));
      reached = target.startsWith('/') ? '/' : dirname(next);
    } else {
      reached = next;
    }
  }
  check(reached, lstatSync(reached), false);
}

import { MERCURIOD, run } from './cli.js';

export const isRoot = process.getuid?.() === 0;
export const canUnshare = isRoot && (await run('unshare', ['--mount', '--net', 'true'])).code === 0;
if (!canUnshare) process.stderr.write('Skipped: the tests of system paths need root and `unshare`\n');

/** The arguments of `unshare` for a `mercuriod` that alone finds `dir` at `path`. */
export function mercuriodSeeing(dir: string, path: string, args: string[]): string[] {
  const script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"';
  return ['--mount', 'sh', '-c', script, 'sh', dir, path, process.execPath, MERCURIOD, ...args];
}

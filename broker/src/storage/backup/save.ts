import { open, rm, writeFile } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';

/** Writes a backup to a new private file, or for `-` to standard output. A failure or a signal leaves no file. */
export async function saveBackup(chunks: AsyncIterable<Buffer>, path: string): Promise<void> {
  if (path === '-') {
    if (process.stdout.isTTY) throw new Error('a backup is not text: name a file, or redirect the output');
    await pipeline(chunks, process.stdout, { end: false });
    return;
  }
  const file = await open(path, 'wx', 0o600).catch((cause: NodeJS.ErrnoException) => {
    throw cause.code === 'EEXIST' ? new Error(`${path} exists, and a backup replaces no file`) : cause;
  });
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort();
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  try {
    await writeFile(file, chunks, { signal: interruption.signal });
    await file.sync();
  } catch (error) {
    await rm(path);
    throw error;
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    await file.close();
  }
}

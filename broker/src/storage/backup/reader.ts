import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { noChanges, type Row, type RowChanges, TABLES, type Table } from '../tables.js';
import { checkHeader, LineParser, NOT_A_BACKUP } from './format.js';

/** The largest MQTT message in base64, and some. */
const MAX_LINE_BYTES = 384 * 1024 * 1024;
const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 0x0a;

/** Gives the lines that end in each chunk. Unlike `readline` it has a limit, and ends no line at U+2028. */
async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  let parts: Buffer[] = [];
  let partBytes = 0;
  for await (const chunk of chunks) {
    const end = chunk.lastIndexOf(NEWLINE);
    if (end >= 0) {
      yield Buffer.concat([...parts, chunk.subarray(0, end)])
        .toString()
        .split('\n');
      parts = [];
      partBytes = 0;
    }
    parts.push(chunk.subarray(end + 1));
    partBytes += chunk.length - end - 1;
    if (partBytes > MAX_LINE_BYTES) throw new Error('it has a line longer than any row');
  }
}

/** Reads a backup a little at a time. Only its end proves it whole. */
export class BackupReader {
  readonly rowCounts = Object.fromEntries(TABLES.map((table) => [table, 0])) as Record<Table, number>;
  private readonly lines: AsyncGenerator<string[]>;
  private readonly parser = new LineParser();
  private firstLines: string[] = [];
  private lineNumber = 0;

  constructor(input: Readable) {
    this.lines = linesOf(pipeline(input, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}));
  }

  async readHeader(): Promise<void> {
    const [header = '', ...rest] = (await this.nextLines()) ?? [];
    checkHeader(header);
    this.firstLines = rest;
    this.lineNumber = 1;
  }

  /** Comes after `readHeader`. */
  async *pages(): AsyncGenerator<RowChanges> {
    for (
      let lines: string[] | undefined = this.firstLines;
      lines !== undefined;
      lines = await this.nextLines()
    ) {
      const changes = noChanges();
      for (const line of lines) this.add(line, changes);
      yield changes;
    }
    if (!this.parser.hasEnded) throw new Error('it is cut short');
  }

  private add(line: string, changes: RowChanges): void {
    this.lineNumber++;
    try {
      const row = this.parser.parse(line);
      const { table } = this.parser;
      if (row === undefined || table === undefined) return;
      (changes[table].inserted as Row[]).push(row);
      this.rowCounts[table]++;
    } catch (cause) {
      // The parser's own message would quote the line, which may hold a secret.
      const problem = cause instanceof SyntaxError ? 'it is not JSON' : (cause as Error).message;
      throw new Error(`it is damaged at line ${this.lineNumber}: ${problem}`, { cause });
    }
  }

  private async nextLines(): Promise<string[] | undefined> {
    try {
      return (await this.lines.next()).value;
    } catch (cause) {
      const { code, message } = cause as NodeJS.ErrnoException;
      if (code === 'Z_BUF_ERROR') throw new Error('it is cut short', { cause });
      if (code !== 'Z_DATA_ERROR') throw cause;
      throw new Error(message === 'incorrect header check' ? NOT_A_BACKUP : `it is damaged: ${message}`, {
        cause,
      });
    }
  }
}

import type { Awaitable } from '../../session/access.js';
import { COLUMNS, MAX_BINARY_STRING_BYTES, type Rows, type Table, type Value } from '../tables.js';

// Rows leave SQLite as JSON, which takes half the time of building arrays and copying them between threads.

export interface PageSource {
  /** A JSON array of the next rows, as `selectAsJson` gives them. */
  page(table: Table, afterId: number): Awaitable<string>;
  body(messageId: number): Awaitable<Uint8Array>;
}

/** Bytes are in hexadecimal, or null where there are many. */
export function selectAsJson(table: Table): string {
  const columns = Object.entries(COLUMNS[table]).map(([name, type]) =>
    type === 'bytes' ? `iif(length(${name}) > ${MAX_BINARY_STRING_BYTES}, NULL, hex(${name}))` : name,
  );
  return `SELECT json_array(${columns}) FROM mercurio_${table} WHERE id > ? ORDER BY id`;
}

export async function readPages<Name extends Table>(
  source: PageSource,
  table: Name,
  take: (row: Rows[Name]) => void,
): Promise<void> {
  const bytesColumn = Object.values(COLUMNS[table]).indexOf('bytes');
  let rows: Value[][] = JSON.parse(await source.page(table, Number.MIN_SAFE_INTEGER));
  const handle = async (): Promise<void> => {
    for (const row of rows) {
      if (bytesColumn >= 0) {
        const hex = row[bytesColumn] as string | null;
        row[bytesColumn] =
          hex === null ? await source.body(row[0] as number) : Buffer.from(hex, 'hex').toString('latin1');
      }
      take(row as Rows[Name]);
    }
  };
  for (let last = rows.at(-1); last !== undefined; last = rows.at(-1)) {
    // The next page is read while this one is handled.
    const [next] = await Promise.all([source.page(table, last[0] as number), handle()]);
    rows = JSON.parse(next);
  }
}

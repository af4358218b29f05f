import {
  COLUMNS,
  type ColumnType,
  type Row,
  TABLES,
  type Table,
  toBinary,
  toBuffer,
  type Value,
} from '../tables.js';

// A backup is gzip around lines of JSON: a header, a line that opens each table, its rows, and an end.

const FORMAT = 'mercurio-backup';
/** Rises whenever the tables change. Every earlier one must still be read. */
export const BACKUP_VERSION = 1;
export const NOT_A_BACKUP = 'it is not a Mercurio backup';

const TYPES = Object.fromEntries(TABLES.map((table) => [table, Object.values(COLUMNS[table])])) as Record<
  Table,
  ColumnType[]
>;

export function headerLine(now: Date): string {
  return `${JSON.stringify({ format: FORMAT, version: BACKUP_VERSION, created_at: now })}\n`;
}

export function tableLine(table: Table): string {
  return `${JSON.stringify({ table, columns: Object.keys(COLUMNS[table]) })}\n`;
}

export function rowLine(table: Table, row: Row): string {
  const types = TYPES[table];
  const values = row.map((value, index) =>
    types[index] === 'bytes' ? toBuffer(value as string).toString('base64') : value,
  );
  return `${JSON.stringify(values)}\n`;
}

export function endLine(rows: number): string {
  return `${JSON.stringify({ end: true, rows })}\n`;
}

export function checkHeader(line: string): void {
  const written = new RegExp(`^\\{"format":"${FORMAT}","version":(\\d{1,9}),`).exec(line)?.[1];
  if (written === undefined) throw new Error(NOT_A_BACKUP);
  const version = Number(written);
  if (version !== BACKUP_VERSION) {
    throw new Error(
      `it has version ${version}, and this release of Mercurio knows only up to ${BACKUP_VERSION}`,
    );
  }
}

/** Follows the lines after the header, and throws at the first that is out of place. */
export class LineParser {
  /** Of the rows that come now. */
  table: Table | undefined;
  hasEnded = false;
  private tableCount = 0;
  private rowCount = 0;
  private lastId = 0;

  /** Takes a line without its end, and gives its row if it is one. */
  parse(line: string): Row | undefined {
    const next = TABLES[this.tableCount];
    if (this.hasEnded) throw new Error('it follows the end');
    if (this.table !== undefined && line.startsWith('['))
      return this.row(JSON.parse(line), TYPES[this.table]);
    const due = next === undefined ? endLine(this.rowCount) : tableLine(next);
    if (line.trimEnd() !== due.trimEnd()) throw new Error(`it should be ${due.trimEnd()}`);
    this.hasEnded = next === undefined;
    this.table = next;
    this.tableCount++;
    this.lastId = 0;
    return undefined;
  }

  private row(values: Value[], types: readonly ColumnType[]): Row {
    if (values.length !== types.length) throw new Error(`it should have ${types.length} values`);
    types.forEach((type, index) => {
      const value = values[index];
      const fits = type === 'integer' ? Number.isSafeInteger(value) : typeof value === 'string';
      if (!fits && (value !== null || type === 'bytes')) throw new Error(`value ${index + 1} is not ${type}`);
      if (type === 'bytes') values[index] = toBinary(Buffer.from(value as string, 'base64'));
    });
    const row = values as Row;
    if (!(row[0] > this.lastId)) throw new Error('its id does not rise');
    this.lastId = row[0];
    this.rowCount++;
    return row;
  }
}

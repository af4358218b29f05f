import stringWidth from 'string-width';
import { escapeControls } from './terminal.js';

const GAP = '  ';
/** One longer cell runs past its column, instead of pushing every other row aside. */
const MAX_COLUMN_WIDTH = 64;

export type Cell = string | number | boolean | null | undefined | readonly string[];

function textOf(cell: Cell): string {
  if (typeof cell === 'boolean') return cell ? 'yes' : 'no';
  return escapeControls(Array.isArray(cell) ? cell.join(', ') : String(cell ?? '')) || '-';
}

function widthOf(text: string): number {
  // The library takes a hundred times as long.
  return /^[ -~]*$/.test(text) ? text.length : stringWidth(text);
}

/** Every cell is made harmless here, so no caller can forget to. */
export function aligned(rows: readonly (readonly Cell[])[]): string {
  const texts = rows.map((row) => row.map(textOf));
  const widths: number[] = [];
  for (const row of texts) {
    for (const [column, width] of row.map(widthOf).entries()) {
      if (width <= MAX_COLUMN_WIDTH) widths[column] = Math.max(widths[column] ?? 0, width);
    }
  }
  const padded = (text: string, column: number, row: readonly string[]): string =>
    column === row.length - 1 ? text : text + ' '.repeat(Math.max(0, (widths[column] ?? 0) - widthOf(text)));
  return texts.map((row) => `${row.map(padded).join(GAP)}\n`).join('');
}

export function table<Row>(
  rows: readonly Row[],
  columns: Readonly<Record<string, (row: Row) => Cell>>,
): string {
  const readers = Object.values(columns);
  return aligned([Object.keys(columns), ...rows.map((row) => readers.map((read) => read(row)))]);
}

/** One line for each field that is not undefined. */
export function details(fields: Readonly<Record<string, Cell>>): string {
  return aligned(
    Object.entries(fields).flatMap(([name, cell]) => (cell === undefined ? [] : [[`${name}:`, cell]])),
  );
}

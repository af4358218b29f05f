import type { ComponentChildren, JSX } from 'preact';
import { useEffect } from 'preact/hooks';

export const PAGE_SIZE = 15;

interface TableProps<Row> {
  /** Undefined while they load. */
  readonly rows: readonly Row[] | undefined;
  /** A column whose cells are numbers is aligned to the right. */
  readonly columns: Readonly<Record<string, (row: Row) => ComponentChildren>>;
  readonly empty: string;
  keyOf(row: Row): string;
}

export function Table<Row>({ rows, columns, empty, keyOf }: TableProps<Row>): JSX.Element | null {
  if (rows === undefined) return null;
  const [first] = rows;
  if (first === undefined) return <p class="muted">{empty}</p>;
  const shown = Object.entries(columns).map(([title, read]) => {
    const alignment = typeof read(first) === 'number' ? 'number' : undefined;
    const cell = (row: Row): ComponentChildren => (alignment ? read(row)?.toLocaleString() : read(row));
    return { title, alignment, cell };
  });
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {shown.map(({ title, alignment }) => (
              <th key={title} scope="col" class={alignment}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {shown.map(({ title, alignment, cell }) => (
                <td key={title} class={title === '' ? 'number' : alignment}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagerProps {
  readonly offset: number;
  readonly total: number | undefined;
  readonly size?: number;
  onMove(offset: number): void;
}

export function Pager({ offset, total, size = PAGE_SIZE, onMove }: PagerProps): JSX.Element | null {
  // The list may shrink under the page that is shown.
  useEffect(() => {
    if (total !== undefined && offset > 0 && offset >= total) onMove(0);
  }, [offset, total]);
  if (total === undefined || total <= size) return null;
  const end = Math.min(offset + size, total);
  return (
    <div class="row centred">
      <button type="button" disabled={offset === 0} onClick={() => onMove(offset - size)}>
        Previous
      </button>
      <button type="button" disabled={end === total} onClick={() => onMove(end)}>
        Next
      </button>
      <span class="muted">{`${(offset + 1).toLocaleString()}–${end.toLocaleString()} of ${total.toLocaleString()}`}</span>
    </div>
  );
}

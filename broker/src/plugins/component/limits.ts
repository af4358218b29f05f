// A core module can grow each memory and table up to the maximum that it declares, so the limits
// are written into its declarations before it is compiled (WebAssembly 2.0, sections 5.3.7 and 5.5).

export const PAGES_PER_MB = 16;
const MAX_TABLE_ENTRIES = 1_000_000;

const HEADER_BYTES = 8;
const TABLE_SECTION = 4;
const MEMORY_SECTION = 5;
const HAS_MAXIMUM = 1;
const IS_SHARED = 2;
const REFERENCE_TYPES = [0x70, 0x6f];

/** What one instance of a module may grow to: pages of memory, and table entries. */
export interface Allowance {
  readonly pages: number;
  readonly entries: number;
}

interface Declaration {
  /** A table's element type. */
  readonly prefix: readonly number[];
  readonly flags: number;
  readonly initial: number;
  maximum: number;
}

interface Section {
  readonly id: number;
  readonly whole: Uint8Array;
  readonly declarations: readonly Declaration[] | undefined;
}

class Cursor {
  offset = 0;
  readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }

  get atEnd(): boolean {
    return this.offset === this.bytes.length;
  }

  take(size: number): Uint8Array {
    if (size > this.bytes.length - this.offset) throw new Error('a core module is cut short');
    this.offset += size;
    return this.bytes.subarray(this.offset - size, this.offset);
  }

  byte(): number {
    return this.take(1)[0] as number;
  }

  /** An unsigned LEB128 integer of 32 bits. */
  integer(): number {
    let value = 0;
    for (let scale = 1; scale <= 2 ** 28; scale *= 128) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw new Error('a core module has an integer of over 32 bits');
  }
}

function encodeInteger(value: number): number[] {
  return value < 0x80 ? [value] : [(value % 0x80) | 0x80, ...encodeInteger(Math.floor(value / 0x80))];
}

function readDeclarations(id: number, body: Cursor): Declaration[] {
  const declarations: Declaration[] = [];
  for (let left = body.integer(); left > 0; left--) {
    const prefix = id === TABLE_SECTION ? [body.byte()] : [];
    const flags = body.byte();
    if (flags > (HAS_MAXIMUM | IS_SHARED) || !prefix.every((type) => REFERENCE_TYPES.includes(type))) {
      throw new Error(
        'it declares a 64-bit memory, or another kind of memory or table that cannot be limited',
      );
    }
    const initial = body.integer();
    declarations.push({ prefix, flags, initial, maximum: flags & HAS_MAXIMUM ? body.integer() : Infinity });
  }
  if (!body.atEnd) throw new Error('a core module has a malformed section');
  return declarations;
}

function readSections(module: Uint8Array): Section[] {
  const cursor = new Cursor(module);
  const sections: Section[] = [{ id: -1, whole: cursor.take(HEADER_BYTES), declarations: undefined }];
  while (!cursor.atEnd) {
    const start = cursor.offset;
    const id = cursor.byte();
    const body = new Cursor(cursor.take(cursor.integer()));
    const declarations =
      id === TABLE_SECTION || id === MEMORY_SECTION ? readDeclarations(id, body) : undefined;
    sections.push({ id, whole: module.subarray(start, cursor.offset), declarations });
  }
  return sections;
}

function writeSection({ id, whole, declarations }: Section): Uint8Array {
  if (declarations === undefined) return whole;
  const body = declarations.flatMap(({ prefix, flags, initial, maximum }) => [
    ...prefix,
    flags | HAS_MAXIMUM,
    ...encodeInteger(initial),
    ...encodeInteger(maximum),
  ]);
  const counted = [...encodeInteger(declarations.length), ...body];
  return Uint8Array.from([id, ...encodeInteger(counted.length), ...counted]);
}

function declaredIn(sections: readonly Section[], id: number): Declaration[] {
  return sections.flatMap((section) => (section.id === id && section.declarations) || []);
}

function total(declarations: readonly Declaration[], size: 'initial' | 'maximum'): number {
  return declarations.reduce((sum, declaration) => sum + declaration[size], 0);
}

/** Gives each an equal share of what the initial sizes leave, and what one cannot use to the others. */
function share(declarations: readonly Declaration[], budget: number): void {
  const room = ({ initial, maximum }: Declaration): number => Math.min(maximum - initial, budget);
  let spare = budget - total(declarations, 'initial');
  for (const [index, each] of declarations.toSorted((a, b) => room(a) - room(b)).entries()) {
    const growth = Math.min(room(each), Math.floor(spare / (declarations.length - index)));
    each.maximum = each.initial + growth;
    spare -= Math.max(growth, 0);
  }
}

export function budgetFor(memoryMb: number): Allowance {
  return { pages: memoryMb * PAGES_PER_MB, entries: MAX_TABLE_ENTRIES };
}

/** Rewrites a component's core modules so that, instantiated once each, they stay within the budget. */
export function limitModules(
  modules: readonly Uint8Array[],
  budget: Allowance,
): { bytes: Buffer; allowance: Allowance }[] {
  const parsed = modules.map(readSections);
  const memories = declaredIn(parsed.flat(), MEMORY_SECTION);
  const tables = declaredIn(parsed.flat(), TABLE_SECTION);
  const initialPages = total(memories, 'initial');
  if (initialPages > budget.pages) {
    const needed = Math.ceil(initialPages / PAGES_PER_MB);
    throw new Error(`it starts with ${needed} MiB of memory, which is over memory_mb`);
  }
  if (total(tables, 'initial') > budget.entries) {
    throw new Error(`its tables have over ${budget.entries} entries`);
  }
  share(memories, budget.pages);
  share(tables, budget.entries);
  return parsed.map((sections) => ({
    bytes: Buffer.concat(sections.map(writeSection)),
    allowance: {
      pages: total(declaredIn(sections, MEMORY_SECTION), 'maximum'),
      entries: total(declaredIn(sections, TABLE_SECTION), 'maximum'),
    },
  }));
}

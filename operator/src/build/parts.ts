import type { GroupDefinition } from '../../../broker/src/access/groups/definitions.js';
import { type Credential, type Item, userKey } from './definitions.js';

// A Secret holds 1 MiB, so a broker's definitions are spread over several. Each part is valid alone
// and an item stays in its part, because a pod may see the parts change in any order.

export const PART_NUMBERS: readonly number[] = Array.from({ length: 16 }, (_, part) => part);
export const PART_FILE = 'definitions.json';
/** The items of the part, each with the source of its hash. Pods do not mount it. */
const INDEX_FILE = 'index.json';

/** A part takes new items up to here, which leaves the ones in it room to grow. */
const FILL_BYTES = 700_000;
const MAX_BYTES = 1_000_000;

export type PartFiles = Readonly<Record<string, string>>;

export function partFileName(part: number): string {
  return `${part}.json`;
}

/** What the parts that exist say. */
export interface Placed {
  readonly partOf: ReadonlyMap<string, number>;
  readonly credentials: ReadonlyMap<string, Credential>;
}

export function readParts(parts: ReadonlyMap<number, PartFiles>): Placed {
  const partOf = new Map<string, number>();
  const credentials = new Map<string, Credential>();
  for (const [part, files] of parts) {
    try {
      const sources: Record<string, string> = JSON.parse(files[INDEX_FILE] as string);
      for (const key of Object.keys(sources)) partOf.set(key, part);
      for (const { name, password_hash: hash } of JSON.parse(files[PART_FILE] as string).users) {
        credentials.set(name, { hash, source: sources[userKey(name)] ?? '' });
      }
    } catch {
      // Someone has edited it by hand. It is written anew.
    }
  }
  return { partOf, credentials };
}

function permissionsOf({ user, vhosts = [] }: Item): object[] {
  return vhosts.map((vhost) => ({ user: user?.name, vhost }));
}

/** No less than the item adds to a part's files. */
function sizeOf(item: Item): number {
  return Buffer.byteLength(
    JSON.stringify([item.key, item.source, item.user, permissionsOf(item), item.groups]),
  );
}

function filesOf(items: readonly Item[], vhosts: readonly string[]): PartFiles {
  const groups = new Map<string, GroupDefinition>();
  for (const { name, vhost, members, rules } of items.flatMap((item) => item.groups)) {
    const group = groups.get(`${name} ${vhost}`) ?? { name, vhost, members: [], rules: [] };
    group.members.push(...members);
    group.rules.push(...rules);
    groups.set(`${name} ${vhost}`, group);
  }
  const definitions = {
    vhosts: vhosts.map((name) => ({ name })),
    users: items.flatMap(({ user }) => user ?? []),
    permissions: items.flatMap(permissionsOf),
    // Even when empty: without the key, a vhost would keep the group that allows everything.
    mqtt_permissions: [...groups.values()],
  };
  const sources = Object.fromEntries(items.map(({ key, source = '' }) => [key, source]));
  return { [PART_FILE]: JSON.stringify(definitions), [INDEX_FILE]: JSON.stringify(sources) };
}

export interface Packed {
  /** In the order to write them, so that an item that has outgrown its part is never in two. */
  readonly parts: ReadonlyMap<number, PartFiles>;
  /** An item for which there was no room is missing. */
  readonly partOf: ReadonlyMap<string, number>;
}

export function pack(
  items: readonly Item[],
  vhosts: readonly string[],
  before: Placed['partOf'],
  existing: Iterable<number>,
): Packed {
  const emptyBytes = Buffer.byteLength(Object.values(filesOf([], vhosts)).join(''));
  const bins = PART_NUMBERS.map((part) => ({ part, bytes: emptyBytes, hasLost: false, items: [] as Item[] }));
  const partOf = new Map<string, number>();
  const put = (item: Item, bytes: number, bin: (typeof bins)[number]): void => {
    bin.items.push(item);
    bin.bytes += bytes;
    partOf.set(item.key, bin.part);
  };
  const homeless: [Item, number][] = [];
  for (const item of items) {
    const bytes = sizeOf(item);
    const bin = bins[before.get(item.key) ?? -1];
    if (bin && bin.bytes + bytes <= MAX_BYTES) put(item, bytes, bin);
    else homeless.push([item, bytes]);
    if (bin && !partOf.has(item.key)) bin.hasLost = true;
  }
  for (const [item, bytes] of homeless) {
    const bin = bins.find((each) => !each.hasLost && each.bytes + bytes <= FILL_BYTES);
    if (bin) put(item, bytes, bin);
  }
  const kept = new Set([0, ...existing, ...partOf.values()]);
  const byKey = (left: Item, right: Item): number =>
    Number(left.key > right.key) - Number(left.key < right.key);
  const parts = bins
    .filter(({ part }) => kept.has(part))
    .sort((left, right) => Number(right.hasLost) - Number(left.hasLost))
    .map(({ part, items }): [number, PartFiles] => [part, filesOf(items.sort(byKey), vhosts)]);
  return { parts: new Map(parts), partOf };
}

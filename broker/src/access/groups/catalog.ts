import { DEFAULT_VHOST } from '../../session/access.js';
import type { Documents } from '../../session/documents.js';
import { type Directory, hashesOf } from '../passwords/directory.js';
import { WorkQueue } from '../waiting.js';
import { DEFAULT_GROUP, EVERY_USER, type Grant } from './definitions.js';
import { type Entry, type Group, KINDS, Layer, removalOf, type User } from './layer.js';
import { RememberedNames } from './remembered-names.js';

const MAX_WAITING_CHANGES = 1000;

export interface CatalogEvents {
  /** Follows every change, once it is in force. */
  changed(kinds: ReadonlySet<Entry['kind']>): void;
  vhostRemoved(vhost: string): void;
  storeFailed(error: unknown): void;
}

function defaultGroup(vhost: string): Group {
  const rule = { identifier: 'allow-all', pattern: '#', read: true, write: true };
  return {
    vhost,
    name: DEFAULT_GROUP,
    members: new Set([EVERY_USER]),
    rules: new Map([[rule.identifier, rule]]),
  };
}

function* storedEntries(documents: Documents): Generator<Entry> {
  for (const kind of KINDS) {
    for (const [key, value] of documents.all(kind))
      yield { kind, key: JSON.parse(key), value: JSON.parse(value) };
  }
}

/** The users, vhosts and groups in force: those of the definitions file, over those that are stored. */
export class Catalog implements Directory {
  readonly stored: Layer;
  file = new Layer();
  /** Rises when a rule or group changes. */
  rulesVersion = 0;
  membersVersion = 0;
  private readonly documents: Documents;
  private readonly events: CatalogEvents;
  private readonly turns = new WorkQueue(1, MAX_WAITING_CHANGES);
  /** The file's users that are members of stored groups, and its vhosts. */
  private readonly fileMembers: RememberedNames;
  private readonly fileVhosts: RememberedNames;
  private knownHashes: string[] | undefined;

  constructor(documents: Documents, events: CatalogEvents) {
    this.documents = documents;
    this.events = events;
    this.stored = new Layer(storedEntries(documents));
    this.fileMembers = new RememberedNames(documents, 'file-member');
    this.fileVhosts = new RememberedNames(documents, 'file-vhost');
  }

  find(name: string): User | undefined {
    return this.file.users.get(name) ?? this.stored.users.get(name);
  }

  hashes(): readonly string[] {
    this.knownHashes ??= hashesOf(this.users().values());
    return this.knownHashes;
  }

  users(): Map<string, User> {
    return new Map([...this.stored.users, ...this.file.users]);
  }

  hasVhost(vhost: string): boolean {
    return vhost === DEFAULT_VHOST || this.file.vhosts.has(vhost) || this.stored.vhosts.has(vhost);
  }

  vhosts(): string[] {
    return [...new Set([DEFAULT_VHOST, ...this.file.vhosts, ...this.stored.vhosts])].sort();
  }

  permission(vhost: string, user: string): Grant | undefined {
    return this.file.permissions.get(vhost)?.get(user) ?? this.stored.permissions.get(vhost)?.get(user);
  }

  permissions(vhost: string): Map<string, Grant> {
    return new Map([
      ...(this.stored.permissions.get(vhost) ?? []),
      ...(this.file.permissions.get(vhost) ?? []),
    ]);
  }

  /** The first `default` group is not stored until it is changed, so that a file can still withdraw it. */
  group(vhost: string, name: string): Group | undefined {
    const defined = this.file.group(vhost, name) ?? this.stored.group(vhost, name);
    if (defined || name !== DEFAULT_GROUP) return defined;
    return this.hasVhost(vhost) && !this.stored.withoutDefaultGroup.has(vhost)
      ? defaultGroup(vhost)
      : undefined;
  }

  groups(vhost: string): Group[] {
    const names = [this.file, this.stored].flatMap((layer) => [...(layer.groups.get(vhost)?.keys() ?? [])]);
    return [...new Set([DEFAULT_GROUP, ...names])].sort().flatMap((name) => this.group(vhost, name) ?? []);
  }

  /** The stored user that a CONNECT's name means. `vhost:user` is split only if both halves exist. */
  resolve(name: string): { vhost: string; username: string } | undefined {
    const colon = name.indexOf(':');
    if (colon > 0) {
      const split = { vhost: name.slice(0, colon), username: name.slice(colon + 1) };
      if (this.hasVhost(split.vhost) && this.find(split.username)) return split;
    }
    return this.find(name) && { vhost: DEFAULT_VHOST, username: name };
  }

  /** Stores what `plan` gives and then puts it in force. Plans run one at a time, each seeing the last. */
  change(plan: () => readonly Entry[]): Promise<void> {
    return this.turns.run(async () => {
      const { file } = this;
      const entries = plan();
      await Promise.all([this.store(entries), this.fileMembers.add(this.fileUsersAmong(entries))]);
      this.apply(entries);
      if (this.file !== file) this.useFile(this.file);
    });
  }

  /**
   * Puts a definitions file in force at once, so that a slow store delays no revocation. Stored
   * entries that it replaces, or whose user or vhost it took away, are removed.
   */
  useFile(file: Layer): void {
    this.file = file;
    const goneUsers = new Set(this.fileMembers.all().filter((name) => !file.users.has(name)));
    const isObsolete = (entry: Entry): boolean => {
      if (file.defines(entry)) return true;
      if (entry.kind === 'user') return false;
      if (entry.kind === 'member' && goneUsers.has(entry.key[2])) return true;
      return !this.hasVhost(entry.key[0]) || (entry.kind === 'permission' && !this.find(entry.key[1]));
    };
    const stored = [...this.stored.entries()];
    const entries = stored.filter(isObsolete).map(removalOf);
    for (const vhost of file.withoutDefaultGroup) {
      if (!this.stored.withoutDefaultGroup.has(vhost))
        entries.push({ kind: 'no-default-group', key: [vhost], value: true });
    }
    const previousVhosts = this.fileVhosts.all();
    Promise.all([
      this.store(entries),
      this.fileMembers.replace(this.fileUsersAmong(stored)),
      this.fileVhosts.replace(file.vhosts),
    ]).catch(this.events.storeFailed);
    this.apply(entries, new Set(KINDS), previousVhosts);
  }

  private fileUsersAmong(entries: readonly Entry[]): Set<string> {
    const members = entries.flatMap(({ kind, key, value }) => (kind === 'member' && value ? [key[2]] : []));
    return new Set(members.filter((name) => this.file.users.has(name)));
  }

  private async store(entries: readonly Entry[]): Promise<void> {
    await Promise.all(
      entries.map(({ kind, key, value }) =>
        this.documents.put(kind, JSON.stringify(key), value && JSON.stringify(value)),
      ),
    );
  }

  private apply(
    entries: readonly Entry[],
    kinds = new Set<Entry['kind']>(),
    touchedVhosts: string[] = [],
  ): void {
    for (const entry of entries) {
      this.stored.apply(entry);
      kinds.add(entry.kind);
      if (entry.kind === 'vhost') touchedVhosts.push(entry.key[0]);
    }
    if (kinds.has('member')) this.membersVersion++;
    if (kinds.has('user')) this.knownHashes = undefined;
    if ([...kinds].some((kind) => kind !== 'user' && kind !== 'permission' && kind !== 'member'))
      this.rulesVersion++;
    this.events.changed(kinds);
    for (const vhost of touchedVhosts) if (!this.hasVhost(vhost)) this.events.vhostRemoved(vhost);
  }
}

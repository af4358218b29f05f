import type { Documents } from '../../session/documents.js';

/** Names that the definitions file had, stored so that a start can tell which ones it has lost meanwhile. */
export class RememberedNames {
  private readonly documents: Documents;
  private readonly kind: string;

  constructor(documents: Documents, kind: string) {
    this.documents = documents;
    this.kind = kind;
  }

  all(): string[] {
    return [...this.documents.all(this.kind).keys()];
  }

  async add(names: Iterable<string>): Promise<void> {
    const known = this.documents.all(this.kind);
    const added = [...names].filter((name) => !known.has(name));
    await Promise.all(added.map((name) => this.documents.put(this.kind, name, 'true')));
  }

  async replace(names: ReadonlySet<string>): Promise<void> {
    const gone = this.all().filter((name) => !names.has(name));
    await Promise.all([
      this.add(names),
      ...gone.map((name) => this.documents.put(this.kind, name, undefined)),
    ]);
  }
}

import { MemoryDocuments } from '../session/documents.js';
import type { BatchJournal } from './batch-journal.js';
import type { DocumentRecord } from './rows.js';

/** Documents that commit in the same batches as everything else. */
export class StoredDocuments extends MemoryDocuments {
  private readonly journal: BatchJournal;
  private readonly records = new Map<string, DocumentRecord>();
  /** By ticket. */
  private readonly waiting = new Map<number, (() => void)[]>();

  constructor(journal: BatchJournal) {
    super();
    this.journal = journal;
    journal.onCommit(() => {
      for (const [ticket, resolvers] of this.waiting) {
        if (ticket > journal.committed) return;
        this.waiting.delete(ticket);
        for (const resolve of resolvers) resolve();
      }
    });
  }

  restore(record: DocumentRecord): void {
    this.records.set(`${record.kind}\0${record.key}`, record);
    this.all(record.kind).set(record.key, record.value);
  }

  override put(kind: string, key: string, value: string | undefined): Promise<void> {
    const { journal } = this;
    const record = this.records.get(`${kind}\0${key}`) ?? { kind, key, value: '', storeId: 0 };
    if (value === undefined) {
      this.records.delete(`${kind}\0${key}`);
      this.all(kind).delete(key);
      journal.removeDocument(record);
    } else {
      record.value = value;
      this.restore(record);
      journal.saveDocument(record);
    }
    const resolvers = this.waiting.get(journal.gathering) ?? [];
    this.waiting.set(journal.gathering, resolvers);
    return new Promise((resolve) => resolvers.push(resolve));
  }

  saveAll(): void {
    for (const record of this.records.values()) this.journal.saveDocument(record);
  }
}

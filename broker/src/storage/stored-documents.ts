import { MemoryDocuments } from '../session/documents.js';
import type { BatchJournal } from './batch-journal.js';
import type { DocumentRecord } from './rows.js';

interface Waiter {
  resolve(): void;
  reject(error: Error): void;
}

const ABANDONED = 'the broker stopped serving before the change was known to be stored';

/** Documents that commit in the same batches as everything else. */
export class StoredDocuments extends MemoryDocuments {
  private readonly journal: BatchJournal;
  private readonly records = new Map<string, DocumentRecord>();
  /** By ticket. */
  private readonly waiting = new Map<number, Waiter[]>();
  private isAbandoned = false;

  constructor(journal: BatchJournal) {
    super();
    this.journal = journal;
    journal.onCommit(() => {
      for (const [ticket, waiters] of this.waiting) {
        if (ticket > journal.committed) return;
        this.waiting.delete(ticket);
        for (const { resolve } of waiters) resolve();
      }
    });
  }

  restore(record: DocumentRecord): void {
    this.records.set(`${record.kind}\0${record.key}`, record);
    this.all(record.kind).set(record.key, record.value);
  }

  override put(kind: string, key: string, value: string | undefined): Promise<void> {
    if (this.isAbandoned) return Promise.reject(new Error(ABANDONED));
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
    const waiters = this.waiting.get(journal.gathering) ?? [];
    this.waiting.set(journal.gathering, waiters);
    return new Promise((resolve, reject) => waiters.push({ resolve, reject }));
  }

  /** Fails every `put` that still waits, and all later ones. */
  abandon(): void {
    this.isAbandoned = true;
    for (const { reject } of [...this.waiting.values()].flat()) reject(new Error(ABANDONED));
    this.waiting.clear();
  }

  saveAll(): void {
    for (const record of this.records.values()) this.journal.saveDocument(record);
  }
}

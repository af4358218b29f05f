import type { Broker } from '../session/broker.js';
import { type Documents, MemoryDocuments } from '../session/documents.js';
import type { Log } from '../session/log.js';
import { BatchJournal } from './batch-journal.js';
import { Restoration } from './restoration.js';
import type { StorageStatus } from './status.js';
import type { Store } from './store.js';
import { StoredDocuments } from './stored-documents.js';

/** Leaves time to tell the clients within the five seconds that a stop may take. */
const SETTLE_TIMEOUT_MS = 3000;

/** What one serving broker keeps its state in. */
export interface Persistence {
  readonly documents: Documents;
  /** Settles, with the reason, when the broker must stop serving. */
  readonly lost: Promise<string>;
  /** Restores the broker and starts it. `resendWindow` is the largest `max_inflight` of any listener. */
  start(broker: Broker, resendWindow: number): Promise<void>;
  /** For `Broker.close`. */
  settle(): Promise<void>;
  /** Lets go of the database. */
  close(): Promise<void>;
}

export function inMemory(): Persistence {
  return {
    documents: new MemoryDocuments(),
    lost: new Promise(() => {}),
    start: async (broker: Broker): Promise<void> => broker.start(),
    settle: async (): Promise<void> => {},
    close: async (): Promise<void> => {},
  };
}

/** Closes the store if it cannot be read. */
export async function persistIn(store: Store, status: StorageStatus, log: Log): Promise<Persistence> {
  const startedAtMs = performance.now();
  const journal = new BatchJournal(store, status, log);
  const documents = new StoredDocuments(journal);
  const restoration = new Restoration(store, journal, log);
  const close = (): Promise<void> => {
    journal.stop();
    documents.abandon();
    status.backlog = undefined;
    return store.close();
  };
  const start = async (broker: Broker, resendWindow: number): Promise<void> => {
    await restoration.broker(broker.restorer(resendWindow));
    broker.start(journal);
    journal.start(() => {
      documents.saveAll();
      broker.saveAll(journal);
    });
    status.backlog = journal;
    status.rowsSetAside = restoration.rowsSetAside;
    status.sessionsSetAside = restoration.sessionsSetAside.size;
    const tookMs = Math.round(performance.now() - startedAtMs);
    log.info({ rows: restoration.rowCount, setAside: restoration.rowsSetAside, tookMs }, 'restored');
  };
  try {
    await restoration.documents(documents);
  } catch (error) {
    await close();
    throw error;
  }
  return { documents, lost: journal.lost, start, settle: () => journal.settle(SETTLE_TIMEOUT_MS), close };
}

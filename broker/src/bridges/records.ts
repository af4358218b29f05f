import { randomUUID } from 'node:crypto';
import type { Principal } from '../session/access.js';
import type { Documents } from '../session/documents.js';
import type { Log } from '../session/log.js';

const FILTERS = 'bridge-filters';

function keyOf({ vhost, clientId }: Principal): string {
  return JSON.stringify([vhost, clientId]);
}

/** What bridges store beside their sessions. Nothing waits for these: a lost one costs a repeated message at most. */
export class BridgeRecords {
  private readonly documents: Documents;
  private readonly log: Log;

  constructor(documents: Documents, log: Log) {
    this.documents = documents;
    this.log = log;
  }

  /** The same after a restart and on a standby, so that trails made earlier still name this broker. */
  brokerId(): string {
    const id = this.documents.all('broker').get('id') ?? randomUUID();
    this.put('broker', 'id', id);
    return id;
  }

  /** What the bridge last subscribed to on the remote. Undefined until it has been connected once. */
  remoteFilters(bridge: Principal): string[] | undefined {
    const stored = this.documents.all(FILTERS).get(keyOf(bridge));
    return stored === undefined ? undefined : JSON.parse(stored);
  }

  /** Undefined forgets the bridge. */
  setRemoteFilters(bridge: Principal, filters: readonly string[] | undefined): void {
    this.put(FILTERS, keyOf(bridge), filters && JSON.stringify(filters));
  }

  private put(kind: string, key: string, value: string | undefined): void {
    if (this.documents.all(kind).get(key) === value) return;
    this.documents
      .put(kind, key, value)
      .catch((error: unknown) => this.log.warn({ error }, 'cannot store the state of a bridge'));
  }
}

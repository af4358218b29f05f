import type { Principal } from '../session/access.js';
import type { Log } from '../session/log.js';
import type { Message } from '../session/message.js';
import type { Restorer } from '../session/restorer.js';
import type { Session } from '../session/session.js';
import type { Ledger } from './ledger.js';
import {
  parseDelivery,
  parseDocument,
  parseMessage,
  parsePrincipal,
  parseSession,
  parseSubscription,
  parseWill,
} from './rows.js';
import { RestoreError, type Store } from './store.js';
import type { StoredDocuments } from './stored-documents.js';
import type { Rows, Table } from './tables.js';

const MAX_LOGGED_ROWS = 20;

/** Finds restored things by id. They come in the order of their ids, and there may be more than a Map holds. */
class Index<Item> {
  private readonly kind: string;
  private readonly ids: number[] = [];
  readonly items: Item[] = [];
  private hint = 0;

  constructor(kind: string) {
    this.kind = kind;
  }

  add(id: number, item: Item): void {
    this.ids.push(id);
    this.items.push(item);
  }

  get(id: number): Item {
    const { ids } = this;
    if (ids[this.hint + 1] === id) this.hint++;
    if (ids[this.hint] !== id) {
      let low = 0;
      for (let high = ids.length; low < high; ) {
        const middle = (low + high) >>> 1;
        if ((ids[middle] as number) < id) low = middle + 1;
        else high = middle;
      }
      if (ids[low] !== id) throw new Error(`${this.kind} ${id} is missing`);
      this.hint = low;
    }
    return this.items[this.hint] as Item;
  }
}

/** Reads a store back into memory. A row that makes no sense is reported, and stays in the database. */
export class Restoration {
  rowCount = 0;
  rowsSetAside = 0;
  readonly sessionsSetAside = new Set<number>();
  private readonly store: Store;
  private readonly ledger: Ledger;
  private readonly log: Log;

  constructor(store: Store, ledger: Ledger, log: Log) {
    this.store = store;
    this.ledger = ledger;
    this.log = log;
  }

  documents(documents: StoredDocuments): Promise<void> {
    return this.each('documents', (row) => documents.restore(parseDocument(row)));
  }

  async broker(restorer: Restorer): Promise<void> {
    const messages = await this.messages();
    const refer = (id: number): Message => {
      const message = messages.get(id);
      message.storeReferences++;
      return message;
    };
    const sessions = new Index<Session>('session');
    let position = 0;
    await this.each('sessions', (row) => sessions.add(row[0], restorer.session(parseSession(row))), 0);
    await this.each(
      'subscriptions',
      (row) => restorer.subscription(sessions.get(row[1]), parseSubscription(row)),
      1,
    );
    await this.each(
      'deliveries',
      (row) => {
        const record = parseDelivery(row, refer(row[2]), ++position);
        restorer.delivery(sessions.get(row[1]), record);
      },
      1,
    );
    await this.each('retained', ([id, vhost]) => restorer.retained(vhost, refer(id)));
    await this.each('wills', (row) => restorer.will(parseWill(row, refer(row[2]))));
    for (const { storeId, storeReferences } of messages.items) {
      if (storeReferences === 0) this.setAside('messages', storeId, 'no row refers to it');
    }
  }

  private async messages(): Promise<Index<Message>> {
    const publishers = new Index<Principal>('publisher');
    const messages = new Index<Message>('message');
    await this.each('publishers', ([id, json]) => publishers.add(id, parsePrincipal(json)));
    await this.each('messages', (row) => {
      const [id, publisherId] = row;
      const publisher = publisherId === null ? undefined : publishers.get(publisherId);
      if (publisher !== undefined) this.ledger.references.adopt(publisher, publisherId as number);
      messages.add(id, parseMessage(row, publisher));
    });
    return messages;
  }

  /** `sessionColumn` is where a row names the session that it is part of. */
  private each<Name extends Table>(
    table: Name,
    restore: (row: Rows[Name]) => void,
    sessionColumn?: number,
  ): Promise<void> {
    const { ids } = this.ledger;
    const take = (row: Rows[Name]): void => {
      this.rowCount++;
      ids.last = Math.max(ids.last, row[0]);
      try {
        restore(row);
      } catch (error) {
        if (sessionColumn !== undefined) this.sessionsSetAside.add(row[sessionColumn] as number);
        this.setAside(table, row[0], (error as Error).message);
      }
    };
    return this.store.read(table, take).catch((error: Error) => Promise.reject(new RestoreError(error)));
  }

  private setAside(table: Table, id: number, cause: string): void {
    if (++this.rowsSetAside > MAX_LOGGED_ROWS) return;
    this.log.error(
      { table: `mercurio_${table}`, id, cause },
      'set aside a stored row that cannot be restored',
    );
  }
}

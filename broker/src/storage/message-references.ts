import type { Principal } from '../session/access.js';
import type { Message } from '../session/message.js';
import type { Ids } from './ids.js';
import { messageRow, principalJson } from './rows.js';
import type { RowChanges } from './tables.js';

interface Publisher {
  readonly id: number;
  references: number;
}

/** Keeps one row for a message while any row refers to it, and one for a publisher while any message does. */
export class MessageReferences {
  private readonly ids: Ids;
  private readonly publishers = new Map<Principal, Publisher>();

  constructor(ids: Ids) {
    this.ids = ids;
  }

  /** Counts a restored message against its restored publisher. */
  adopt(principal: Principal, id: number): void {
    const publisher = this.publishers.get(principal);
    if (publisher === undefined) this.publishers.set(principal, { id, references: 1 });
    else publisher.references++;
  }

  add(message: Message, changes: RowChanges): void {
    if (this.ids.isStored(message.storeId)) {
      message.storeReferences++;
      return;
    }
    const publisherId =
      message.publisher === undefined ? null : this.addPublisher(message.publisher, changes);
    message.storeId = this.ids.next();
    message.storeReferences = 1;
    changes.messages.inserted.push(messageRow(message, publisherId));
  }

  remove(message: Message, changes: RowChanges): void {
    if (--message.storeReferences > 0) return;
    changes.messages.deleted.push(message.storeId);
    message.storeId = 0;
    if (message.publisher === undefined) return;
    const publisher = this.publishers.get(message.publisher) as Publisher;
    if (--publisher.references > 0) return;
    changes.publishers.deleted.push(publisher.id);
    this.publishers.delete(message.publisher);
  }

  private addPublisher(principal: Principal, changes: RowChanges): number {
    let publisher = this.publishers.get(principal);
    if (publisher === undefined || !this.ids.isStored(publisher.id)) {
      publisher = { id: this.ids.next(), references: 0 };
      this.publishers.set(principal, publisher);
      changes.publishers.inserted.push([publisher.id, principalJson(principal)]);
    }
    publisher.references++;
    return publisher.id;
  }
}

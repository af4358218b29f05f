import type { StorageSettings } from '../../config/sections/storage.js';
import { type State, UnusableDatabaseError } from '../store.js';

/** A database that other brokers have claimed. A standby waits until it is released or replaced. */
export class ForeignDatabaseError extends UnusableDatabaseError {
  override readonly name = 'ForeignDatabaseError';
}

export function checkOwner(found: State | undefined, { owner }: StorageSettings): void {
  if (owner === undefined || (found?.owner ?? owner) === owner) return;
  throw new ForeignDatabaseError(`the database belongs to ${JSON.stringify(found?.owner)}`);
}

import { AdminError } from '../../admin/command.js';
import { type Client, inOrder, type Ref, type State } from './state.js';

const LABELS = { clients: 'Client', groups: 'Group', roles: 'Role' } as const;

export type List = keyof typeof LABELS;
export type RecordOf<L extends List> = State[L] extends Map<string, infer R> ? R : never;

function listOf<L extends List>(state: State, list: L): Map<string, RecordOf<L>> {
  return state[list] as Map<string, RecordOf<L>>;
}

export function find<L extends List>(state: State, list: L, name: string): RecordOf<L> {
  const record = listOf(state, list).get(name);
  if (record === undefined) throw new AdminError('notFound', `${LABELS[list]} not found`);
  return record;
}

export function create<L extends List>(state: State, list: L, name: string, record: RecordOf<L>): void {
  if (state[list].has(name)) throw new AdminError('conflict', `${LABELS[list]} already exists`);
  listOf(state, list).set(name, record);
}

/** Fields that `changes` does not have stay as they are. */
export function update<L extends List>(
  state: State,
  list: L,
  name: string,
  changes: Partial<RecordOf<L>>,
): void {
  listOf(state, list).set(name, Object.assign({}, find(state, list, name), changes));
}

/** Checks that each name exists, and puts the list in order. Of a repeated name, the last counts. */
export function resolve(state: State, list: List, refs: readonly Ref[]): Ref[] {
  for (const { name } of refs) find(state, list, name);
  return inOrder([...new Map(refs.map((ref) => [ref.name, ref])).values()], state);
}

/** Adding again with another priority moves the entry. */
export function adding(state: State, list: List, refs: readonly Ref[], added: Ref, repeated: string): Ref[] {
  if (refs.some(({ name, priority }) => name === added.name && priority === added.priority)) {
    throw new AdminError('conflict', repeated);
  }
  return resolve(state, list, [...refs, added]);
}

export function without(refs: readonly Ref[], name: string): Ref[] {
  return refs.filter((ref) => ref.name !== name);
}

/** Takes a role or group out of every client. */
export function strip(state: State, field: 'roles' | 'groups', name: string): void {
  for (const [username, client] of state.clients) {
    const kept = without(client[field], name);
    const changes: Partial<Client> = { [field]: kept };
    if (kept.length < client[field].length) update(state, 'clients', username, changes);
  }
}

import { z } from 'zod';
import { isValidFilter } from '../../mqtt/topic.js';
import type { Account } from '../passwords/directory.js';

export const ACL_TYPES = [
  'publishClientSend',
  'publishClientReceive',
  'subscribeLiteral',
  'subscribePattern',
  'unsubscribeLiteral',
  'unsubscribePattern',
] as const;

export const INITIAL_DEFAULTS = {
  publishClientSend: false,
  publishClientReceive: true,
  subscribe: false,
  unsubscribe: true,
};

export type DefaultType = keyof typeof INITIAL_DEFAULTS;
export const DEFAULT_TYPES = Object.keys(INITIAL_DEFAULTS) as DefaultType[];

export const DEFAULT_PRIORITY = -1;

export const nameSchema = z.string().min(1).max(65_535);
export const prioritySchema = z.int().default(DEFAULT_PRIORITY);

export const aclSchema = z.object({
  // Mosquitto reads the type without regard to case.
  acltype: z.preprocess(
    (written) =>
      ACL_TYPES.find((type) => typeof written === 'string' && type.toLowerCase() === written.toLowerCase()),
    z.enum(ACL_TYPES),
  ),
  topic: z.string().refine(isValidFilter, 'is not a topic filter'),
  priority: z.int().default(0),
  allow: z.boolean().default(false),
});

export type Acl = Readonly<z.output<typeof aclSchema>>;

/** A place in a role or group. Lists of these are kept in the order in which they are tried. */
export interface Ref {
  readonly name: string;
  readonly priority: number;
}

export interface Described {
  readonly textname?: string | undefined;
  readonly textdescription?: string | undefined;
}

export interface Role extends Described {
  readonly allowwildcardsubs: boolean;
  readonly acls: readonly Acl[];
}

export interface Group extends Described {
  readonly roles: readonly Ref[];
}

export interface Client extends Described, Account {
  readonly roles: readonly Ref[];
  readonly groups: readonly Ref[];
}

/** Records are replaced and never changed, so a shallow copy is a draft that can be thrown away. */
export interface State {
  defaults: Readonly<Record<DefaultType, boolean>>;
  readonly clients: Map<string, Client>;
  readonly groups: Map<string, Group>;
  readonly roles: Map<string, Role>;
  anonymousGroup: string | undefined;
  /** Mosquitto's order: ties go by name, and a role's literal ACLs come before its patterns. */
  readonly mosquittoOrder: boolean;
  changeIndex: number;
}

export function draftOf(state: State): State {
  const { clients, groups, roles } = state;
  return { ...state, clients: new Map(clients), groups: new Map(groups), roles: new Map(roles) };
}

export function compareNames(left: string, right: string): number {
  return left < right ? -1 : Number(left > right);
}

export function inOrder(refs: readonly Ref[], { mosquittoOrder }: Pick<State, 'mosquittoOrder'>): Ref[] {
  return refs.toSorted(
    (a, b) => b.priority - a.priority || (mosquittoOrder ? compareNames(a.name, b.name) : 0),
  );
}

export function byPriority(acls: readonly Acl[]): Acl[] {
  return acls.toSorted((a, b) => b.priority - a.priority);
}

/** The names of a client's roles in the order in which they are tried. Undefined for a name with no client. */
export function roleNamesOf(state: State, username: string | undefined): string[] | undefined {
  const guest = {
    roles: [],
    groups: state.anonymousGroup === undefined ? [] : [{ name: state.anonymousGroup }],
  };
  const client = username === undefined ? guest : state.clients.get(username);
  if (client === undefined) return undefined;
  const inherited = client.groups.flatMap(({ name }) => state.groups.get(name)?.roles ?? []);
  return [...client.roles, ...inherited].map(({ name }) => name);
}

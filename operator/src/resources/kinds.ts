import { z } from 'zod';
import type { Kind, Stored } from '../kube/objects.js';
import {
  type GroupSpec,
  type GroupStatus,
  groupSpec,
  groupStatus,
  type UserSpec,
  type UserStatus,
  userSpec,
  userStatus,
} from './access.js';
import { type BrokerSpec, type BrokerStatus, brokerSpec, brokerStatus } from './broker.js';
import { type TopologySpec, type TopologyStatus, topologySpec, topologyStatus } from './topology.js';

export const GROUP = 'mercurio.dev';
export const VERSION = 'v1alpha1';
const apiVersion = `${GROUP}/${VERSION}`;

/** The API server has checked it against the CRD, and filled in the defaults. */
export type Resource<Spec, Status> = Stored<{ spec: Spec; status?: Status }>;

export type Broker = Resource<BrokerSpec, BrokerStatus>;
export type User = Resource<UserSpec, UserStatus>;
export type Group = Resource<GroupSpec, GroupStatus>;
export type Topology = Resource<TopologySpec, TopologyStatus>;

export interface CustomKind<T> extends Kind<T> {
  readonly shortName: string;
  readonly description: string;
  readonly spec: z.ZodType;
  readonly status: z.ZodType;
  /** Leaves room for the names that are made from it. */
  readonly name: z.ZodString;
  /** JSON paths by heading, shown between Ready and Reason. */
  readonly columns: Readonly<Record<string, string>>;
}

export const BROKERS: CustomKind<Broker> = {
  apiVersion,
  kind: 'MercurioBroker',
  plural: 'mercuriobrokers',
  shortName: 'mqb',
  description:
    'An MQTT broker. With an empty spec it requires a login and keeps its data in SQLite on a volume.',
  spec: brokerSpec.prefault({}).describe('What the broker should be.'),
  status: brokerStatus,
  name: z
    .string()
    .max(40)
    .regex(/^[a-z][-a-z0-9]*$/),
  columns: {
    Active: '.status.activePod',
    Version: '.status.version',
    Degraded: '.status.conditions[?(@.type=="Degraded")].status',
  },
};

export const USERS: CustomKind<User> = {
  apiVersion,
  kind: 'MercurioUser',
  plural: 'mercuriousers',
  shortName: 'mqu',
  description: 'A login on a MercurioBroker.',
  spec: userSpec.describe('Who the user is.'),
  status: userStatus,
  name: z.string().max(240),
  columns: { Broker: '.spec.brokerRef.name', Secret: '.status.secret' },
};

export const GROUPS: CustomKind<Group> = {
  apiVersion,
  kind: 'MercurioPermissionGroup',
  plural: 'mercuriopermissiongroups',
  shortName: 'mqpg',
  description: 'Topics that some users of a MercurioBroker may read and write.',
  spec: groupSpec.describe('The members and their rights.'),
  status: groupStatus,
  name: z.string().max(253),
  columns: { Broker: '.spec.brokerRef.name', Vhost: '.spec.vhost' },
};

export const TOPOLOGIES: CustomKind<Topology> = {
  apiVersion,
  kind: 'MercurioTopology',
  plural: 'mercuriotopologies',
  shortName: 'mqt',
  description: 'Bridges between the MercurioBrokers of a namespace, which give each one copy of a message.',
  spec: topologySpec.describe('Which brokers share which topics.'),
  status: topologyStatus,
  name: z.string().max(63),
  columns: { Mode: '.spec.mode', Links: '.status.links' },
};

export const CUSTOM_KINDS: readonly CustomKind<unknown>[] = [BROKERS, USERS, GROUPS, TOPOLOGIES];

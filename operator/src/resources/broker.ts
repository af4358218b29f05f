import type {
  V1Affinity,
  V1ResourceRequirements,
  V1Toleration,
  V1TopologySpreadConstraint,
} from '@kubernetes/client-node';
import { z } from 'zod';
import { auth } from './auth.js';
import { bridge, bridgeSource } from './bridge.js';
import { listener } from './listener.js';
import { Options } from './options.js';
import { plugin } from './plugin.js';
import { podTemplate } from './pod-template.js';
import {
  commonStatus,
  dnsLabel,
  keyedBy,
  objectName,
  opaque,
  rules,
  secretKey,
  stringMap,
  topicRules,
  vhostName,
} from './schema.js';

const service = z
  .object({
    type: z.enum(['ClusterIP', 'NodePort', 'LoadBalancer']).default('ClusterIP').describe('As in a Service.'),
    annotations: stringMap.optional().describe('For the load balancer, say.'),
    labels: stringMap.optional().describe('Further labels.'),
    externalTrafficPolicy: z
      .enum(['Cluster', 'Local'])
      .optional()
      .describe("`Local` keeps clients' addresses, and so turns the automatic address ban on."),
    loadBalancerClass: z.string().optional().describe('As in a Service.'),
    loadBalancerSourceRanges: z.array(z.string()).optional().describe('As in a Service.'),
    ipFamilyPolicy: z
      .enum(['SingleStack', 'PreferDualStack', 'RequireDualStack'])
      .optional()
      .describe('As in a Service.'),
  })
  .meta(
    rules({
      "self.type != 'ClusterIP' || !has(self.externalTrafficPolicy)":
        'externalTrafficPolicy needs type NodePort or LoadBalancer',
      "self.type == 'LoadBalancer' || !(has(self.loadBalancerClass) || has(self.loadBalancerSourceRanges))":
        'loadBalancerClass and loadBalancerSourceRanges need type LoadBalancer',
    }),
  );

const volume = z
  .object({
    size: z
      .string()
      .max(20)
      .regex(/^[1-9]\d*(\.\d+)?[MGTP]i?$/)
      .default('1Gi')
      .describe('It can grow if its storage class allows that.'),
    storageClassName: objectName
      .meta(rules({ 'self == oldSelf': 'storageClassName cannot change' }))
      .optional()
      .describe("Unset, the cluster's default."),
  })
  .meta(
    rules({
      'has(self.storageClassName) == has(oldSelf.storageClassName)': 'storageClassName cannot change',
    }),
  );

const postgres = z.object({
  urlSecretRef: secretKey('uri', "The database's URL, as in CloudNativePG's Secret `<cluster>-app`."),
  caSecretRef: secretKey('ca.crt', "Its CA, as in CloudNativePG's Secret `<cluster>-ca`.").optional(),
  owner: z
    .string()
    .min(1)
    .max(255)
    .optional()
    .describe(
      'A database serves only the broker that first used it, known as `<namespace>/<name>`. To move or rename a broker, give its old name here.',
    ),
});

const storage = z
  .object({
    backend: z
      .enum(['sqlite', 'postgres', 'memory'])
      .default('sqlite')
      .meta(rules({ 'self == oldSelf': 'the backend cannot change: the broker would start empty' }))
      .describe('Where sessions and messages are kept. With `memory` a restart loses them.'),
    volume: volume.prefault({}).describe("SQLite's volume, the claim `<name>-data`. It outlives the broker."),
    postgres: postgres.optional().describe('The database, for the backend `postgres`.'),
  })
  .meta(
    rules({
      "(self.backend == 'postgres') == has(self.postgres)":
        'backend postgres and the field postgres go together',
      "self.backend == 'sqlite' || (self.volume.size == '1Gi' && !has(self.volume.storageClassName))":
        'only the backend sqlite has a volume',
    }),
  );

const serverOptions = Options.all
  .table('server')
  .except('host', 'port', 'bind_interface', 'websocket_port', 'tls', 'watch_files');

const config = z.object({
  server: z
    .object({
      ...serverOptions.fields(),
      login_failure_attempts: serverOptions
        .fields()
        .login_failure_attempts.describe(
          "Failed logins that get an address banned; 0 bans none. Default: `0`, or `10` where the broker sees clients' own addresses.",
        ),
    })
    .optional()
    .describe('Options of `[server]`.'),
  storage: z
    .object(Options.all.table('storage').except('backend', 'url', 'standby', 'owner').fields())
    .optional()
    .describe('Options of `[storage]`.'),
  logging: z
    .object(Options.all.table('logging').except('syslog').fields())
    .optional()
    .describe('Options of `[logging]`.'),
});

const anonymous = z.object({
  rules: topicRules
    .min(1)
    .optional()
    .describe('The topics that they get. Needed unless an ACL file decides.'),
  listeners: z.array(dnsLabel(15)).min(1).max(16).optional().describe('Only on these listeners.'),
});

export const brokerSpec = z
  .object({
    listeners: z
      .array(listener)
      .min(1)
      .max(16)
      .prefault([{ name: 'mqtt', port: 1883 }])
      .meta({
        ...keyedBy('name'),
        ...rules({ 'self.all(a, self.exists_one(b, a.port == b.port))': 'two listeners have one port' }),
      })
      .describe('The ports that clients connect to.'),
    service: service.prefault({}).describe('The Service `<name>`, which leads to the active pod.'),
    auth: auth.optional().describe('Ways to log in besides MercurioUsers.'),
    anonymous: anonymous.optional().describe('Lets in clients that give no user name.'),
    vhosts: z
      .array(vhostName)
      .max(1000)
      .optional()
      .describe('Vhosts besides `/`. Removing one discards its sessions and retained messages.'),
    storage: storage.prefault({}).describe('What makes acknowledged messages outlast a pod.'),
    standby: z.boolean().default(false).describe('Run a second pod, which takes over when the first stops.'),
    bridges: z.array(bridge).max(100).optional().meta(keyedBy('name')).describe('Links to other brokers.'),
    acceptBridgesFrom: z
      .array(bridgeSource)
      .max(100)
      .optional()
      .describe('Other namespaces whose brokers may name this one in a `brokerRef`.'),
    plugins: z
      .array(plugin)
      .max(32)
      .optional()
      .meta(keyedBy('name'))
      .describe('WebAssembly plugins, which run in this order.'),
    managementTLSSecretName: objectName
      .optional()
      .describe('A `kubernetes.io/tls` Secret, with which the Service `<name>-management` speaks HTTPS.'),
    config: config.optional().describe("The broker's other options, named as in its TOML file."),
    image: z.string().min(1).optional().describe("Unset, the operator's own, which follows its upgrades."),
    imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional().describe('As in a Pod.'),
    imagePullSecrets: z
      .array(z.object({ name: objectName.describe('A Secret in this namespace.') }))
      .optional()
      .describe('As in a Pod.'),
    resources: opaque<V1ResourceRequirements>()
      .optional()
      .describe('As in a container. Unset, it requests 50m CPU and 256Mi, with a limit of 1Gi.'),
    nodeSelector: stringMap.optional().describe('As in a Pod.'),
    tolerations: z.array(opaque<V1Toleration>()).optional().describe('As in a Pod.'),
    affinity: opaque<V1Affinity>().optional().describe('As in a Pod.'),
    topologySpreadConstraints: z
      .array(opaque<V1TopologySpreadConstraint>())
      .optional()
      .describe('As in a Pod. Unset, a pair is spread over nodes, and over zones if it can be.'),
    priorityClassName: objectName.optional().describe('As in a Pod.'),
    podTemplate: podTemplate.optional(),
  })
  .meta(
    rules({
      "!self.standby || self.storage.backend == 'postgres'": 'standby needs the storage backend postgres',
      "!self.?auth.?dynamicSecuritySecretRef.hasValue() || self.storage.backend == 'sqlite'":
        "dynamic security keeps its state on the pod's volume, so it needs the storage backend sqlite",
      "self.service.type != 'ClusterIP' || self.listeners.all(l, !has(l.nodePort))":
        'nodePort needs a Service of type NodePort or LoadBalancer',
      '!has(self.anonymous) || has(self.anonymous.rules) || has(self.auth) || self.listeners.exists(l, has(l.auth))':
        'anonymous needs rules: the topics that anonymous clients get',
      '!self.?anonymous.?listeners.hasValue() || self.anonymous.listeners.all(n, self.listeners.exists(l, l.name == n))':
        'anonymous.listeners names a listener that does not exist',
    }),
  );

const endpoint = z.object({
  listener: z.string().describe("The listener's name."),
  url: z.string().describe('Its address within the cluster.'),
  externalUrl: z.string().optional().describe("Its address on the Service's load balancer."),
});

const bridgeStatus = z.object({
  name: z.string().describe("The bridge's name; `<topology>.<remote broker>` for one of a topology."),
  state: z
    .enum(['Connected', 'Disconnected', 'Invalid'])
    .describe('`Invalid`: it cannot be set up as written, and runs as it last did.'),
  message: z.string().optional().describe('Why it is not connected.'),
});

export const brokerStatus = z.object({
  ...commonStatus,
  activePod: z.string().optional().describe('The pod that serves clients.'),
  version: z.string().optional().describe('The version that it runs.'),
  adminSecret: z.string().optional().describe("The Secret with the administrator's login."),
  endpoints: z.array(endpoint).optional().describe('Where clients connect.'),
  bridges: z.array(bridgeStatus).optional().describe("Each bridge, a topology's included."),
  rolledOutGeneration: z.int().optional().describe('The last generation that every pod came to run.'),
});

export type BrokerSpec = z.output<typeof brokerSpec>;
export type BrokerStatus = z.output<typeof brokerStatus>;
export type BridgeStatus = z.output<typeof bridgeStatus>;
export type Endpoint = z.output<typeof endpoint>;

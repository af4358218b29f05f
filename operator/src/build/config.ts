import type { V1ConfigMap } from '@kubernetes/client-node';
import { CONFIG_MAPS, type Desired, keyOf } from '../kube/objects.js';
import type { BrokerSpec } from '../resources/broker.js';
import type { Broker } from '../resources/kinds.js';
import {
  type Listener,
  listenerOptions,
  MANAGEMENT_PORT,
  MONITORING_PORT,
  tlsOptions,
} from '../resources/listener.js';
import { listenerAuthTable, mainAuthTable } from './auth.js';
import { digestOf } from './digest.js';
import { DIRECTORIES, nameFor, partOf, podNames } from './names.js';
import { pluginTable } from './plugins.js';
import type { SecretFiles } from './secret-files.js';
import { checkedToml } from './toml.js';

/** A proxy or a node's NAT gives a whole fleet one address, which one bad device would get banned. */
function seesClientAddresses({ service, listeners }: BrokerSpec): boolean {
  return service.externalTrafficPolicy === 'Local' || listeners.every(({ proxyProtocol }) => proxyProtocol);
}

function listenerTable(spec: BrokerSpec, listener: Listener, host: string, files: SecretFiles): object {
  const { port, protocol, tls } = listener;
  return {
    host,
    port,
    protocol,
    ...listenerOptions.toToml(listener),
    tls: tls && {
      enabled: true,
      ...files.keyPair(tls.secretName),
      ca_path: files.path(tls.clientCASecretRef),
      crl_path: files.path(tls.crlSecretRef),
      ...tlsOptions.toToml(tls),
    },
    auth: listenerAuthTable(spec, listener, files),
  };
}

function storageTable({ metadata, spec }: Broker, files: SecretFiles): object {
  const { backend, postgres } = spec.storage;
  return {
    ...spec.config?.storage,
    backend,
    path: backend === 'sqlite' ? `${DIRECTORIES.data}/mercurio.db` : undefined,
    url_file: files.path(postgres?.urlSecretRef),
    ca_path: files.path(postgres?.caSecretRef),
    owner: postgres && (postgres.owner ?? keyOf(metadata)),
    standby: spec.standby,
  };
}

function configOf(broker: Broker, isIpv6: boolean, files: SecretFiles): object {
  const { spec } = broker;
  const isDualStack = (spec.service.ipFamilyPolicy ?? 'SingleStack') !== 'SingleStack';
  const host = isIpv6 || isDualStack ? '::' : '0.0.0.0';
  const { managementTLSSecretName: managementTls } = spec;
  return {
    include_dir: DIRECTORIES.bridges,
    server: {
      // The main listener cannot be switched off and lacks most options, so it is kept out of reach.
      host: '127.0.0.1',
      port: 0,
      login_failure_attempts: seesClientAddresses(spec) ? undefined : 0,
      ...spec.config?.server,
    },
    listeners: spec.listeners.map((listener) => listenerTable(spec, listener, host, files)),
    auth: mainAuthTable(spec, files),
    storage: storageTable(broker, files),
    plugins: spec.plugins?.map(pluginTable),
    logging: spec.config?.logging,
    admin: { group: '' },
    monitoring: { host, port: MONITORING_PORT },
    management: {
      host,
      port: MANAGEMENT_PORT,
      tls: managementTls && { enabled: true, ...files.keyPair(managementTls) },
    },
  };
}

/**
 * What only a restart can change, in a file for each pod. It is immutable and named by its contents,
 * so that an old pod which crashes does not come back on a new configuration.
 */
export function desiredConfig(broker: Broker, isIpv6: boolean, files: SecretFiles): Desired<V1ConfigMap> {
  const config = configOf(broker, isIpv6, files);
  const pods = podNames(broker);
  const data = Object.fromEntries(
    pods.map((pod) => {
      const peer = pods.find((other) => other !== pod);
      return [`${pod}.toml`, checkedToml({ ...config, kubernetes: peer && { pod, peer } })];
    }),
  );
  return {
    ...partOf(broker, CONFIG_MAPS, nameFor(broker, `config-${digestOf(data)}`)),
    immutable: true,
    data,
  };
}

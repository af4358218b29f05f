import type { V1Service } from '@kubernetes/client-node';
import { type Desired, SERVICES } from '../kube/objects.js';
import type { Endpoint } from '../resources/broker.js';
import type { Broker } from '../resources/kinds.js';
import { type Listener, MANAGEMENT_PORT, MONITORING_PORT } from '../resources/listener.js';
import { hostOf, nameFor, partOf, podSelector, ROLE_LABEL } from './names.js';

function activeSelector(broker: Broker): Record<string, string> {
  return { ...podSelector(broker), [ROLE_LABEL]: 'active' };
}

export function desiredService(broker: Broker): Desired<V1Service> {
  const { annotations, labels, ...options } = broker.spec.service;
  const head = partOf(broker, SERVICES, broker.metadata.name);
  const ports = broker.spec.listeners.map(({ name, port, nodePort }) => ({ name, port, nodePort }));
  return {
    ...head,
    metadata: { ...head.metadata, annotations, labels: { ...labels, ...head.metadata.labels } },
    spec: { ...options, selector: activeSelector(broker), ports },
  };
}

/** The management and monitoring ports, which must not follow the clients' Service out of the cluster. */
export function desiredInnerServices(broker: Broker): Desired<V1Service>[] {
  return [
    {
      ...partOf(broker, SERVICES, nameFor(broker, 'management')),
      spec: { selector: activeSelector(broker), ports: [{ name: 'management', port: MANAGEMENT_PORT }] },
    },
    {
      ...partOf(broker, SERVICES, nameFor(broker, 'pods')),
      spec: {
        clusterIP: 'None',
        publishNotReadyAddresses: true,
        selector: podSelector(broker),
        ports: [{ name: 'monitoring', port: MONITORING_PORT }],
      },
    },
  ];
}

function urlOf({ protocol, tls, port }: Listener, host: string): string {
  const scheme = `${protocol === 'websocket' ? 'ws' : 'mqtt'}${tls ? 's' : ''}`;
  return `${scheme}://${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export function endpointsOf(broker: Broker, service: Pick<V1Service, 'status'>): Endpoint[] {
  const [ingress] = service.status?.loadBalancer?.ingress ?? [];
  const externalHost = ingress?.hostname ?? ingress?.ip;
  return broker.spec.listeners.map((listener) => ({
    listener: listener.name,
    url: urlOf(listener, hostOf(broker)),
    externalUrl: externalHost && urlOf(listener, externalHost),
  }));
}

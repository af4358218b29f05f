import { createHmac, X509Certificate } from 'node:crypto';
import { BRIDGE_USER_PREFIX } from '../../../broker/src/access/groups/definitions.js';
import type { Named } from '../kube/objects.js';
import type { Bridge } from '../resources/bridge.js';
import type { Broker } from '../resources/kinds.js';
import type { Listener } from '../resources/listener.js';
import type { TopicRule } from '../resources/schema.js';
import { listenerUsesGroups } from './auth.js';
import { hostOf } from './names.js';
import { Problem } from './problem.js';

/** A bridge by `brokerRef`, with both its ends. Each end derives its half from this. */
export interface Link {
  readonly source: Broker;
  readonly bridge: Bridge;
  readonly target: Broker;
}

export function targetOf({ metadata }: Broker, { brokerRef }: Bridge): Named | undefined {
  return brokerRef && { namespace: brokerRef.namespace ?? metadata.namespace, name: brokerRef.name };
}

export function vhostOf({ bridge }: Link): string {
  return bridge.brokerRef?.vhost ?? '/';
}

export function vhostsOf({ spec }: Broker): string[] {
  return [...new Set(['/', ...(spec.vhosts ?? [])])];
}

export function clientIdOf({ metadata }: Broker, { name }: Bridge): string {
  return `mercurio.${metadata.namespace}.${metadata.name}.${name}`;
}

export interface LinkLogin {
  readonly username: string;
  readonly password: string;
  readonly clientId: string;
}

/** Each link has a password of its own, so that no target can pose as the source elsewhere. */
export function loginOf({ source, bridge, target }: Link, sourceKey: Buffer): LinkLogin {
  const id = clientIdOf(source, bridge);
  return {
    // The group member `*` does not stand for such a name, so it has no rights but its own.
    username: BRIDGE_USER_PREFIX + id,
    password: createHmac('sha256', sourceKey)
      .update(`${id} ${hostOf(target)}`)
      .digest('base64url'),
    clientId: (target.spec.config?.server?.clientid_prefixes?.[0] ?? '') + id,
  };
}

/** What the link may do on its target: exactly what it carries. */
export function rulesOf({ bridge }: Link): TopicRule[] {
  const { notificationsLocalOnly = true, notificationTopic } = bridge;
  return [
    ...bridge.topics.map(({ pattern, remotePrefix = '', direction }) => ({
      pattern: remotePrefix + pattern,
      read: direction !== 'out',
      write: direction !== 'in',
    })),
    ...(notificationTopic && !notificationsLocalOnly
      ? [{ pattern: notificationTopic, read: false, write: true }]
      : []),
  ];
}

/** Whether every topic of `inner` is one of `outer`. */
export function covers(outer: string, inner: string): boolean {
  if (/^[+#]/.test(outer) && inner.startsWith('$')) return false;
  const [wide, narrow] = [outer.split('/'), inner.split('/')];
  for (const [index, level] of wide.entries()) {
    if (level === '#') return true;
    const own = narrow[index];
    if (own === undefined || own === '#' || (level !== '+' && level !== own)) return false;
  }
  return wide.length === narrow.length;
}

/** Says the same of a broker that refuses and of one that is not there, for another namespace's eyes. */
export function unavailable(source: Broker, { namespace, name }: Named): Problem {
  return namespace === source.metadata.namespace
    ? new Problem('BrokerNotFound', `there is no MercurioBroker ${name}`)
    : new Problem(
        'NotAccepted',
        `no MercurioBroker ${namespace}/${name} accepts this bridge in acceptBridgesFrom`,
      );
}

/** Why the target gives the link no login. */
export function refusalOf(link: Link): Problem | undefined {
  const { source, target, bridge } = link;
  const vhost = vhostOf(link);
  if (source.metadata.namespace !== target.metadata.namespace) {
    const filters = (target.spec.acceptBridgesFrom ?? [])
      .filter(({ namespace }) => namespace === source.metadata.namespace)
      .filter(
        (entry) => entry.vhost === vhost && (entry.name ?? source.metadata.name) === source.metadata.name,
      )
      .flatMap(({ topics }) => topics);
    if (filters.length === 0) return unavailable(source, target.metadata);
    const beyond = rulesOf(link).find(({ pattern }) => !filters.some((filter) => covers(filter, pattern)));
    if (beyond)
      return new Problem('NotAccepted', `${beyond.pattern} is beyond the target's acceptBridgesFrom`);
  }
  if (!vhostsOf(target).includes(vhost))
    return new Problem('VhostNotFound', `the target has no vhost ${vhost}`);
  if (source.metadata.uid === target.metadata.uid && (bridge.vhost ?? '/') === vhost) {
    return new Problem('InvalidSpec', 'it leads back to its own broker and vhost');
  }
  return undefined;
}

function takesLinks(target: Broker, listener: Listener): boolean {
  const { protocol, proxyProtocol, useUsernameAsClientid, tls } = listener;
  const needsCertificate = tls?.clientCASecretRef !== undefined && tls.requireCertificate !== false;
  const isPlainLogin = !(proxyProtocol || useUsernameAsClientid || needsCertificate);
  return (
    protocol === 'mqtt' && isPlainLogin && !listener.mountPoint && listenerUsesGroups(target.spec, listener)
  );
}

export function listenerOf({ bridge, target }: Link): Listener {
  const wanted = bridge.brokerRef?.listener;
  const fitting = target.spec.listeners.filter(
    (listener) => takesLinks(target, listener) && (wanted ?? listener.name) === listener.name,
  );
  const listener = fitting.find(({ tls }) => tls) ?? fitting[0];
  if (listener) return listener;
  throw new Problem(
    'NoListener',
    `the target has no listener${wanted ? ` ${wanted}` : ''} that takes MercurioUsers over MQTT with no PROXY header, client certificate, mount point or useUsernameAsClientid`,
  );
}

/** The name to expect in the target's certificate, which is often issued only for its public address. */
export function serverNameOf({ target }: Link, certificatePem: Buffer): string {
  let certificate: X509Certificate;
  try {
    certificate = new X509Certificate(certificatePem);
  } catch {
    throw new Problem('InvalidSecret', "the target's tls.crt holds no certificate");
  }
  const name = certificate.checkHost(hostOf(target))
    ? hostOf(target)
    : /(?:^|, )DNS:([^,]+)/.exec(certificate.subjectAltName ?? '')?.[1];
  if (name === undefined) throw new Problem('InvalidSecret', "the target's certificate has no DNS name");
  return name.replace('*', target.metadata.name);
}

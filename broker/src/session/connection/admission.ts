import { randomUUID } from 'node:crypto';
import type { Connect } from '../../mqtt/packet.js';
import { encodeProperties, type Properties } from '../../mqtt/properties.js';
import { ProtocolError, Reason } from '../../mqtt/reason.js';
import { isValidTopic, MAX_TOPIC_BYTES } from '../../mqtt/topic.js';
import { ADMIN_REALM, type Identity, type Principal } from '../access.js';
import { Message } from '../message.js';
import type { Runtime } from '../runtime.js';
import { NEVER_EXPIRES } from '../session.js';
import type { ListenerSettings, Settings } from '../settings.js';
import type { WillTerms } from '../wills.js';
import { checkCapabilities } from './publish-intake.js';

// What a CONNECT is granted, decided without side effects.

const DEFAULT_RECEIVE_MAXIMUM = 65_535;

/** Refuses what no login could make right. */
export function checkConnect(connect: Connect, listener: ListenerSettings, runtime: Runtime): void {
  const { redirect, allow_zero_length_clientid } = runtime.settings;
  const { version, will } = connect;
  if (redirect !== undefined && listener.name !== ADMIN_REALM) {
    throw new ProtocolError(redirect.permanent ? Reason.serverMoved : Reason.useAnotherServer, 'redirected');
  }
  const mayOmitId = allow_zero_length_clientid && (version === 5 || (version === 4 && connect.cleanStart));
  if (connect.clientId === '' && !mayOmitId && !listener.use_username_as_clientid) {
    throw new ProtocolError(Reason.clientIdentifierNotValid, 'the client id is empty');
  }
  if (will === undefined) return;
  checkCapabilities(runtime, will.qos, will.retain);
  const topic = listener.mount_point + will.topic;
  if (will.topic === '' || !isValidTopic(topic) || Buffer.byteLength(topic) > MAX_TOPIC_BYTES) {
    throw new ProtocolError(Reason.topicNameInvalid, 'the will topic is empty, too deep or has a wildcard');
  }
}

export function clientIdFor({ clientId }: Connect, settings: Settings): string {
  return clientId === '' ? settings.auto_id_prefix + randomUUID().replaceAll('-', '') : clientId;
}

export function principalFor(
  { vhost, username, realm }: Identity,
  askedId: string,
  listener: ListenerSettings,
  { clientid_prefixes: prefixes }: Settings,
): Principal {
  const clientId = listener.use_username_as_clientid ? username : askedId;
  if (!clientId) throw new ProtocolError(Reason.notAuthorized, 'use_username_as_clientid needs a user name');
  if (
    prefixes.length > 0 &&
    realm !== ADMIN_REALM &&
    !prefixes.some((prefix) => clientId.startsWith(prefix))
  ) {
    throw new ProtocolError(Reason.notAuthorized, 'the client id has none of clientid_prefixes');
  }
  return { vhost, username, realm, clientId, listener: listener.name, mountPoint: listener.mount_point };
}

export function askedExpirySeconds({ version, cleanStart, properties }: Connect, settings: Settings): number {
  if (version === 5) return properties.sessionExpiryInterval ?? 0;
  return cleanStart ? 0 : (settings.persistent_client_expiration ?? NEVER_EXPIRES);
}

/** Only MQTT 5 can be told to use another keep-alive. */
export function keepAliveSecondsFor(
  { version, keepAliveSeconds }: Connect,
  listener: ListenerSettings,
): number {
  const most = listener.max_keepalive;
  if (version < 5 || most === undefined) return keepAliveSeconds;
  return keepAliveSeconds === 0 ? most : Math.min(keepAliveSeconds, most);
}

export function willFor(
  { will }: Connect,
  publisher: Principal,
  keepAliveSeconds: number,
): WillTerms | undefined {
  if (will === undefined) return undefined;
  const { willDelayInterval = 0, ...messageProperties } = will.properties;
  const topic = Buffer.from(publisher.mountPoint + will.topic);
  const message = Message.from({
    publisher,
    ...will,
    topic,
    properties: encodeProperties(messageProperties),
  });
  return { message, delaySeconds: willDelayInterval, keepAliveSeconds };
}

export interface Granted {
  readonly clientId: string;
  readonly expirySeconds: number;
  readonly keepAliveSeconds: number;
  readonly authenticationData: Buffer | undefined;
}

/** Names only what differs from the protocol's defaults and from what the client asked for. */
export function connackProperties(
  connect: Connect,
  granted: Granted,
  listener: ListenerSettings,
  settings: Settings,
): Properties {
  const asked = connect.properties;
  const unless = <Value>(value: Value, usual: Value): Value | undefined =>
    value === usual ? undefined : value;
  const wantsResponses = asked.requestResponseInformation === 1;
  return {
    sessionExpiryInterval: unless(granted.expirySeconds, asked.sessionExpiryInterval ?? 0),
    assignedClientIdentifier: connect.clientId === '' ? granted.clientId : undefined,
    serverKeepAlive: unless(granted.keepAliveSeconds, connect.keepAliveSeconds),
    authenticationMethod: asked.authenticationMethod,
    authenticationData: asked.authenticationMethod === undefined ? undefined : granted.authenticationData,
    responseInformation: wantsResponses ? responseInformation(settings, granted.clientId) : undefined,
    topicAliasMaximum: unless(settings.max_topic_alias, 0),
    receiveMaximum: unless(settings.receive_maximum, DEFAULT_RECEIVE_MAXIMUM),
    maximumQoS: unless(settings.max_qos, 2),
    retainAvailable: settings.retain_available ? undefined : 0,
    maximumPacketSize: listener.max_packet_size,
  };
}

function responseInformation(
  { response_information: pattern }: Settings,
  clientId: string,
): string | undefined {
  const text = pattern?.split('%c').join(clientId);
  return text !== undefined && Buffer.byteLength(text) <= MAX_TOPIC_BYTES ? text : undefined;
}

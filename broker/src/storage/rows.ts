import { Bytes } from '../mqtt/bytes.js';
import type { Principal } from '../session/access.js';
import type { DeliveryRecord, SessionRecord, SubscriptionRecord, WillRecord } from '../session/journal.js';
import { Message } from '../session/message.js';
import { type Rows, toBuffer } from './tables.js';

/** As JSON, because a login may yield a name with characters that a text column cannot hold. */
export function principalJson(principal: Principal): string {
  const { clientId, username, realm, vhost, listener, mountPoint, via } = principal;
  return JSON.stringify({
    client_id: clientId,
    username,
    realm,
    vhost,
    listener,
    mount_point: mountPoint,
    via,
  });
}

export function parsePrincipal(json: string): Principal {
  const {
    client_id: clientId,
    username,
    realm,
    vhost,
    listener,
    mount_point: mountPoint,
    via,
  } = JSON.parse(json);
  if (
    [clientId, username ?? '', realm, vhost, listener, mountPoint].some((part) => typeof part !== 'string')
  ) {
    throw new Error('its principal is incomplete');
  }
  const principal = { vhost, username, realm, clientId, listener, mountPoint };
  return via === undefined ? principal : { ...principal, via };
}

export function messageRow(message: Message, publisherId: number | null): Rows['messages'] {
  const { storeId, qos, retain, expiresAtMs = null, topicLength, propertiesLength, body } = message;
  const bytes = typeof body === 'string' ? body : body.buffer;
  return [storeId, publisherId, qos, Number(retain), expiresAtMs, topicLength, propertiesLength, bytes];
}

export function parseMessage(row: Rows['messages'], publisher: Principal | undefined): Message {
  const [id, , qos, retain, expiresAtMs, topicLength, propertiesLength, body] = row;
  if (!(topicLength > 0 && propertiesLength >= 0 && topicLength + propertiesLength <= body.length)) {
    throw new Error('its lengths do not fit its body');
  }
  const message = new Message(
    typeof body === 'string' ? body : new Bytes(toBuffer(body)),
    topicLength,
    propertiesLength,
    { qos, retain: retain === 1, expiresAtMs: expiresAtMs ?? undefined, publisher },
  );
  message.storeId = id;
  return message;
}

export function sessionRow(session: SessionRecord): Rows['sessions'] {
  const { storeId, principal, expirySeconds, disconnectedAtMs = null, receipts } = session;
  const receiptsJson = receipts?.size ? JSON.stringify([...receipts]) : null;
  return [storeId, principalJson(principal), expirySeconds, disconnectedAtMs, receiptsJson];
}

export function parseSession(row: Rows['sessions']): SessionRecord {
  const [storeId, principal, expirySeconds, disconnectedAtMs, receipts] = row;
  return {
    storeId,
    principal: parsePrincipal(principal),
    expirySeconds,
    disconnectedAtMs: disconnectedAtMs ?? undefined,
    receipts: receipts === null ? undefined : new Set(JSON.parse(receipts)),
  };
}

export function subscriptionRow(record: SubscriptionRecord, session: SessionRecord): Rows['subscriptions'] {
  return [
    record.storeId,
    session.storeId,
    record.text,
    record.qos,
    Number(record.noLocal),
    Number(record.retainAsPublished),
    record.identifier ?? null,
    Number(record.replaying),
  ];
}

export function parseSubscription(row: Rows['subscriptions']): SubscriptionRecord {
  const [storeId, , text, qos, noLocal, retainAsPublished, identifier, replaying] = row;
  return {
    storeId,
    text,
    qos,
    noLocal: noLocal === 1,
    retainAsPublished: retainAsPublished === 1,
    identifier: identifier ?? undefined,
    replaying: replaying === 1,
  };
}

export function deliveryRow(delivery: DeliveryRecord, session: SessionRecord): Rows['deliveries'] {
  const { storeState, message, qos, retain, packetId, stage, identifiers, share = null } = delivery;
  const json = identifiers === undefined ? null : JSON.stringify(identifiers);
  return [storeState, session.storeId, message.storeId, qos, Number(retain), packetId, stage, json, share];
}

export function parseDelivery(row: Rows['deliveries'], message: Message, position: number): DeliveryRecord {
  const [storeState, , , qos, retain, packetId, stage, identifiers, share] = row;
  return {
    position,
    message,
    qos,
    retain: retain === 1,
    identifiers: identifiers === null ? undefined : JSON.parse(identifiers),
    share: share ?? undefined,
    packetId,
    stage,
    storeState,
  };
}

export function willRow(will: WillRecord): Rows['wills'] {
  const { storeId, principal, message, delaySeconds, keepAliveSeconds, dueAtMs = null } = will;
  return [storeId, principalJson(principal), message.storeId, delaySeconds, keepAliveSeconds, dueAtMs];
}

export function parseWill(row: Rows['wills'], message: Message): WillRecord {
  const [storeId, principal, , delaySeconds, keepAliveSeconds, dueAtMs] = row;
  return {
    storeId,
    principal: parsePrincipal(principal),
    message,
    delaySeconds,
    keepAliveSeconds,
    dueAtMs: dueAtMs ?? undefined,
  };
}

export interface DocumentRecord {
  readonly kind: string;
  readonly key: string;
  value: string;
  storeId: number;
}

/** As it is where a text column can hold it and it is no JSON string itself; otherwise as a JSON string. */
function quoteIfNeeded(text: string): string {
  return /^"|[\0\p{Surrogate}]/u.test(text) ? JSON.stringify(text) : text;
}

function unquote(text: string): string {
  return text.startsWith('"') ? JSON.parse(text) : text;
}

export function documentRow({ storeId, kind, key, value }: DocumentRecord): Rows['documents'] {
  return [storeId, kind, quoteIfNeeded(key), quoteIfNeeded(value)];
}

export function parseDocument([storeId, kind, key, value]: Rows['documents']): DocumentRecord {
  return { storeId, kind, key: unquote(key), value: unquote(value) };
}

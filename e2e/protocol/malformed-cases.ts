import type { Version } from '../support/index.js';
import {
  BAD_STRINGS,
  bytes,
  connectBytes,
  noProperties,
  type Part,
  packet,
  properties,
  u16,
  u32,
} from './bytes.js';

/** A name, the bytes, and the MQTT 5 reason codes that the specification allows for them. */
export type Case = [name: string, bytes: Buffer, reasons: number[]];

const MALFORMED = [0x81];
const PROTOCOL_ERROR = [0x82];
/** For a broken MUST that the specification does not classify. */
const EITHER = [0x81, 0x82];
const BAD_TOPIC = [...EITHER, 0x90];

const ID = u16(1);
const TOO_DEEP = `${'x/'.repeat(200)}x`;

function withBadStrings(field: string, build: (text: Buffer) => Buffer): Case[] {
  return Object.entries(BAD_STRINGS).map(([flaw, text]) => [`${field} with ${flaw}`, build(text), MALFORMED]);
}

/** Each property once too often, for every property that may appear once. */
function withRepeats(
  where: string,
  singles: Record<string, Part[]>,
  build: (list: Buffer) => Buffer,
): Case[] {
  return Object.entries(singles).map(([name, parts]) => [
    `${where} with ${name} twice`,
    build(properties(...parts, ...parts)),
    PROTOCOL_ERROR,
  ]);
}

const MESSAGE_PROPERTIES = {
  'Payload Format Indicator': [0x01, 0],
  'Message Expiry Interval': [0x02, u32(9)],
  'Content Type': [0x03, 'a'],
  'Response Topic': [0x08, 'a'],
  'Correlation Data': [0x09, 'a'],
};

/** First packets that every version refuses. Clauses are given as 3.1.1's, then 5.0's where they differ. */
export function firstPacketCases(version: Version): Case[] {
  const none = noProperties(version);
  const connect = (flags: number, ...payload: Part[]) => connectBytes(version, flags, none, ...payload);
  const valid = connect(0x02, 'id');
  return [
    ['[MQTT-3.1.0-1] PINGREQ first', packet(0xc0), EITHER],
    ['[MQTT-3.1.0-1] PUBLISH first', packet(0x30, 'guarded', none), EITHER],
    ['[MQTT-3.1.0-1] SUBSCRIBE first', packet(0x82, ID, none, '#', 0), EITHER],
    ['an HTTP request', Buffer.from('GET / HTTP/1.1\r\n\r\n'), EITHER],
    ['flags in the fixed header', bytes(0x11, valid.subarray(1)), MALFORMED],
    ['an empty CONNECT', packet(0x10), MALFORMED],
    ['[MQTT-3.1.2-3] the reserved flag', connect(0x03, 'id'), MALFORMED],
    ['[MQTT-3.1.3-3] no client id', connect(0x02), MALFORMED],
    ['a client id longer than the packet', connect(0x02, u16(9), 0x61), MALFORMED],
    ['bytes after the last field', connect(0x02, 'id', 0), MALFORMED],
    ['[MQTT-3.1.2-13, -11] Will QoS without a will', connect(0x0a, 'id'), EITHER],
    ['[MQTT-3.1.2-15, -13] Will Retain without a will', connect(0x22, 'id'), EITHER],
    ['[MQTT-3.1.2-14, -12] Will QoS 3', connect(0x1e, 'id', none, 'guarded', 'x'), MALFORMED],
    ['[MQTT-3.1.2-9] a will without its topic', connect(0x06, 'id', none), MALFORMED],
    ['[MQTT-3.1.2-9] a will without its payload', connect(0x06, 'id', none, 'guarded'), MALFORMED],
    ['[MQTT-4.7.3-1] an empty will topic', connect(0x06, 'id', none, '', 'x'), BAD_TOPIC],
    ['a wildcard in the will topic', connect(0x06, 'id', none, 'a/#', 'x'), BAD_TOPIC],
    ['a will topic of 201 levels', connect(0x06, 'id', none, TOO_DEEP, 'x'), BAD_TOPIC],
    ['[MQTT-3.1.2-18, -16] a user name without its flag', connect(0x02, 'id', 'user'), MALFORMED],
    ...withBadStrings('[MQTT-3.1.3-4] a client id', (text) => connect(0x02, text)),
    ...withBadStrings('a user name', (text) => connect(0x82, 'id', text)),
    ...withBadStrings('a will topic', (text) => connect(0x06, 'id', none, text, 'x')),
  ];
}

export const V311_FIRST_PACKET_CASES: Case[] = [
  ['[MQTT-3.1.2-19] a user name flag without the name', connectBytes(4, 0x82, 'id'), []],
  ['[MQTT-3.1.2-21] a password flag without the password', connectBytes(4, 0xc2, 'id', 'user'), []],
  ['[MQTT-3.1.2-22] a password without a user name', connectBytes(4, 0x42, 'id', 'secret'), []],
];

const connectWith = (list: Buffer) => connectBytes(5, 0x02, list, 'id');
const willWith = (list: Buffer) => connectBytes(5, 0x06, 0, 'id', list, 'guarded', 'x');

export const V5_FIRST_PACKET_CASES: Case[] = [
  ['[MQTT-3.1.2-17] a user name flag without the name', connectBytes(5, 0x82, 0, 'id'), MALFORMED],
  ['[MQTT-3.1.2-19] a password flag without the password', connectBytes(5, 0x42, 0, 'id'), MALFORMED],
  ['a Receive Maximum of 0', connectWith(properties(0x21, u16(0))), PROTOCOL_ERROR],
  ['a Maximum Packet Size of 0', connectWith(properties(0x27, u32(0))), PROTOCOL_ERROR],
  ['a Request Response Information of 2', connectWith(properties(0x19, 2)), PROTOCOL_ERROR],
  ['a Request Problem Information of 2', connectWith(properties(0x17, 2)), PROTOCOL_ERROR],
  ['Authentication Data without a method', connectWith(properties(0x16, 'data')), PROTOCOL_ERROR],
  ['a Topic Alias in CONNECT', connectWith(properties(0x23, ID)), MALFORMED],
  ['a Will Delay Interval outside the will', connectWith(properties(0x18, u32(1))), MALFORMED],
  ['a Session Expiry Interval in the will', willWith(properties(0x11, u32(1))), MALFORMED],
  ['a Topic Alias in the will', willWith(properties(0x23, ID)), MALFORMED],
  ["a wildcard in the will's Response Topic", willWith(properties(0x08, 'a/+')), EITHER],
  ['properties longer than the packet', connectBytes(5, 0x02, 99, 'id'), MALFORMED],
  ...withRepeats('a will', { ...MESSAGE_PROPERTIES, 'Will Delay Interval': [0x18, u32(0)] }, willWith),
  ...withRepeats(
    'CONNECT',
    {
      'Session Expiry Interval': [0x11, u32(0)],
      'Receive Maximum': [0x21, ID],
      'Maximum Packet Size': [0x27, u32(999)],
      'Topic Alias Maximum': [0x22, u16(0)],
      'Request Response Information': [0x19, 0],
      'Request Problem Information': [0x17, 0],
      'Authentication Method': [0x15, 'a'],
    },
    connectWith,
  ),
];

/** Packets that every version refuses from a connected client. */
export function laterPacketCases(version: Version): Case[] {
  const none = noProperties(version);
  const acknowledgements = Object.entries({ PUBACK: 0x40, PUBREC: 0x50, PUBREL: 0x62, PUBCOMP: 0x70 });
  return [
    ['[MQTT-3.1.0-2] a second CONNECT', connectBytes(version, 0x02, none, 'bystander'), PROTOCOL_ERROR],
    ['packet type 0', packet(0x00), EITHER],
    ['CONNACK', packet(0x20, 0, 0, none), EITHER],
    ['SUBACK', packet(0x90, ID, none, 0), EITHER],
    ['UNSUBACK', packet(0xb0, ID, none), EITHER],
    ['PINGRESP', packet(0xd0), EITHER],
    ['a length of five bytes', bytes(0x30, 0x80, 0x80, 0x80, 0x80, 0x01), MALFORMED],
    ['PINGREQ with flags', packet(0xc1), MALFORMED],
    ['PINGREQ with a body', packet(0xc0, 0), MALFORMED],
    ['[MQTT-3.14.1-1] DISCONNECT with flags', packet(0xe2), MALFORMED],
    ['[MQTT-3.3.1-4] PUBLISH at QoS 3', packet(0x36, 'guarded', ID, none), MALFORMED],
    ['[MQTT-3.3.1-2] PUBLISH at QoS 0 with DUP', packet(0x38, 'guarded', none), EITHER],
    ['an empty PUBLISH', packet(0x30), MALFORMED],
    ['a topic longer than the packet', packet(0x30, u16(50), 0x61), MALFORMED],
    ['PUBLISH at QoS 1 without an id', packet(0x32, 'guarded'), MALFORMED],
    ['PUBLISH at QoS 1 with id 0', packet(0x32, 'guarded', u16(0), none), EITHER],
    ['PUBLISH at QoS 2 with id 0', packet(0x34, 'guarded', u16(0), none), EITHER],
    ['[MQTT-4.7.3-1] an empty topic', packet(0x30, '', none), PROTOCOL_ERROR],
    ['[MQTT-3.3.2-2] + in a topic', packet(0x30, 'a/+', none), BAD_TOPIC],
    ['[MQTT-3.3.2-2] # in a topic', packet(0x30, 'a#', none), BAD_TOPIC],
    ['a topic of 201 levels', packet(0x30, TOO_DEEP, none), [0x90]],
    ...acknowledgements.flatMap(([name, type]): Case[] => [
      [`${name} with wrong flags`, packet(type ^ 0x02, ID), MALFORMED],
      [`${name} with half an id`, packet(type, 1), MALFORMED],
      [`${name} with id 0`, packet(type, u16(0)), EITHER],
      [`${name} with bytes after its end`, packet(type, ID, 0, 0, 0), MALFORMED],
    ]),
    ['[MQTT-3.8.1-1] SUBSCRIBE with wrong flags', packet(0x80, ID, none, 'a', 0), MALFORMED],
    ['[MQTT-3.8.3-3, -2] SUBSCRIBE without a filter', packet(0x82, ID, none), PROTOCOL_ERROR],
    ['SUBSCRIBE with id 0', packet(0x82, u16(0), none, 'a', 0), EITHER],
    ['SUBSCRIBE without its options', packet(0x82, ID, none, 'a'), MALFORMED],
    ['SUBSCRIBE at QoS 3', packet(0x82, ID, none, 'a', 3), EITHER],
    ['[MQTT-3.8.3-4, -5] SUBSCRIBE with reserved option bits', packet(0x82, ID, none, 'a', 0x40), MALFORMED],
    ['[MQTT-3.10.1-1] UNSUBSCRIBE with wrong flags', packet(0xa0, ID, none, 'a'), MALFORMED],
    ['[MQTT-3.10.3-2] UNSUBSCRIBE without a filter', packet(0xa2, ID, none), PROTOCOL_ERROR],
    ['UNSUBSCRIBE with id 0', packet(0xa2, u16(0), none, 'a'), EITHER],
    ...withBadStrings('[MQTT-3.3.2-1] a topic', (text) => packet(0x30, text, none)),
    ...withBadStrings('[MQTT-3.8.3-1] a filter', (text) => packet(0x82, ID, none, text, 0)),
    ...withBadStrings('[MQTT-3.10.3-1] an UNSUBSCRIBE filter', (text) => packet(0xa2, ID, none, text)),
  ];
}

export const V311_LATER_PACKET_CASES: Case[] = [
  ['AUTH', packet(0xf0), []],
  ['DISCONNECT with a reason code', packet(0xe0, 0), []],
  ['PUBACK with a reason code', packet(0x40, ID, 0), []],
  ['[MQTT-3.8.3-4] SUBSCRIBE with No Local', packet(0x82, ID, 'a', 0x04), []],
  ['SUBSCRIBE with DUP', packet(0x8a, ID, 'a', 0), []],
];

const publishWith = (list: Buffer) => packet(0x30, 'guarded', list);
const subscribeWith = (list: Buffer) => packet(0x82, ID, list, 'a', 0);
const disconnectWith = (list: Buffer) => packet(0xe0, 0, list);

export const V5_LATER_PACKET_CASES: Case[] = [
  ['[MQTT-1.5.5-1] a padded length', bytes(0xc0, 0x80, 0x00), MALFORMED],
  ['[MQTT-1.5.5-1] a padded property length', publishWith(bytes(0x80, 0x00)), MALFORMED],
  ['[MQTT-2.2.2-1] PUBLISH without a property length', packet(0x30, 'guarded'), MALFORMED],
  ['properties longer than the packet', publishWith(bytes(9, 0x01, 0)), MALFORMED],
  ['a property that runs into the payload', packet(0x30, 'guarded', 2, 0x02, u32(1)), MALFORMED],
  ['an unknown property', publishWith(properties(0x7f, 0)), MALFORMED],
  ['half a User Property', publishWith(properties(0x26, 'key')), MALFORMED],
  ['a Session Expiry Interval in PUBLISH', publishWith(properties(0x11, u32(1))), MALFORMED],
  ['a Will Delay Interval in PUBLISH', publishWith(properties(0x18, u32(1))), MALFORMED],
  ['a Payload Format Indicator of 2', publishWith(properties(0x01, 2)), EITHER],
  ['[MQTT-3.3.4-6] a Subscription Identifier in PUBLISH', publishWith(properties(0x0b, 1)), EITHER],
  ['[MQTT-3.3.2-14] a wildcard in the Response Topic', publishWith(properties(0x08, 'a/#')), EITHER],
  ['[MQTT-4.7.3-1] an empty Response Topic', publishWith(properties(0x08, '')), EITHER],
  ['[MQTT-3.3.2-8] a Topic Alias of 0', publishWith(properties(0x23, u16(0))), [0x94]],
  ['[MQTT-3.3.2-9] a Topic Alias above the maximum', publishWith(properties(0x23, u16(11))), [0x94]],
  ['a Topic Alias that was never set', packet(0x30, '', properties(0x23, ID)), PROTOCOL_ERROR],
  ['[MQTT-3.4.2-1] PUBACK with an unlisted reason', packet(0x40, ID, 0x01), EITHER],
  ['[MQTT-3.5.2-1] PUBREC with an unlisted reason', packet(0x50, ID, 0x92), EITHER],
  ['[MQTT-3.6.2-1] PUBREL with an unlisted reason', packet(0x62, ID, 0x80), EITHER],
  ['[MQTT-3.7.2-1] PUBCOMP with an unlisted reason', packet(0x70, ID, 0x10), EITHER],
  ['a Content Type in PUBACK', packet(0x40, ID, 0, properties(0x03, 'a')), MALFORMED],
  ['a Subscription Identifier of 0', subscribeWith(properties(0x0b, 0)), PROTOCOL_ERROR],
  ['a Reason String in SUBSCRIBE', subscribeWith(properties(0x1f, 'a')), MALFORMED],
  ['a Retain Handling of 3', packet(0x82, ID, 0, 'a', 0x30), PROTOCOL_ERROR],
  [
    '[MQTT-3.8.3-4] No Local on a shared subscription',
    packet(0x82, ID, 0, '$share/g/a', 0x04),
    PROTOCOL_ERROR,
  ],
  ['a Subscription Identifier in UNSUBSCRIBE', packet(0xa2, ID, properties(0x0b, 1), 'a'), MALFORMED],
  ['[MQTT-3.14.2-1] DISCONNECT with an unlisted reason', packet(0xe0, 0x01), EITHER],
  ['a Topic Alias in DISCONNECT', disconnectWith(properties(0x23, ID)), MALFORMED],
  ['[MQTT-3.15.1-1] AUTH with flags', packet(0xf1), MALFORMED],
  [
    '[MQTT-4.12.0-7] AUTH without a method in CONNECT',
    packet(0xf0, 0x19, properties(0x15, 'a')),
    PROTOCOL_ERROR,
  ],
  ...withRepeats('PUBLISH', { ...MESSAGE_PROPERTIES, 'Topic Alias': [0x23, ID] }, publishWith),
  ...withRepeats('SUBSCRIBE', { 'Subscription Identifier': [0x0b, 1] }, subscribeWith),
  ...withRepeats('PUBACK', { 'Reason String': [0x1f, 'a'] }, (list) => packet(0x40, ID, 0, list)),
  ...withRepeats('DISCONNECT', { 'Session Expiry Interval': [0x11, u32(0)] }, disconnectWith),
  ...withBadStrings('[MQTT-3.3.2-19] a Content Type', (text) => publishWith(properties(0x03, text))),
  ...withBadStrings('[MQTT-3.3.2-13] a Response Topic', (text) => publishWith(properties(0x08, text))),
  ...withBadStrings('[MQTT-1.5.7-1] a User Property name', (text) =>
    publishWith(properties(0x26, text, 'v')),
  ),
  ...withBadStrings('[MQTT-1.5.7-1] a User Property value', (text) =>
    subscribeWith(properties(0x26, 'k', text)),
  ),
];

export const BAD_FILTERS = [
  '',
  'a#',
  '#/a',
  'a/#/',
  'a+',
  '+a/b',
  '++',
  '$share/g',
  '$share//a',
  '$share/g/',
  '$share/+/a',
  '$share/g#/a',
  '$share/g/a#',
];

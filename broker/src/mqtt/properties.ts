import { Bytes } from './bytes.js';
import { PacketType } from './packet.js';
import { Reader } from './reader.js';
import { malformed, violation } from './reason.js';
import { hasWildcard } from './topic.js';
import { Writer } from './writer.js';

/** Will properties are a place of their own beside the packet types. */
export const WILL_PLACE = 0;

interface KindValues {
  flag: number;
  uint16: number;
  positive16: number;
  uint32: number;
  positive32: number;
  text: string;
  topic: string;
  binary: Buffer;
  identifiers: readonly number[];
  pairs: readonly (readonly [string, string])[];
}

const { connect, connack, publish, subscribe, unsubscribe, disconnect, auth } = PacketType;
const { puback, pubrec, pubrel, pubcomp, suback, unsuback } = PacketType;
const MESSAGE = [publish, WILL_PLACE];
const LOGIN = [connect, connack, auth];
const ANSWERS = [connack, puback, pubrec, pubrel, pubcomp, suback, unsuback, disconnect, auth];

/** MQTT 5 section 2.2.2.2. */
export const PROPERTIES = {
  payloadFormatIndicator: { id: 0x01, kind: 'flag', places: MESSAGE },
  messageExpiryInterval: { id: 0x02, kind: 'uint32', places: MESSAGE },
  contentType: { id: 0x03, kind: 'text', places: MESSAGE },
  responseTopic: { id: 0x08, kind: 'topic', places: MESSAGE },
  correlationData: { id: 0x09, kind: 'binary', places: MESSAGE },
  subscriptionIdentifiers: { id: 0x0b, kind: 'identifiers', places: [publish, subscribe] },
  sessionExpiryInterval: { id: 0x11, kind: 'uint32', places: [connect, connack, disconnect] },
  assignedClientIdentifier: { id: 0x12, kind: 'text', places: [connack] },
  serverKeepAlive: { id: 0x13, kind: 'uint16', places: [connack] },
  authenticationMethod: { id: 0x15, kind: 'text', places: LOGIN },
  authenticationData: { id: 0x16, kind: 'binary', places: LOGIN },
  requestProblemInformation: { id: 0x17, kind: 'flag', places: [connect] },
  willDelayInterval: { id: 0x18, kind: 'uint32', places: [WILL_PLACE] },
  requestResponseInformation: { id: 0x19, kind: 'flag', places: [connect] },
  responseInformation: { id: 0x1a, kind: 'text', places: [connack] },
  serverReference: { id: 0x1c, kind: 'text', places: [connack, disconnect] },
  reasonString: { id: 0x1f, kind: 'text', places: ANSWERS },
  topicAliasMaximum: { id: 0x22, kind: 'uint16', places: [connect, connack] },
  receiveMaximum: { id: 0x21, kind: 'positive16', places: [connect, connack] },
  topicAlias: { id: 0x23, kind: 'uint16', places: [publish] },
  maximumQoS: { id: 0x24, kind: 'flag', places: [connack] },
  retainAvailable: { id: 0x25, kind: 'flag', places: [connack] },
  userProperties: {
    id: 0x26,
    kind: 'pairs',
    places: [...MESSAGE, ...ANSWERS, connect, subscribe, unsubscribe],
  },
  maximumPacketSize: { id: 0x27, kind: 'positive32', places: [connect, connack] },
  wildcardSubscriptionAvailable: { id: 0x28, kind: 'flag', places: [connack] },
  subscriptionIdentifiersAvailable: { id: 0x29, kind: 'flag', places: [connack] },
  sharedSubscriptionAvailable: { id: 0x2a, kind: 'flag', places: [connack] },
} as const satisfies Record<string, { id: number; kind: keyof KindValues; places: number[] }>;

type Name = keyof typeof PROPERTIES;

export type Properties = { readonly [N in Name]?: KindValues[(typeof PROPERTIES)[N]['kind']] | undefined };

interface Spec {
  readonly name: Name;
  readonly id: number;
  readonly kind: keyof KindValues;
  readonly placeMask: number;
  readonly seenBit: number;
}

const SPECS: readonly Spec[] = Object.entries(PROPERTIES).map(([name, { id, kind, places }], index) => ({
  name: name as Name,
  id,
  kind,
  placeMask: (places as readonly number[]).reduce((mask, place) => mask | (1 << place), 0),
  seenBit: 1 << index,
}));
const SPECS_BY_ID = Array.from({ length: 256 }, (_, id) => SPECS.find((spec) => spec.id === id));

export const NO_PROPERTIES: Properties = Object.freeze({});

/** Steps over one value, and tells whether it is in range. */
function skipValue(reader: Reader, kind: keyof KindValues): boolean {
  switch (kind) {
    case 'pairs':
      reader.skipText();
      return reader.skipText() > 0;
    case 'text':
      return reader.skipText() > 0;
    case 'topic': {
      const start = reader.skipText();
      return start < reader.offset && !hasWildcard(reader.bytes, start, reader.offset);
    }
    case 'binary':
      return reader.skip(reader.uint16()) > 0;
    case 'flag':
      return reader.uint8() <= 1;
    case 'uint16':
    case 'positive16':
      return reader.uint16() > 0 || kind === 'uint16';
    case 'uint32':
    case 'positive32':
      return reader.uint32() > 0 || kind === 'uint32';
    case 'identifiers':
      return reader.varint() > 0;
  }
}

/** Checks the property under the reader and steps over it. `seen` is the `seenBit`s of those before. */
export function skipProperty(reader: Reader, place: number, seen: number): Spec {
  const id = reader.uint8();
  const spec = SPECS_BY_ID[id];
  if (spec === undefined || (spec.placeMask & (1 << place)) === 0) {
    throw malformed(`property 0x${id.toString(16)} does not belong in this packet`);
  }
  if (!skipValue(reader, spec.kind)) throw violation(`property ${spec.name} has a forbidden value`);
  const repeats = spec.kind === 'pairs' || (spec.kind === 'identifiers' && place === publish);
  if ((seen & spec.seenBit) !== 0 && !repeats) throw violation(`property ${spec.name} is given twice`);
  return spec;
}

function readValue(reader: Reader, kind: keyof KindValues): unknown {
  switch (kind) {
    case 'pairs':
      return [reader.text(), reader.text()];
    case 'text':
    case 'topic':
      return reader.text();
    case 'binary':
      return reader.binary();
    case 'flag':
      return reader.uint8();
    case 'uint16':
    case 'positive16':
      return reader.uint16();
    case 'uint32':
    case 'positive32':
      return reader.uint32();
    case 'identifiers':
      return reader.varint();
  }
}

/** Decodes all that is left in the reader as properties. */
export function decodeProperties(reader: Reader, place: number): Properties {
  const properties: Partial<Record<Name, unknown>> = {};
  for (let seen = 0; !reader.atEnd; ) {
    const valueAt = reader.offset + 1;
    const { name, kind, seenBit } = skipProperty(reader, place, seen);
    seen |= seenBit;
    reader.offset = valueAt;
    const value = readValue(reader, kind);
    if (kind === 'pairs' || kind === 'identifiers') {
      properties[name] ??= [];
      (properties[name] as unknown[]).push(value);
    } else {
      properties[name] = value;
    }
  }
  return properties as Properties;
}

/** Reads a property length and the properties after it. */
export function readProperties(reader: Reader, place: number): Properties {
  const length = reader.varint();
  if (length === 0) return NO_PROPERTIES;
  return decodeProperties(new Reader(reader.bytes, reader.skip(length), reader.offset), place);
}

function writeProperty(writer: Writer, { id, kind }: Spec, value: unknown): void {
  if (kind === 'pairs') {
    for (const [name, text] of value as KindValues['pairs']) writer.uint8(id).text(name).text(text);
  } else if (kind === 'identifiers') {
    for (const identifier of value as KindValues['identifiers']) writer.uint8(id).varint(identifier);
  } else if (typeof value === 'string') {
    writer.uint8(id).text(value);
  } else if (typeof value !== 'number') {
    writer.uint8(id).binary(value as Buffer);
  } else if (kind === 'flag') {
    writer.uint8(id).uint8(value);
  } else if (kind === 'uint16' || kind === 'positive16') {
    writer.uint8(id).uint16(value);
  } else {
    writer.uint8(id).uint32(value);
  }
}

/** The properties' bytes, without their length. */
export function encodeProperties(properties: Properties): Buffer {
  const writer = new Writer();
  for (const spec of SPECS) {
    if (properties[spec.name] !== undefined) writeProperty(writer, spec, properties[spec.name]);
  }
  return writer.finish();
}

/** A user property of this name as encoded, up to the length of its value. */
export function userPropertyHead(name: string): Bytes {
  return new Bytes(encodeProperties({ userProperties: [[name, '']] }).subarray(0, -2));
}

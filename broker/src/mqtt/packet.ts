import type { Properties } from './properties.js';

export const PacketType = {
  connect: 1,
  connack: 2,
  publish: 3,
  puback: 4,
  pubrec: 5,
  pubrel: 6,
  pubcomp: 7,
  subscribe: 8,
  suback: 9,
  unsubscribe: 10,
  unsuback: 11,
  pingreq: 12,
  pingresp: 13,
  disconnect: 14,
  auth: 15,
} as const;

type Type<Name extends keyof typeof PacketType> = (typeof PacketType)[Name];

/** The protocol level: 3 is MQTT 3.1, 4 is MQTT 3.1.1. */
export type Version = 3 | 4 | 5;

export const MAX_REMAINING_LENGTH = 268_435_455;
export const MAX_PACKET_ID = 65_535;

/** The first byte of any packet but PUBLISH, whose flags are fixed [MQTT-2.1.3-1]. */
export function firstByteOf(type: number): number {
  const flagged =
    type === PacketType.pubrel || type === PacketType.subscribe || type === PacketType.unsubscribe;
  return (type << 4) | (flagged ? 2 : 0);
}

export interface WillFields {
  readonly topic: string;
  readonly payload: Buffer;
  readonly qos: number;
  readonly retain: boolean;
  readonly properties: Properties;
}

export interface Connect {
  readonly type: Type<'connect'>;
  readonly version: Version;
  /** The top bit of the protocol level, by which a bridge asks MQTT 3 for no echoes and true retain flags. */
  readonly bridge: boolean;
  readonly cleanStart: boolean;
  readonly keepAliveSeconds: number;
  readonly clientId: string;
  readonly will: WillFields | undefined;
  readonly username: string | undefined;
  readonly password: Buffer | undefined;
  readonly properties: Properties;
}

export interface Connack {
  readonly type: Type<'connack'>;
  readonly sessionPresent: boolean;
  /** A reason code in MQTT 5, a return code in MQTT 3. */
  readonly code: number;
  readonly properties: Properties;
}

export type AckType = Type<'puback' | 'pubrec' | 'pubrel' | 'pubcomp'>;

export interface Ack {
  readonly type: AckType;
  readonly packetId: number;
  readonly reason: number;
}

export interface SubscriptionOptions {
  readonly qos: number;
  readonly noLocal: boolean;
  readonly retainAsPublished: boolean;
  /** Retained messages are sent: 0 always, 1 for a new subscription, 2 never. */
  readonly retainHandling: number;
}

export interface SubscriptionRequest extends SubscriptionOptions {
  readonly filter: string;
}

export interface Subscribe {
  readonly type: Type<'subscribe'>;
  readonly packetId: number;
  readonly requests: readonly SubscriptionRequest[];
  readonly properties: Properties;
}

export interface Unsubscribe {
  readonly type: Type<'unsubscribe'>;
  readonly packetId: number;
  readonly filters: readonly string[];
}

export interface FilterAck {
  readonly type: Type<'suback' | 'unsuback'>;
  readonly packetId: number;
  readonly reasons: readonly number[];
}

export interface Ping {
  readonly type: Type<'pingreq' | 'pingresp'>;
}

export interface Notice {
  readonly type: Type<'disconnect' | 'auth'>;
  readonly reason: number;
  readonly properties: Properties;
}

/** Every packet but PUBLISH, which is read in place by `PublishFrame`. */
export type ControlPacket = Connect | Connack | Ack | Subscribe | Unsubscribe | FilterAck | Ping | Notice;

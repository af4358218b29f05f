import type { IPublishPacket, QoS } from 'mqtt-packet';

/**
 * Who sends what to whom. Clients are dealt into as many groups as the smaller side has members,
 * and each subscriber gets every message of the publishers in its group.
 */
export interface Shape {
  publishers: number;
  subscribers: number;
  qos: QoS;
  /** Messages that one publisher may have undelivered or unacknowledged. */
  window: number;
  /** At least `stampBytes`. */
  payloadBytes: number;
  /** At most 10 to the power of `topicDigits`. */
  topicsPerPublisher?: number;
  /** Messages a second from all publishers together. Without it, they send as fast as the window allows. */
  pacePerSecond?: number;
  persistentSubscribers?: boolean;
  /** Publishers take QoS 0 up to `qos` in turn. */
  mixedQos?: boolean;
  /** The subscribers of a group share its messages instead. */
  shared?: boolean;
  retain?: boolean;
  /** MQTT 5 properties of every message. With `topicAlias`, messages carry no topic. */
  properties?: IPublishPacket['properties'];
  /** Every client logs in with this. */
  password?: string;
}

/** A payload starts with its publisher and its sequence number, 32 bits each. */
export const stampBytes = 8;
/** A topic ends with its number among those of its publisher. */
export const topicDigits = 5;

export function groupCount(shape: Shape): number {
  return Math.min(shape.publishers, shape.subscribers);
}

export function groupOf(shape: Shape, client: number): number {
  return client % groupCount(shape);
}

export function qosOf(shape: Shape, publisher: number): QoS {
  return shape.mixedQos ? ((publisher % (shape.qos + 1)) as QoS) : shape.qos;
}

function groupPrefix(group: number): string {
  return `bench/g${String(group).padStart(4, '0')}`;
}

export function groupFilter(group: number): string {
  return `${groupPrefix(group)}/#`;
}

/** 40 bytes long. */
export function firstTopic(group: number, publisher: number): string {
  const name = `p${String(publisher).padStart(4, '0')}`;
  return `${groupPrefix(group)}/${name}/sensors-readings/${'0'.repeat(topicDigits)}`;
}

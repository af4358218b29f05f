import { type AckType, MAX_PACKET_ID, PacketType } from '../../mqtt/packet.js';
import { Stage } from '../journal.js';
import { type Delivery, DeliveryList } from './delivery.js';
import { PacketIdMap } from './packet-id-map.js';

/** A message that will never be sent again leaves only the acknowledgement that it awaits. */
export type InFlight = Delivery | AckType;

export function firstAckFor(qos: number): AckType {
  return qos === 1 ? PacketType.puback : PacketType.pubrec;
}

export function awaitedAck(entry: InFlight): AckType {
  if (typeof entry === 'number') return entry;
  return entry.stage === Stage.released ? PacketType.pubcomp : firstAckFor(entry.qos);
}

/** The messages that have left a session's queue and are not yet acknowledged. */
export class InFlightWindow {
  /** Those that wait for a commit or a check, or to be sent again after a reconnect, in order. */
  unsent = new DeliveryList();
  /** How many were sent on the present connection. */
  onWire = 0;
  lastPacketId = 0;
  private entries: PacketIdMap<InFlight> | undefined;

  get size(): number {
    return this.entries?.size ?? 0;
  }

  get(packetId: number): InFlight | undefined {
    return this.entries?.get(packetId);
  }

  set(packetId: number, entry: InFlight): void {
    this.entries ??= new PacketIdMap();
    this.entries.set(packetId, entry);
  }

  delete(packetId: number): void {
    this.entries?.delete(packetId);
  }

  nextPacketId(): number {
    this.lastPacketId = this.lastPacketId === MAX_PACKET_ID ? 1 : this.lastPacketId + 1;
    return this.lastPacketId;
  }

  freePacketId(): number {
    let packetId = this.nextPacketId();
    while (this.get(packetId) !== undefined) packetId = this.nextPacketId();
    return packetId;
  }

  values(): InFlight[] {
    return this.entries?.entries().map(([, entry]) => entry) ?? [];
  }

  /** Everything that can be sent again, or has yet to be sent, in order. */
  deliveries(): Delivery[] {
    const sent = this.values().filter(
      (entry): entry is Delivery => typeof entry !== 'number' && entry.isOnWire,
    );
    sent.sort((first, second) => first.position - second.position);
    return [...sent, ...this.unsent].filter((delivery) => !delivery.isRetired);
  }

  /** Lines everything up to be sent again on the next connection [MQTT-4.4.0-1]. */
  rewind(): void {
    const deliveries = this.deliveries();
    this.unsent = new DeliveryList();
    this.onWire = 0;
    for (const delivery of deliveries) {
      delivery.isOnWire = false;
      delivery.allowedAt = 0;
      delivery.next = undefined;
      this.unsent.push(delivery);
    }
  }
}

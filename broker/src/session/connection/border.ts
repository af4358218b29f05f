import { createHash } from 'node:crypto';
import { Bytes, copyBytes } from '../../mqtt/bytes.js';
import { type Properties, userPropertyHead } from '../../mqtt/properties.js';
import { INLINE_PAYLOAD_BYTES } from '../../mqtt/publish-encoder.js';
import { NONE } from '../../mqtt/publish-frame.js';
import type { Principal } from '../access.js';
import type { Losses } from '../losses.js';
import { Publication } from '../message.js';
import type { Gate, MessageWriter } from './link.js';

// Two of our brokers introduce themselves in CONNECT and CONNACK. Only between those does a message carry
// its trail: the brokers it passed before the sender, as its first property. One hop adds no bytes.
// A traced message also carries the span that sends it, as its next property.

const ID_PROPERTY = 'mercurio-broker';
const ID = /^[\w-]{12}$/;
const TRAIL = /^[\w-]{12}( [\w-]{12})*$/;
const MAX_HOPS = 32;
const MAX_KNOWN_TRAILS = 256;

const TRAIL_HEAD = userPropertyHead('mercurio-via');
const TRACE_HEAD = userPropertyHead('mercurio-trace');

const assembly = Bytes.allocate(INLINE_PAYLOAD_BYTES);
const marked = new Publication();

/** Each vhost is a stop of its own, so that a bridge can join two on one broker. */
export function stopId(brokerId: string, vhost: string): string {
  return createHash('sha256').update(`${brokerId}\0${vhost}`).digest('base64url').slice(0, 12);
}

export function introduction(ownId: string): Properties {
  return { userProperties: [[ID_PROPERTY, ownId]] };
}

export function introducedId({ userProperties }: Properties): string | undefined {
  return userProperties?.find(([name, value]) => name === ID_PROPERTY && ID.test(value))?.[1];
}

/** Takes a message's first property out if it is this one, so that no client sees it. */
function takeFirst(head: Bytes, publication: Publication): string | undefined {
  const { source, propertiesStart, payloadStart } = publication;
  const headBytes = head.buffer.length;
  const valueStart = propertiesStart + headBytes + 2;
  if (valueStart > payloadStart) return undefined;
  for (let index = 0; index < headBytes; index++) {
    if (source.view.getUint8(propertiesStart + index) !== head.view.getUint8(index)) return undefined;
  }
  publication.propertiesStart = valueStart + source.view.getUint16(valueStart - 2);
  publication.wireForm = NONE;
  return source.buffer.toString('latin1', valueStart, publication.propertiesStart);
}

export interface BorderTerms {
  readonly principal: Principal;
  readonly ownId: string;
  /** Undefined for a broker that did not introduce itself. */
  readonly peerId: string | undefined;
}

/** Either end of a bridge: notes where each message has been, and stops one that has come round again. */
export class Border implements Gate {
  private readonly terms: BorderTerms;
  private readonly encoder: MessageWriter;
  private readonly losses: Losses;
  /** The publisher of what began at the peer. */
  private readonly neighbour: Principal;
  /** By the trail received; `false` for a loop. */
  private readonly publishers = new Map<string, Principal | false>();

  constructor(terms: BorderTerms, encoder: MessageWriter, losses: Losses) {
    this.terms = terms;
    this.encoder = encoder;
    this.losses = losses;
    this.neighbour = { ...terms.principal, via: terms.peerId ?? '' };
  }

  admit(publication: Publication): boolean {
    const { principal, ownId, peerId } = this.terms;
    const trail = peerId === undefined ? undefined : takeFirst(TRAIL_HEAD, publication);
    if (peerId !== undefined) publication.hopTraceparent = takeFirst(TRACE_HEAD, publication);
    const publisher = trail === undefined ? this.neighbour : this.publisherFor(trail);
    if (publisher !== false) publication.publisher = publisher;
    // A new subscription gets our own retained messages back, which is no sign of a loop.
    else if (!publication.retain || trail !== ownId) this.losses.dropped('bridge_loop', principal);
    return publisher !== false;
  }

  write(
    publication: Publication,
    firstByte: number,
    packetId: number,
    identifiers: readonly number[] | undefined,
  ): boolean {
    const { encoder } = this;
    if (this.terms.peerId === undefined) return encoder.write(publication, firstByte, packetId, identifiers);
    const { publisher, hopTraceparent = '' } = publication;
    const via = publisher?.via ?? '';
    if (encoder.write(withOwn(publication, via, hopTraceparent), firstByte, packetId, identifiers))
      return true;
    // Being traced must not make a message too large.
    return (
      hopTraceparent !== '' && encoder.write(withOwn(publication, via, ''), firstByte, packetId, identifiers)
    );
  }

  private publisherFor(trail: string): Principal | false {
    const { principal, ownId, peerId } = this.terms;
    let publisher = this.publishers.get(trail);
    if (publisher !== undefined) return publisher;
    const stops = trail.split(' ', MAX_HOPS);
    if (stops.length >= MAX_HOPS || !TRAIL.test(trail)) return false;
    publisher = !stops.includes(ownId) && { ...principal, via: `${trail} ${peerId}` };
    if (this.publishers.size >= MAX_KNOWN_TRAILS) this.publishers.clear();
    this.publishers.set(trail, publisher);
    return publisher;
  }
}

/** Puts our own properties before those of the message. An empty value is left out. */
function withOwn(publication: Publication, via: string, traceparent: string): Publication {
  const ownBytes = sizeOf(TRAIL_HEAD, via) + sizeOf(TRACE_HEAD, traceparent);
  if (ownBytes === 0) return publication;
  const size = ownBytes + publication.propertiesLength + publication.payloadLength;
  const bytes = size <= INLINE_PAYLOAD_BYTES ? assembly : Bytes.allocate(size);
  put(TRAIL_HEAD, via, bytes, 0);
  put(TRACE_HEAD, traceparent, bytes, sizeOf(TRAIL_HEAD, via));
  const payloadStart = publication.copyProperties(bytes, ownBytes);
  copyBytes(publication.source, publication.payloadStart, publication.end, bytes, payloadStart);
  marked.setTopic(publication.topicSource, publication.topicStart, publication.topicEnd);
  marked.setContent(bytes, 0, payloadStart, size);
  return marked;
}

function sizeOf(head: Bytes, value: string): number {
  return value === '' ? 0 : head.buffer.length + 2 + value.length;
}

function put(head: Bytes, value: string, bytes: Bytes, at: number): void {
  if (value === '') return;
  const lengthAt = copyBytes(head, 0, head.buffer.length, bytes, at);
  bytes.view.setUint16(lengthAt, bytes.buffer.write(value, lengthAt + 2, 'latin1'));
}

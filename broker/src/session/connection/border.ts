import { createHash } from 'node:crypto';
import { Bytes, copyBytes } from '../../mqtt/bytes.js';
import { encodeProperties, type Properties } from '../../mqtt/properties.js';
import { INLINE_PAYLOAD_BYTES } from '../../mqtt/publish-encoder.js';
import { NONE } from '../../mqtt/publish-frame.js';
import type { Principal } from '../access.js';
import type { Losses } from '../losses.js';
import { Publication } from '../message.js';
import type { Gate, MessageWriter } from './link.js';

// Two of our brokers introduce themselves in CONNECT and CONNACK. Only between those does a message carry
// its trail: the brokers it passed before the sender, as its first property. One hop adds no bytes.

const ID_PROPERTY = 'mercurio-broker';
const TRAIL_PROPERTY = 'mercurio-via';
const ID = /^[\w-]{12}$/;
const TRAIL = /^[\w-]{12}( [\w-]{12})*$/;
const MAX_HOPS = 32;
const MAX_KNOWN_TRAILS = 256;

/** The property up to the length of its value. */
const TRAIL_HEAD = new Bytes(encodeProperties({ userProperties: [[TRAIL_PROPERTY, '']] }).subarray(0, -2));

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

/** Takes the trail out of a message, so that no client sees it. */
function takeTrail(publication: Publication): string | undefined {
  const { source, propertiesStart, payloadStart } = publication;
  const headBytes = TRAIL_HEAD.buffer.length;
  const valueStart = propertiesStart + headBytes + 2;
  if (valueStart > payloadStart) return undefined;
  for (let index = 0; index < headBytes; index++) {
    if (source.view.getUint8(propertiesStart + index) !== TRAIL_HEAD.view.getUint8(index)) return undefined;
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
    const trail = peerId === undefined ? undefined : takeTrail(publication);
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
    const via = this.terms.peerId === undefined ? undefined : publication.publisher?.via;
    return this.encoder.write(
      via ? withTrail(publication, via) : publication,
      firstByte,
      packetId,
      identifiers,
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

function withTrail(publication: Publication, via: string): Publication {
  const headBytes = TRAIL_HEAD.buffer.length;
  const trailEnd = headBytes + 2 + via.length;
  const size = trailEnd + publication.propertiesLength + publication.payloadLength;
  const bytes = size <= INLINE_PAYLOAD_BYTES ? assembly : Bytes.allocate(size);
  copyBytes(TRAIL_HEAD, 0, headBytes, bytes, 0);
  bytes.view.setUint16(headBytes, bytes.buffer.write(via, headBytes + 2, 'latin1'));
  const payloadStart = publication.copyProperties(bytes, trailEnd);
  copyBytes(publication.source, publication.payloadStart, publication.end, bytes, payloadStart);
  marked.setTopic(publication.topicSource, publication.topicStart, publication.topicEnd);
  marked.setContent(bytes, 0, payloadStart, size);
  return marked;
}

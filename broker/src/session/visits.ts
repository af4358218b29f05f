import Denque from 'denque';
import type { Version } from '../mqtt/packet.js';

const MAX_DEPARTURES = 10_000;
const MAX_TEXT_LENGTH = 256;

/** One connection of a session, for administrators. */
export interface Visit {
  readonly address: string | undefined;
  readonly version: Version;
  readonly keepAliveSeconds: number;
  readonly cleanStart: boolean;
  readonly connectedAtMs: number;
  readonly messagesIn: number;
  readonly messagesOut: number;
  readonly bytesIn: number;
  readonly bytesOut: number;
  /** When and why it ended, once it has. */
  readonly end: Pick<Departure, 'atMs' | 'cause'> | undefined;
}

/** The end of a connection that got as far as CONNECT. */
export interface Departure {
  readonly atMs: number;
  readonly cause: string;
  readonly clientId: string;
  readonly username: string | undefined;
  /** Undefined for a refused client, whose id and user name are only what it claimed. */
  readonly vhost: string | undefined;
  readonly mountPoint: string;
  readonly listener: string;
  readonly address: string | undefined;
}

/** A slice alone would keep the whole text alive. */
export function clipped(text: string): string {
  return text.length <= MAX_TEXT_LENGTH ? text : Buffer.from(text.slice(0, MAX_TEXT_LENGTH)).toString();
}

/** The latest departures, which outlast their sessions. */
export class Departures {
  private readonly latest = new Denque<Departure>([], { capacity: MAX_DEPARTURES });

  add(departure: Departure): void {
    const { clientId, username, cause } = departure;
    const texts = {
      clientId: clipped(clientId),
      username: username && clipped(username),
      cause: clipped(cause),
    };
    this.latest.push({ ...departure, ...texts });
  }

  oldestFirst(): Departure[] {
    return this.latest.toArray();
  }
}

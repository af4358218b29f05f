import type { Log } from '../log.js';
import type { Router } from '../router.js';
import type { Runtime } from '../runtime.js';
import type { Occupant } from '../session.js';
import type { Sessions } from '../sessions.js';
import type { ListenerSettings } from '../settings.js';
import type { Peer } from '../transport.js';
import type { Departures } from '../visits.js';
import type { Wills } from '../wills.js';
import type { Input, PartialPackets } from './input.js';
import type { Outbox } from './outbox.js';
import type { WriteBuffers } from './write-buffers.js';

/** The parts of the broker that connections act on. */
export interface Services {
  readonly runtime: Runtime;
  readonly sessions: Sessions;
  readonly wills: Wills;
  readonly router: Router;
  readonly buffers: WriteBuffers;
  readonly partials: PartialPackets;
  readonly log: Log;
  readonly channels: Set<Channel>;
  readonly departures: Departures;
  /** What bridged brokers know this one by. A stored one replaces it before any client connects. */
  brokerId: string;
}

/** A connection, as the code that speaks MQTT over it sees it. */
export interface Channel extends Occupant {
  readonly listener: ListenerSettings;
  readonly peer: Peer;
  readonly input: Input;
  readonly outbox: Outbox;
  readonly isClosed: boolean;
  /** Closes without a word to the client. */
  close(cause: string, sendWill: boolean): void;
}

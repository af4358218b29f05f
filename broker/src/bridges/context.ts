import type { Services } from '../session/connection/channel.js';
import type { Log } from '../session/log.js';
import type { Session } from '../session/session.js';
import type { Echoes } from './echoes.js';
import type { TopicMap } from './topic-map.js';

/** What a bridge has done since it was added. */
export class BridgeCounts {
  forwardedOut = 0;
  forwardedIn = 0;
  dropped = 0;
  connectFailures = 0;
}

/** The parts of a bridge that outlast its connections. */
export interface BridgeContext {
  readonly name: string;
  readonly services: Services;
  readonly log: Log;
  readonly session: Session;
  readonly outbound: TopicMap;
  readonly inbound: TopicMap;
  readonly echoes: Echoes;
  readonly counts: BridgeCounts;
}

import { PLUGIN_REALM, type Principal } from '../session/access.js';
import { TokenBucket } from '../session/connection/rate-limit.js';
import type { Message } from '../session/message.js';
import { readMessage } from './packed-message.js';

const PER_SECOND = 100;
const MAX_PENDING = 256;

/** Settles once the message has been routed or dropped. */
export type Deliver = (message: Message) => Promise<void>;

/** Takes what one plugin publishes, and keeps it while the broker is not serving. */
export class Outlet {
  private readonly clientId: string;
  private readonly bucket = new TokenBucket(PER_SECOND, PER_SECOND);
  private refilledAtMs = performance.now();
  private readonly kept: Message[] = [];
  private pending = 0;
  private deliver: Deliver | undefined;

  constructor(pluginName: string) {
    this.clientId = `mercurio-plugin-${pluginName}`;
  }

  /** Gives the reason for a refusal. */
  publish(vhost: string, packed: Uint8Array): string | undefined {
    const nowMs = performance.now();
    this.bucket.refill((nowMs - this.refilledAtMs) / 1000, false);
    this.refilledAtMs = nowMs;
    if (this.bucket.waitMs(1) > 0) return `cannot publish over ${PER_SECOND} messages a second`;
    if (this.pending >= MAX_PENDING) return `cannot publish while ${MAX_PENDING} messages are waiting`;
    this.bucket.take(1);
    this.pending++;
    const { clientId } = this;
    const publisher: Principal = {
      vhost,
      clientId,
      realm: PLUGIN_REALM,
      username: undefined,
      listener: '',
      mountPoint: '',
    };
    this.kept.push(readMessage(Buffer.from(packed), publisher));
    this.flush();
    return undefined;
  }

  connect(deliver: Deliver | undefined): void {
    this.deliver = deliver;
    this.flush();
  }

  private flush(): void {
    const { deliver } = this;
    if (deliver === undefined) return;
    for (const message of this.kept.splice(0)) void deliver(message).then(() => this.pending--);
  }
}

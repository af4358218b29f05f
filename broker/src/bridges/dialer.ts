import { type Destination, describeAddress } from '../dialing/socket.js';
import type { Connect } from '../mqtt/packet.js';
import { type Accepted, DialError, dial } from './dial.js';

/** Logs in with the bridge bit of MQTT 3.1.1 where the remote broker knows it, and else without. */
export class Dialer {
  private readonly timeoutMs: number;
  private readonly signal: AbortSignal;
  private readonly knowsBridgeBit = new Set<string>();

  constructor(timeoutMs: number, signal: AbortSignal) {
    this.timeoutMs = timeoutMs;
    this.signal = signal;
  }

  /** Rejects with a `DialError`. */
  async logIn(destination: Destination, connect: Connect): Promise<Accepted> {
    const address = describeAddress(destination);
    try {
      const accepted = await dial(destination, connect, this.timeoutMs, this.signal);
      if (connect.bridge) this.knowsBridgeBit.add(address);
      return accepted;
    } catch (error) {
      if (!connect.bridge || !(error as DialError).mayDislikeVersion) throw error;
    }
    const plain = await dial(destination, { ...connect, bridge: false }, this.timeoutMs, this.signal);
    if (!this.knowsBridgeBit.delete(address)) return plain;
    // A load balancer also hangs up, until its broker is back. Going on without the bit would lose retain flags.
    plain.socket.destroy();
    throw new DialError('the remote broker hung up on the bridge bit, which it took before', true);
  }
}

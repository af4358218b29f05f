/** A byte stream to one client, whatever carries it. */
export interface Transport {
  /**
   * Returns true when every byte has left the process, so the buffers may be reused. Otherwise they
   * stay lent until the transport calls `drained`, and only last words before `end` may follow.
   * It never calls back into the connection before it returns.
   */
  write(parts: readonly Buffer[]): boolean;
  /** It copies what it cannot send at once, so even after a false the buffers may be overwritten. */
  readonly copiesUnsent?: boolean;
  pause(): void;
  resume(): void;
  /** Closes once what was written has left, giving up after a short while. */
  end(): void;
}

/** What a transport tells its connection. None of these throws. */
export interface TransportEvents {
  /** The chunk now belongs to the connection, which may keep it. */
  received(chunk: Buffer): void;
  /** This many bytes have been read into the start of `readBuffer`. */
  receivedInPlace(length: number): void;
  drained(): void;
  /** The transport now keeps this many bytes that it cannot pass on yet. They count as half-received. */
  holding(bytes: number): void;
  /** The stream has ended or failed. Calls after the first are ignored. */
  closed(cause: string): void;
  /** Ends the connection from our side, telling an MQTT 5 client the reason. */
  disconnect(reason: number, cause: string): void;
  readonly loggedIn: boolean;
}

/** What the listener established about a client before MQTT began. */
export interface Peer {
  /** The client's true IP address; undefined on a Unix socket. */
  readonly address: string | undefined;
  readonly port: number | undefined;
  /** When the socket was accepted, by `performance.now()`: `connect_timeout` counts from here. */
  readonly acceptedAtMs: number;
  /** A user name proven by a certificate, which overrides CONNECT's credentials. */
  readonly provenUsername?: string | undefined;
  /** The `tls-exporter` value of a TLS 1.3 connection. */
  readonly channelBinding?: (() => Buffer) | undefined;
}

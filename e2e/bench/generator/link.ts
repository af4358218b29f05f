/** A byte stream to the broker. Neither side keeps the other's bytes past the call that hands them over. */
export interface Link {
  write(bytes: Buffer, start: number, end: number): void;
  close(): void;
}

export interface LinkEvents {
  onOpen(): void;
  onBytes(bytes: Buffer, length: number): void;
  onClose(error?: Error): void;
}

export const sharedReadBuffer = Buffer.allocUnsafeSlow(512 * 1024);

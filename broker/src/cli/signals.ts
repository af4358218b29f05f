export interface Signals {
  /** Also calls the handler at once if a SIGHUP came earlier. */
  onHangUp(handler: () => void): void;
  /** From this call on, SIGTERM and SIGINT settle the result instead of ending the process. */
  stopRequested(): Promise<NodeJS.Signals>;
}

export function catchSignals(): Signals {
  let missedHangUp = false;
  let handleHangUp = (): void => {
    missedHangUp = true;
  };
  process.on('SIGHUP', () => handleHangUp());
  return {
    onHangUp(handler: () => void): void {
      handleHangUp = handler;
      if (missedHangUp) handler();
    },
    // Repeats are ignored: under `npm start`, one Ctrl-C arrives twice.
    stopRequested: (): Promise<NodeJS.Signals> =>
      new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve)),
  };
}

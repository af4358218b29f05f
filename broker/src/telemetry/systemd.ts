import { datagramSender, type SendDatagram } from '../linux/datagram.js';
import type { Log } from '../session/log.js';
import { whenReady } from './when-ready.js';

/** Tells systemd a state, such as `READY=1`, in order. Does nothing unless systemd asked for it. */
export function systemdNotifier(log: Log): (state: string) => Promise<void> {
  const path = process.env.NOTIFY_SOCKET;
  let send: SendDatagram | undefined;
  let sent: Promise<void> = Promise.resolve();
  return (state: string): Promise<void> => {
    if (!path) return sent;
    sent = sent
      .then(() =>
        whenReady(() => {
          send ??= datagramSender('NOTIFY_SOCKET', path);
          send(Buffer.from(state));
        }),
      )
      .catch((error: Error) => log.warn({ cause: error.message }, 'cannot notify systemd'));
    return sent;
  };
}

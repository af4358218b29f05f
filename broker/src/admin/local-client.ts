import { randomUUID } from 'node:crypto';
import { Duplex } from 'node:stream';
import type { Connection } from '../ctl/connection.js';
import { greet } from '../ctl/login.js';
import { Wire } from '../ctl/wire.js';
import type { Broker } from '../session/broker.js';
import type { Transport } from '../session/transport.js';
import { ADMIN_LISTENER, AdminPeer } from './admin-client.js';

const TIMEOUT_SECONDS = 30;

function streamTo(broker: Broker, peer: AdminPeer): Duplex {
  // The broker must not be called back before its own call has returned.
  const later = (bytes: Buffer | null): void =>
    void setImmediate(() => stream.destroyed || stream.push(bytes));
  const transport: Transport = {
    write(parts): boolean {
      later(Buffer.concat(parts));
      return true;
    },
    pause(): void {},
    resume(): void {},
    end: (): void => later(null),
  };
  const events = broker.accept(transport, ADMIN_LISTENER, peer);
  const stream: Duplex = new Duplex({
    read(): void {},
    write(chunk: Buffer, _encoding, done): void {
      events.received(chunk);
      done();
    },
    destroy(error, done): void {
      events.closed('disconnected');
      done(error);
    },
  });
  return stream;
}

/** A client inside the process, so that a command's messages meet the limits and the store as any others do. */
export function connectLocally(broker: Broker, administrator: string, vhost: string): Promise<Connection> {
  const stream = streamTo(broker, new AdminPeer(administrator, vhost));
  const wire = new Wire({ name: 'the broker', stream }, TIMEOUT_SECONDS);
  return greet(wire, { keepAliveSeconds: 0, clientId: `mercurio-admin-${randomUUID()}` });
}

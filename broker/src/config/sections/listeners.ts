import { z } from 'zod';
import { bytes, count, host, port, seconds } from '../fields.js';

/** The options of `[server]` that concern connections and the main listener. */
export const mainListenerOptions = {
  host: host.default('127.0.0.1').describe('Address of the main listener.'),
  port: port.default(1883).describe('Port of the main listener.'),
  max_connections: count(1).default(10_000).describe('Connections open at once, over all listeners.'),
  max_packet_size: bytes(1).default(1_048_576).describe('Bytes in the largest packet a client may send.'),
  max_connect_packet_size: bytes(1).default(65_536).describe('The same for CONNECT and AUTH.'),
  connect_timeout: seconds(1).default(10).describe('Seconds a new connection has to log in.'),
  max_inflight: count(1, 65_535).default(64).describe('Unacknowledged messages sent to one client.'),
  max_keepalive: seconds(1, 65_535).optional().describe('Longest keep-alive of an MQTT 5 client.'),
};

export const listenersSection = z
  .array(
    z.strictObject({
      host: host.default('127.0.0.1').describe('Address to listen on.'),
      port: port.describe('Port to listen on.'),
    }),
  )
  .default([])
  .describe('Each entry opens one more listener.');

import { spawn } from 'node:child_process';
import { connect } from 'node:http2';
import { Duplex } from 'node:stream';
import { environment } from './cluster.js';

const RELAY = `
const server = require('node:http2').createServer().on('stream', (stream, headers) => {
  const { hostname, port } = new URL('tcp://' + headers[':authority']);
  const socket = require('node:net').connect({ host: hostname, port, noDelay: true });
  stream.respond();
  stream.on('error', () => {}).on('close', () => socket.destroy()).pipe(socket).pipe(stream);
  socket.on('error', () => stream.destroy());
});
process.stdin.on('end', () => process.exit());
server.emit('connection', require('node:stream').Duplex.from({ readable: process.stdin, writable: process.stdout }));`;

/**
 * Makes connections from a pod, so that they pass through Services as a device's would, also where
 * the tests cannot reach the cluster's network. They share one `kubectl exec`, as HTTP/2 streams.
 * MQTT.js's empty write for an empty payload garbles such a stream, so tests send none.
 */
export function openTunnel(namespace: string, pod: string) {
  const args = ['exec', '--stdin', '--namespace', namespace, pod, '--', 'node', '--eval', RELAY];
  const child = spawn('kubectl', args, { env: environment, stdio: ['pipe', 'pipe', 'inherit'] });
  const createConnection = () => Duplex.from({ readable: child.stdout, writable: child.stdin });
  const session = connect('http://relay', { createConnection }).on('error', () => {});
  return {
    ready: new Promise((resolve) => session.once('remoteSettings', resolve)),
    dial(host: string, port: number): Duplex {
      const stream = session.request({ ':method': 'CONNECT', ':authority': `${host}:${port}` });
      // As a socket does, it closes when the other side has ended.
      return stream.on('error', () => {}).on('end', () => stream.close());
    },
    close() {
      session.destroy();
      child.kill();
    },
  };
}

export type Tunnel = ReturnType<typeof openTunnel>;

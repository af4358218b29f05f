import { spawn } from 'node:child_process';
import { type ClientHttp2Stream, connect } from 'node:http2';
import { Duplex } from 'node:stream';
import { environment } from './cluster.js';

const RELAY = `
const server = require('node:http2').createServer().on('stream', (stream, headers) => {
  const { hostname, port } = new URL('tcp://' + headers[':authority']);
  const socket = require('node:net').connect({ host: hostname, port, noDelay: true });
  stream.respond();
  stream.on('error', () => {}).on('close', () => socket.destroy()).pipe(socket).pipe(stream);
  socket.on('error', (error) => stream.destroy(error));
});
process.stdin.on('end', () => process.exit());
server.emit('connection', require('node:stream').Duplex.from({ readable: process.stdin, writable: process.stdout }));`;

/** An HTTP/2 stream garbles empty writes, and never closes while a write waits for a peer that has gone. */
function asSocket(stream: ClientHttp2Stream): Duplex {
  const socket = new Duplex({
    read() {},
    write(chunk: Buffer, _encoding, done) {
      if (chunk.length > 0 && stream.writable) stream.write(chunk);
      done();
    },
    final(done) {
      stream.end();
      done();
    },
  });
  stream.on('data', (chunk) => socket.push(chunk));
  for (const event of ['end', 'close', 'error']) stream.on(event, () => socket.push(null));
  return socket.on('end', () => socket.destroy()).on('close', () => stream.destroy());
}

/**
 * Makes connections from a pod, so that they pass through Services as a device's would, also where
 * the tests cannot reach the cluster's network. They share one `kubectl exec`, as HTTP/2 streams.
 */
export function openTunnel(namespace: string, pod: string) {
  const args = ['exec', '--stdin', '--namespace', namespace, pod, '--', 'node', '--eval', RELAY];
  const child = spawn('kubectl', args, { env: environment, stdio: ['pipe', 'pipe', 'inherit'] });
  const createConnection = () => Duplex.from({ readable: child.stdout, writable: child.stdin });
  const session = connect('http://relay', { createConnection }).on('error', () => {});
  return {
    ready: new Promise((resolve) => session.once('remoteSettings', resolve)),
    dial: (host: string, port: number) =>
      asSocket(session.request({ ':method': 'CONNECT', ':authority': `${host}:${port}` })),
    close() {
      session.destroy();
      child.kill();
    },
  };
}

export type Tunnel = ReturnType<typeof openTunnel>;

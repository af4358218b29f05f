import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { Bytes } from '../../mqtt/bytes.js';
import { Exchange, type FromWorker, type ToWorker, type WorkerData } from '../exchange.js';
import { Host } from './host.js';
import { prepareGuest } from './instantiate.js';
import { Runner } from './runner.js';

// The thread of one instance. After any failure the broker ends it and starts another.

const MAX_ERROR_CHARS = 1024;

const port = parentPort as MessagePort;
const { memory, ...blueprint }: WorkerData = workerData;
const exchange = new Exchange(memory);
const host = new Host(port, exchange, blueprint.limits);
/** A language's runtime prints the panic or exception behind a trap, which itself says nothing. */
let stderr = '';

function post(message: FromWorker): void {
  port.postMessage(message);
}

function keepStderr(bytes: Uint8Array): void {
  stderr = (stderr + Buffer.from(bytes.subarray(-MAX_ERROR_CHARS)).toString()).slice(-MAX_ERROR_CHARS);
}

function fail(cause: unknown): void {
  const problem = cause instanceof Error ? cause.message : `init failed: ${cause}`;
  const printed = stderr.trim() && `; it printed: ${stderr.trim()}`;
  post({ kind: 'failed', error: problem.slice(0, MAX_ERROR_CHARS) + printed });
}

function runBatch(runner: Runner, batch: ToWorker): void {
  stderr = '';
  try {
    const output =
      typeof batch === 'number'
        ? runner.run(exchange.input, batch)
        : runner.run(new Bytes(Buffer.from(batch)), 1);
    post(output === undefined ? null : { kind: 'overflow', output });
  } catch (error) {
    fail(error);
  }
}

try {
  const instantiate = await prepareGuest(blueprint, host.imports, keepStderr);
  post({ kind: 'initialising' });
  const guest = instantiate();
  const registration = guest.init(blueprint.config);
  const runner = new Runner(guest, registration, exchange, host, blueprint.limits);
  port.on('message', (batch: ToWorker) => runBatch(runner, batch));
  post({ kind: 'ready', registration });
} catch (error) {
  fail(error);
}

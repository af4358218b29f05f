import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { Bytes } from '../../mqtt/bytes.js';
import { Exchange, type FromWorker, type ToWorker, type WorkerData } from '../exchange.js';
import { Host } from './host.js';
import { prepareGuest } from './instantiate.js';
import { Runner } from './runner.js';

// The thread of one instance. After any failure the broker ends it and starts another.

const MAX_ERROR_CHARS = 1024;
const LINGER_MS = 5;
/** The engine's housekeeping needs a turn of the event loop now and then. */
const MAX_BLOCKED_MS = 100;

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

/** Runs a batch, and those that follow it closely. */
function serve(runner: Runner, first: ToWorker): void {
  const untilMs = performance.now() + MAX_BLOCKED_MS;
  try {
    for (let batch = first; batch !== 0; batch = exchange.next.take(LINGER_MS)) {
      stderr = '';
      const output =
        typeof batch === 'number'
          ? runner.run(exchange.input, batch)
          : runner.run(new Bytes(Buffer.from(batch)), 1);
      const lingers = performance.now() < untilMs;
      if (lingers) exchange.next.expect();
      if (output !== undefined) post({ kind: 'overflow', output });
      else if (!exchange.ended.give(1)) post(null);
      if (!lingers) return;
    }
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
  port.on('message', (batch: ToWorker) => serve(runner, batch));
  post({ kind: 'ready', registration });
} catch (error) {
  fail(error);
}

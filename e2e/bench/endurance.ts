import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { connectAsync } from 'mqtt';
import type { TomlTable } from 'smol-toml';
import { storageAt } from './databases.js';
import { abuses, Mob } from './generator/abuses.js';
import { churnClients, churnFilters } from './generator/errands.js';
import { memoryKb } from './generator/meter.js';
import type { Shape } from './generator/shape.js';
import { startMercurio } from './generator/stored.js';
import { loopback, type Target } from './generator/target.js';
import { runTraffic } from './generator/traffic.js';
import { atSite, freePort, type Site } from './site.js';

const storedFigures = ['sessions', 'subscriptions', 'messages_queued', 'retained_messages'];

function megabytes(pid: number, field: 'VmRSS' | 'VmHWM'): string {
  return `${Math.round(memoryKb([pid], field) / 1024)} MB`;
}

/** Default settings, but for SQLite and the monitoring port. */
async function configAt(
  site: Site,
): Promise<TomlTable & { storage: TomlTable; monitoring: { port: number } }> {
  return { storage: await storageAt(site, 'sqlite'), monitoring: { port: await freePort() } };
}

async function readFigures(port: number, names: string[]): Promise<string> {
  const page = await (await fetch(`http://${loopback}:${port}/metrics`)).text();
  return names.map((name) => new RegExp(`^mercurio_(${name} .*)`, 'm').exec(page)?.[1]).join(', ');
}

/** A well-behaved client sends itself QoS 1 messages. Gives the longest round trip; rejects at a loss. */
async function bystand(port: number, signal: AbortSignal): Promise<number> {
  const client = await connectAsync({ host: loopback, port, protocolVersion: 5, reconnectPeriod: 0 });
  let longestMs = 0;
  try {
    await client.subscribeAsync('bystander', { qos: 1 });
    while (!signal.aborted) {
      const sentAtMs = performance.now();
      const echo = new Promise((resolve) => client.once('message', resolve));
      const trip = Promise.all([client.publishAsync('bystander', 'ping', { qos: 1 }), echo]);
      if (!(await Promise.race([trip, sleep(10_000, false, { ref: false })])))
        throw new Error('the bystander was not served');
      longestMs = Math.max(longestMs, performance.now() - sentAtMs);
      await sleep(20);
    }
    return longestMs;
  } finally {
    client.end(true);
  }
}

async function overload(site: Site, name: string, seconds: number, cgroup?: string): Promise<void> {
  const config = await configAt(site);
  if (cgroup) site.launcher = ['sh', '-c', 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup];
  const pid = await startMercurio(site, config);
  const mob = new Mob(site.port, AbortSignal.timeout(seconds * 1000));
  const [longestMs] = await Promise.all([bystand(site.port, mob.signal), abuses[name]?.(mob)]).finally(() =>
    mob.disperse(),
  );
  console.log(`${name}: longest round trip ${Math.round(longestMs)} ms, peak RSS ${megabytes(pid, 'VmHWM')}`);
  // A newcomer must be served too, while all that the abuse left behind is still held.
  await bystand(site.port, AbortSignal.timeout(2000));
  await sleep(1000);
  const before = await readFigures(config.monitoring.port, storedFigures);
  process.kill(pid, 'SIGKILL');
  await sleep(500);
  const restoredPid = await startMercurio(site, config);
  const after = await readFigures(config.monitoring.port, storedFigures);
  if (after !== before) throw new Error(`${name}: held ${before}, but restored ${after}`);
  console.log(`  restored ${after}, peak RSS ${megabytes(restoredPid, 'VmHWM')}`);
}

const soakShape: Shape = {
  publishers: 300,
  subscribers: 100,
  qos: 2,
  mixedQos: true,
  window: 8,
  payloadBytes: 200,
  topicsPerPublisher: 20,
  retain: true,
  persistentSubscribers: true,
  pacePerSecond: 1000,
};

async function soak(site: Site, minutes: number): Promise<void> {
  const config = await configAt(site);
  const pid = await startMercurio(site, config);
  const target: Target = {
    port: site.port,
    transport: 'tcp',
    protocol: '5',
    pids: [pid],
    warmUpSeconds: 0,
    seconds: minutes * 60,
  };
  const { path } = config.storage;
  let minute = 0;
  const reporter = setInterval(() => {
    const stored = (statSync(`${path}`).size + statSync(`${path}-wal`).size) / 2 ** 20;
    console.log(`minute ${++minute}: RSS ${megabytes(pid, 'VmRSS')}, database ${stored.toFixed(1)} MB`);
  }, 60_000);
  const sample = await runTraffic(soakShape, target, async (fleet) => {
    const stops = [await churnFilters(fleet, target, 50), churnClients(fleet, target, 20)];
    return (): void => {
      for (const stop of stops) stop();
    };
  }).finally(() => clearInterval(reporter));
  console.log(`${Math.round(sample.perSecond * target.seconds)} messages arrived, each once and in order`);
}

const program = new Command('node dist/e2e/bench/endurance.js').description(
  'Tries to wear Mercurio down, on SQLite with default settings. Needs Linux and taskset.',
);
program
  .command('overload')
  .description('abuses a broker beside a healthy client, then kills it and compares what it restores')
  .addOption(new Option('-a, --abuses <names...>').choices(Object.keys(abuses)).default(Object.keys(abuses)))
  .option('-s, --seconds <count>', 'length of each abuse', Number, 20)
  .option('--cgroup <directory>', 'a control group, with a memory limit, for the broker to join')
  .action(async ({ abuses: names, seconds, cgroup }) => {
    for (const name of names) await atSite((site) => overload(site, name, seconds, cgroup));
  });
program
  .command('soak')
  .description('memory and database size under mixed traffic, with clients and filters coming and going')
  .option('-m, --minutes <count>', 'length of the run', Number, 30)
  .action(({ minutes }) => atSite((site) => soak(site, minutes)));
await program.parseAsync();

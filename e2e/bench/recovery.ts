import { execFile } from 'node:child_process';
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Command, Option } from 'commander';
import { connectAsync } from 'mqtt';
import { stringify, type TomlTable } from 'smol-toml';
import { DatabaseProxy } from '../support/database-proxy.js';
import { scriptPath } from './brokers.js';
import { type Backend, backends, postgresAt, storageAt } from './databases.js';
import { collectQueue, createSessions, queueMessages, resume, startMercurio } from './generator/stored.js';
import { loopback } from './generator/target.js';
import { atSite, freePort, type Site } from './site.js';

const large = { sessions: 100_000, messages: 1_000_000 };
const faults = ['kill', 'stop', 'freeze', 'cut'] as const;
const signals = { kill: 'SIGKILL', stop: 'SIGTERM', freeze: 'SIGSTOP' } as const;

function secondsSince(startedAtMs: number): string {
  return `${((performance.now() - startedAtMs) / 1000).toFixed(2)} s`;
}

async function startFull(site: Site, backend: Backend): Promise<{ pid: number; config: TomlTable }> {
  const config = {
    storage: await storageAt(site, backend),
    server: { max_memory_bytes: 2 ** 31 },
    admin: { socket: join(site.directory, 'admin.sock'), group: '' },
  };
  const pid = await startMercurio(site, config);
  await createSessions(site.port, large.sessions);
  await queueMessages(site.port, large.sessions, large.messages);
  return { pid, config };
}

function runProgram(name: string, ...args: string[]): Promise<unknown> {
  return promisify(execFile)(process.execPath, [scriptPath(`../../broker/${name}/main.js`), ...args]);
}

async function backup(site: Site, backend: Backend, rounds: number): Promise<void> {
  await startFull(site, backend);
  const client = await connectAsync({ host: loopback, port: site.port, reconnectPeriod: 0 });
  const file = join(site.directory, 'backup.gz');
  for (let round = 0; round < rounds; round++) {
    rmSync(file, { force: true });
    const startedAtMs = performance.now();
    let isDone = false;
    const done = runProgram(
      'mercurioctl',
      '--unix',
      join(site.directory, 'admin.sock'),
      'backup',
      file,
    ).finally(() => {
      isDone = true;
    });
    let longestMs = 0;
    for (; !isDone; await Promise.race([done, sleep(2)])) {
      const sentAtMs = performance.now();
      await client.publishAsync('bystander', '', { qos: 1 });
      longestMs = Math.max(longestMs, performance.now() - sentAtMs);
    }
    const size = `${(statSync(file).size / 1e6).toFixed(1)} MB`;
    console.log(
      `backup of ${backend}: ${secondsSince(startedAtMs)}, ${size}, longest PUBACK ${longestMs.toFixed(0)} ms`,
    );
  }
  await client.endAsync();
  await atSite(async (other) => {
    const config = other.write('restore.toml', stringify({ storage: await storageAt(other, backend) }));
    const startedAtMs = performance.now();
    await runProgram('mercuriod', '-c', config, 'restore', file);
    console.log(`mercuriod restore into ${backend}: ${secondsSince(startedAtMs)}`);
  });
}

async function restore(site: Site, backend: Backend, rounds: number): Promise<void> {
  const { sessions, messages } = large;
  let { pid, config } = await startFull(site, backend);
  for (let round = 0; round < rounds; round++) {
    process.kill(pid, 'SIGKILL');
    await sleep(200);
    const startedAtMs = performance.now();
    pid = await startMercurio(site, config);
    await collectQueue(site.port, sessions - 1 - round, messages / sessions);
    console.log(`restore on ${backend}: ${secondsSince(startedAtMs)}`);
  }
}

async function failover(site: Site, fault: (typeof faults)[number]): Promise<void> {
  const sessions = 10_000;
  const server = await postgresAt(site);
  const name = await server.createDatabase();
  const proxy = await new DatabaseProxy(server.port).listen();
  site.cleanUps.push(async () => proxy.close());
  const storage = { backend: 'postgres', standby: true, url: server.url(name) };
  const pid = await startMercurio(site, { storage: { ...storage, url: server.url(name, proxy.port) } });
  await createSessions(site.port, sessions);
  await queueMessages(site.port, sessions, sessions);
  const [port, monitoringPort] = [await freePort(), await freePort()];
  await startMercurio(
    site,
    { storage, server: { port }, monitoring: { port: monitoringPort } },
    monitoringPort,
  );
  await sleep(1000 + Math.random() * 250);

  const startedAtMs = performance.now();
  if (fault === 'cut') proxy.cut();
  else process.kill(pid, signals[fault]);
  await resume(port, sessions - 1);
  console.log(`failover after a ${fault}: ${secondsSince(startedAtMs)}`);
  if (fault === 'freeze') process.kill(pid, 'SIGKILL');
}

/** Each second, 5,000 messages are stored for an absent client, which then takes them. */
async function growth(site: Site, backend: Backend, minutes: number): Promise<void> {
  const perSecond = 5000;
  const server = backend === 'postgres' ? await postgresAt(site) : undefined;
  const name = (await server?.createDatabase()) ?? '';
  const storage = server ? { backend, url: server.url(name) } : await storageAt(site, backend);
  const sizeBytes = async (): Promise<number> =>
    server
      ? Number((await server.query(`SELECT pg_database_size('${name}') AS size`))[0]?.size)
      : statSync(`${storage.path}`).size + statSync(`${storage.path}-wal`).size;
  await startMercurio(site, { storage, server: { max_queued_messages: perSecond } });
  await createSessions(site.port, 1);
  for (let second = 1; second <= 60 * minutes; second++) {
    const due = sleep(1000);
    await queueMessages(site.port, 1, perSecond);
    await collectQueue(site.port, 0, perSecond);
    await due;
    if (second % 60 > 0) continue;
    console.log(
      `${backend} after ${second * perSecond} messages: ${((await sizeBytes()) / 1e6).toFixed(1)} MB`,
    );
  }
}

const program = new Command('node dist/e2e/bench/recovery.js').description(
  'Measures how Mercurio restores, fails over and uses its disk. Needs Linux, taskset and PostgreSQL.',
);
const backendOption = new Option('-b, --backend <name>').choices(backends).makeOptionMandatory();
program
  .command('restore')
  .description('time from a start until a client has its queue, with 100,000 sessions and 1,000,000 messages')
  .addOption(backendOption)
  .option('-r, --rounds <count>', 'restarts', Number, 3)
  .action(({ backend, rounds }) => atSite((site) => restore(site, backend, rounds)));
program
  .command('backup')
  .description('time to back up that same state, how long a client waits meanwhile, and time to load it')
  .addOption(backendOption)
  .option('-r, --rounds <count>', 'backups', Number, 3)
  .action(({ backend, rounds }) => atSite((site) => backup(site, backend, rounds)));
program
  .command('failover')
  .description('time from a fault of the active until a client resumes on the standby, with 10,000 sessions')
  .addOption(new Option('-f, --faults <names...>').choices(faults).default(faults))
  .action(async (options) => {
    for (const fault of options.faults) await atSite((site) => failover(site, fault));
  });
program
  .command('growth')
  .description('size of the database under steady traffic')
  .addOption(backendOption)
  .option('-m, --minutes <count>', 'length of the run', Number, 10)
  .action(({ backend, minutes }) => atSite((site) => growth(site, backend, minutes)));
await program.parseAsync();

import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Command } from 'commander';
import { chromium } from 'playwright-core';
import { scriptPath } from './brokers.js';
import { encode, prepareHandshake } from './generator/client.js';
import { groupFilter } from './generator/shape.js';
import { createSessions, startMercurio } from './generator/stored.js';
import { loopback, type Sample } from './generator/target.js';
import { runTraffic } from './generator/traffic.js';
import { pairs } from './loads/core.js';
import { atSite, freePort, type Site } from './site.js';

const protocol = '3.1.1';
const size = 100_000;
const rounds = 3;
const password = 'bench-secret';

/** A broker that holds `size` sessions and as many retained topics. */
interface Filled {
  readonly site: Site;
  readonly home: string;
  readonly metrics: string;
  ctl(line: string): Promise<unknown>;
  retain(): Promise<void>;
}

async function fill(site: Site): Promise<Filled> {
  const [management, monitoring] = [{ port: await freePort() }, { port: await freePort() }];
  const socket = join(site.directory, 'admin.sock');
  const server = { max_memory_bytes: 2 ** 30 };
  await startMercurio(site, { server, admin: { socket, group: '' }, management, monitoring });
  const program = scriptPath('../../broker/mercurioctl/main.js');
  const ctl = (line: string): Promise<unknown> =>
    promisify(execFile)(process.execPath, [program, '--unix', socket, ...line.split(' ')]);
  const retain = async (): Promise<void> => {
    const fields = {
      cmd: 'publish',
      payload: Buffer.alloc(64, '.'),
      qos: 0,
      dup: false,
      retain: true,
    } as const;
    const packets = Array.from({ length: size }, (_, index) =>
      encode({ ...fields, topic: `devices/${(index * 7919) % size}/state` }, protocol),
    );
    const login = prepareHandshake({ clientId: 'retainer' }, protocol).connect;
    await once(
      connect(site.port, loopback)
        .end(Buffer.concat([login, ...packets]))
        .resume(),
      'close',
    );
  };
  await ctl(`user add admin --tag administrator --password ${password}`);
  await createSessions(site.port, size);
  await retain();
  const home = `http://${loopback}:${management.port}/`;
  return { site, home, metrics: `http://${loopback}:${monitoring.port}/metrics`, ctl, retain };
}

function median(values: readonly number[]): number {
  return values.toSorted((first, second) => first - second)[values.length >> 1] as number;
}

/** Gives how long the work took, and the longest that a client's ping waited meanwhile. */
async function timed(port: number, work: () => Promise<unknown>): Promise<[tookMs: number, heldMs: number]> {
  const socket = connect({ port, host: loopback, noDelay: true });
  const exchange = (packet: Buffer): Promise<unknown> => {
    socket.write(packet);
    return once(socket, 'data');
  };
  await exchange(prepareHandshake({ clientId: 'pinger' }, protocol).connect);
  const startedAtMs = performance.now();
  let tookMs: number | undefined;
  let heldMs = 0;
  const working = work().finally(() => {
    tookMs = performance.now() - startedAtMs;
  });
  for (; tookMs === undefined; await sleep(1)) {
    const sentAtMs = performance.now();
    await exchange(encode({ cmd: 'pingreq' }, protocol));
    heldMs = Math.max(heldMs, performance.now() - sentAtMs);
  }
  socket.destroy();
  await working;
  return [tookMs, heldMs];
}

async function get(url: string, body?: object): Promise<void> {
  const headers = { authorization: `Basic ${btoa(`admin:${password}`)}` };
  const response = await fetch(url, { headers, ...(body && { method: 'POST', body: JSON.stringify(body) }) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${url}: ${text}`);
}

async function timeCommands({ site, home, metrics, ctl, retain }: Filled): Promise<void> {
  const measure = async (
    label: string,
    work: () => Promise<unknown>,
    before?: () => Promise<void>,
  ): Promise<void> => {
    const samples: [number, number][] = [];
    for (let round = 0; round < rounds; round++) {
      await before?.();
      samples.push(await timed(site.port, work));
    }
    const [took, held] = [samples.map(([ms]) => ms), samples.map(([, ms]) => ms)];
    const figures = [median(took), Math.max(...took), Math.max(...held)];
    console.log(label.padEnd(52), ...figures.map((ms) => ms.toFixed(0).padStart(9)));
  };
  console.log(
    'Milliseconds'.padEnd(52),
    ...['median', 'slowest', 'held up'].map((title) => title.padStart(9)),
  );
  for (const path of [
    ...['getBrokerInfo', 'listClients', 'listClients?offset=50000&count=1000', 'listClients?sort=queued'],
    ...['listClients?sort=dropped', 'listClients?search=B777', 'listClients?address=127.0.0.0/8'],
    ...['getClient?clientid=sub777', 'listDisconnects', 'listSubscriptions?offset=50000&count=1000'],
    ...[`getSubscribers?filter=${encodeURIComponent(groupFilter(777))}`, 'listRetained'],
    ...['listRetained?offset=50000&count=1000', 'listTopics', 'listTopics?parent=devices&offset=50000'],
  ]) {
    await measure(path, () => get(`${home}api/commands/${path}`));
  }
  await measure('/api/openapi.json', () => get(`${home}api/openapi.json`));
  await measure('/metrics', () => get(metrics));
  for (const line of ['broker info', 'client list', 'ban add clientid nobody', 'broker reload']) {
    await measure(`mercurioctl ${line}`, () => ctl(line));
  }
  await measure(
    'deleteRetained of all',
    () => get(`${home}api/commands/deleteRetained`, { filter: '#' }),
    retain,
  );
}

/** The traffic is paced, so that the browser's own use of the cores does not pass for a cost to the broker. */
async function timeConsole({ site, home }: Filled, executablePath: string, seconds: number): Promise<void> {
  const browser = await chromium.launch({ executablePath });
  site.cleanUps.push(() => browser.close());
  const page = await browser.newPage();
  await page.goto(home);
  await page.getByLabel('User').fill('admin');
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
  await page.getByRole('navigation').waitFor();
  const target = {
    port: site.port,
    pids: site.pids,
    transport: 'tcp',
    protocol,
    warmUpSeconds: 1,
    seconds,
  } as const;
  const samples = new Map<string, Sample[]>();
  for (let round = 0; round < rounds; round++) {
    for (const name of ['closed', 'overview', 'clients', 'topics']) {
      await page.goto(name === 'closed' ? 'about:blank' : `${home}#${name}`);
      const sample = await runTraffic({ ...pairs, window: 4096, pacePerSecond: 100_000 }, target);
      samples.set(name, [...(samples.get(name) ?? []), sample]);
    }
  }
  for (const [name, taken] of samples) {
    const share = 100 * median(taken.map(({ brokerCpuShare }) => brokerCpuShare));
    const rate = median(taken.map(({ perSecond }) => perSecond));
    console.log(`${name.padEnd(9)} ${share.toFixed(1)}% of a core at ${rate.toFixed(0)} messages a second`);
  }
}

const program = new Command('node dist/e2e/bench/admin.js').description(
  'Measures administration with 100,000 sessions and 100,000 retained topics. Needs Linux and taskset.',
);
program
  .command('commands')
  .description('time of each long command, and how long it holds up a client')
  .action(() => atSite(async (site) => timeCommands(await fill(site))));
program
  .command('console')
  .description("the broker's CPU time with each page of the console open")
  .option('--browser <path>', 'Chromium', '/usr/bin/chromium')
  .option('-s, --seconds <count>', 'length of each run', Number, 10)
  .action(({ browser, seconds }) => atSite(async (site) => timeConsole(await fill(site), browser, seconds)));
await program.parseAsync();

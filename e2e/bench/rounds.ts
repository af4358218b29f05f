import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { type Broker, baselineName, ourName, scriptPath } from './brokers.js';
import type { Job, Outcome } from './generate.js';
import type { Protocol, Target, Transport } from './generator/target.js';
import type { Load } from './loads/load.js';
import { freePort, Site } from './site.js';

/** Time for the generator to connect its clients and to wait for the last messages. */
const setUpAllowanceSeconds = 90;

export interface Plan {
  brokers: Broker[];
  protocols: Protocol[];
  transport: Transport;
  rounds: number;
  warmUpSeconds: number;
  seconds: number;
  brokerCore: number;
  generatorCore: number;
  generatorFlags: string[];
  /** Aborting it ends the current run, and no other starts. */
  signal: AbortSignal;
}

export interface Run {
  name: string;
  variant?: string;
  protocol: Protocol;
  outcome: Outcome;
}

async function generate(job: Job, plan: Plan): Promise<Outcome> {
  const node = [process.execPath, ...plan.generatorFlags, scriptPath('generate.js'), JSON.stringify(job)];
  const limitSeconds = plan.warmUpSeconds + plan.seconds + setUpAllowanceSeconds;
  try {
    const { stdout } = await promisify(execFile)('taskset', ['-c', String(plan.generatorCore), ...node], {
      timeout: Math.ceil(limitSeconds * 1000),
      signal: plan.signal,
    });
    return JSON.parse(stdout);
  } catch (error) {
    const { killed, stderr, message } = error as Error & { killed?: boolean; stderr?: string };
    return {
      fault: killed ? `no result in ${limitSeconds} s` : `the generator failed: ${stderr || message}`,
    };
  }
}

async function runOnce(load: Load, broker: Broker, protocol: Protocol, plan: Plan): Promise<Outcome> {
  const { transport, warmUpSeconds, seconds } = plan;
  const site = new Site(await freePort(), transport, plan.brokerCore);
  const far = load.bridgeTo && new Site(await freePort(), transport, plan.brokerCore);
  try {
    const ca = transport === 'tls' ? site.makeCertificate() : undefined;
    if (far) await broker.start(far, load);
    await broker.start(site, { ...load, ...(far && load.bridgeTo?.(far.port)) });
    const target: Target = {
      port: site.port,
      subscriberPort: far?.port,
      pids: [...site.pids, ...(far?.pids ?? [])],
      transport,
      protocol,
      ca,
      warmUpSeconds,
      seconds,
    };
    return await generate({ load: load.name, target }, plan);
  } catch (error) {
    return { fault: (error as Error).message };
  } finally {
    await site.close();
    await far?.close();
  }
}

function canRun({ name, transports }: Broker, load: Load, { transport }: Plan): boolean {
  if (!transports.includes(transport)) return false;
  return load.bridgeTo === undefined || (transport === 'tcp' && [ourName, baselineName].includes(name));
}

function withSetUps(broker: Broker, { setUps = {} }: Load): Broker[] {
  const others = Object.entries(broker.name === ourName ? setUps : {}).map(([name, prepare]) => ({
    ...broker,
    name,
    start: (site: Site, load: Load) => prepare(site).then(() => broker.start(site, load)),
  }));
  return [broker, ...others];
}

/** Each round runs every broker once, so that a machine whose speed drifts treats them alike. */
export async function* runRounds(load: Load, plan: Plan): AsyncGenerator<Run> {
  const brokers = plan.brokers
    .filter((each) => canRun(each, load, plan))
    .flatMap((each) => withSetUps(each, load));
  for (let round = 0; round < plan.rounds; round++) {
    for (const broker of brokers) {
      for (const protocol of plan.protocols.filter((wanted) => broker.protocols.includes(wanted))) {
        const outcome = await runOnce(load, broker, protocol, plan);
        if (plan.signal.aborted) return;
        yield { name: broker.name, variant: broker.variant, protocol, outcome };
      }
    }
  }
}

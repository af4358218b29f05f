import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { type Broker, builtInBrokers, labelOf, ourName, peerFromCommand } from './brokers.js';
import { type Protocol, protocols, type Transport, transports } from './generator/target.js';
import { loadNamed, loads } from './loads/index.js';
import { describeRun, floorsSection, loadSection } from './report.js';
import { type Plan, type Run, runRounds } from './rounds.js';
import { type Summary, summarize } from './summary.js';

interface Options {
  loads: string[];
  brokers?: string[];
  peer?: string[];
  rounds: number;
  seconds: number;
  warmUp: number;
  mqtt: Protocol[];
  transport: Transport;
  node: string;
  nodeFlag?: string[];
  generatorFlag?: string[];
  brokerCore: number;
  generatorCore: number;
  json?: string;
}

function numberIn(least: number, most: number, kind: 'number' | 'whole number'): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (value >= least && value <= most && (kind === 'number' || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give a ${kind} from ${least} to ${most}.`);
  };
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

const loadNames = loads.map((load) => load.name);
const core = numberIn(0, cpus().length - 1, 'whole number');
const program = new Command('npm run bench --')
  .description('Measures Mercurio beside other MQTT brokers on loopback. Needs Linux, taskset and two cores.')
  .addOption(
    new Option('-l, --loads <names...>', 'loads to run').choices(loadNames).default(loadNames, 'all'),
  )
  .option(
    '-b, --brokers <names...>',
    'mercurio, mosquitto, aedes or a peer, or one NAME/VARIANT (default: all)',
  )
  .option(
    '--peer <name[/variant]=command>',
    `another broker, as a sh command that listens on 127.0.0.1:$PORT and may keep files in $DIR, such as 'other=exec other-broker -p $PORT'; repeatable, and the best variant of a name is reported`,
    collect,
  )
  .option('-r, --rounds <count>', 'runs of each broker on each load', numberIn(1, 99, 'whole number'), 3)
  .option('-s, --seconds <seconds>', 'measured time of a run', numberIn(0.1, 300, 'number'), 2)
  .option('-w, --warm-up <seconds>', 'time under load before that', numberIn(0, 60, 'number'), 1)
  .addOption(
    new Option('-m, --mqtt <versions...>', 'protocol versions').choices(protocols).default(['3.1.1']),
  )
  .addOption(new Option('-t, --transport <name>', 'how clients connect').choices(transports).default('tcp'))
  .addOption(new Option('--node <path>', 'Node binary for Mercurio').default(process.execPath, 'this one'))
  .option('--node-flag <flag>', 'Node flag for Mercurio, such as --cpu-prof; repeatable', collect)
  .option('--generator-flag <flag>', 'Node flag for the load generator; repeatable', collect)
  .option('--broker-core <number>', 'core for the broker', core, 0)
  .option('--generator-core <number>', 'core for the load generator', core, 1)
  .option('--json <file>', 'also write the medians, the floors and every run to this file');

function chooseBrokers({
  node,
  nodeFlag = [],
  peer = [],
  brokers: wanted,
  transport,
  mqtt,
}: Options): Broker[] {
  const known = [...builtInBrokers([node, ...nodeFlag]), ...peer.map(peerFromCommand)];
  const usable = known.filter(
    (broker) =>
      broker.transports.includes(transport) && mqtt.some((version) => broker.protocols.includes(version)),
  );
  const chosen = wanted?.flatMap((name) => {
    const matches = usable.filter((broker) => broker.name === name || labelOf(broker) === name);
    if (matches.length > 0) return matches;
    const choices = usable.map(labelOf).join(', ');
    throw new Error(`--brokers ${name}: with this transport and protocol, choose from ${choices}`);
  });
  return chosen ?? usable;
}

async function measure(options: Options, signal: AbortSignal): Promise<void> {
  const { transport, rounds, seconds, warmUp } = options;
  const plan: Plan = {
    brokers: chooseBrokers(options),
    protocols: options.mqtt,
    transport,
    rounds,
    seconds,
    warmUpSeconds: warmUp,
    brokerCore: options.brokerCore,
    generatorCore: options.generatorCore,
    generatorFlags: options.generatorFlag ?? [],
    signal,
  };
  const cpu = cpus()[0]?.model;
  console.log(
    `${cpu}; ${transport}; medians of ${rounds} × ${seconds} s, each after ${warmUp} s of warm-up.\n`,
  );

  const summaries: Summary[] = [];
  for (const load of options.loads.map(loadNamed)) {
    if (signal.aborted) break;
    const runs: Run[] = [];
    for await (const run of runRounds(load, { ...plan, ...load.requires })) {
      console.error(`${load.name}: ${describeRun(run, load.headline)}`);
      if (run.name === ourName && 'fault' in run.outcome) process.exitCode = 1;
      runs.push(run);
    }
    const summary = summarize(load, transport, runs);
    summaries.push(summary);
    console.log(loadSection(summary));
  }
  console.log(floorsSection(summaries));
  if (options.json !== undefined) {
    writeFileSync(options.json, `${JSON.stringify({ cpu, options, loads: summaries }, null, 2)}\n`);
  }
}

// An interrupted benchmark still stops its broker and reports what it has.
const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) {
  process.on(signal, () => {
    process.exitCode = 1;
    interruption.abort();
  });
}
await measure(program.parse().opts<Options>(), interruption.signal).catch((error: Error) =>
  program.error(`error: ${error.message}`),
);

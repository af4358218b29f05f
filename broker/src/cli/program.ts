import { Command, InvalidArgumentError } from 'commander';
import { configFilesOf, DEFAULT_CONFIG_FILE, loadConfig } from '../config/load.js';
import { Shell } from '../shell.js';
import { VERSION } from '../version.js';
import { addAccessCommands } from './access-commands.js';
import type { Signals } from './signals.js';
import { addStorageCommands } from './storage-commands.js';

interface Address {
  readonly host: string;
  readonly port: number;
}

interface Options {
  readonly config?: string;
  readonly listen?: Address;
  readonly verbose?: boolean;
  readonly check?: boolean;
}

function parseAddress(written: string): Address {
  const [, ipv6, name, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(written) ?? [];
  const host = ipv6 ?? name;
  if (host === undefined) throw new InvalidArgumentError('Write it like 0.0.0.0:1883 or [::]:1883.');
  return { host, port: Number(port) };
}

async function runBroker(options: Options, signals: Signals): Promise<void> {
  const { config: file, listen, verbose = false, check: checking = false } = options;
  const overrides = listen ? [{ file: '--listen', values: { server: listen } }] : [];
  const config = loadConfig(file, overrides);
  const shell = new Shell(config, { checking, verbose, configFiles: configFilesOf(config, file, overrides) });
  process.once('uncaughtException', (error) => {
    console.error(error);
    void shell.finish(error).then(() => process.exit(1));
  });
  try {
    await (checking ? shell.load() : shell.run(signals));
  } finally {
    await shell.finish();
  }
  if (checking) console.log(`${file ?? DEFAULT_CONFIG_FILE}: the configuration is valid`);
  // A stalled log, or a start that was cut short, would keep the process alive.
  process.exit(0);
}

export function buildProgram(signals: Signals): Command {
  const program = new Command('mercuriod')
    .description('An MQTT 3.1, 3.1.1 and 5.0 broker')
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'Error:')) })
    .option('-c, --config <file>', `configuration file (default: ${DEFAULT_CONFIG_FILE}, if it exists)`)
    .option(
      '-l, --listen <host:port>',
      'address of the main listener, in place of the configured one',
      parseAddress,
    )
    .option('-v, --verbose', 'log at debug level')
    .option('--check', 'load the configuration and the files it names, then exit')
    .version(`mercuriod ${VERSION}`, '-V, --version', 'print the version')
    .action((options: Options) => runBroker(options, signals));
  return addStorageCommands(addAccessCommands(program));
}

#!/usr/bin/env node
import { Command, InvalidArgumentError, Option } from 'commander';
import { catchSignals } from '../../../broker/src/cli/signals.js';
import { VERSION } from '../../../broker/src/version.js';
import type { Settings } from '../operator.js';

function option(flags: string, description: string): Option {
  const made = new Option(flags, description);
  return made.env(`MERCURIO_${made.name().replaceAll('-', '_').toUpperCase()}`);
}

function listOption(flags: string, description: string): Option {
  const split = (list: string): string[] => list.split(/[\s,]+/).filter(Boolean);
  return option(flags, description).argParser(split).default([], 'none');
}

function parsePort(written: string): number {
  if (!/^\d+$/.test(written) || Number(written) > 65_535)
    throw new InvalidArgumentError('It must be 0 to 65535.');
  return Number(written);
}

const settings = new Command('mercurio-operator')
  .description('Runs MercurioBrokers on the Kubernetes cluster that it is in, or on that of KUBECONFIG')
  .addOption(option('--broker-image <image>', 'image of brokers that name none').makeOptionMandatory())
  .addOption(
    option('--broker-image-pull-policy <policy>', 'their pull policy').choices([
      'Always',
      'IfNotPresent',
      'Never',
    ]),
  )
  .addOption(listOption('--broker-image-pull-secrets <names>', 'their pull secrets, with commas'))
  .addOption(listOption('--namespaces <names>', 'watch only these namespaces, with commas'))
  .addOption(option('--lease-namespace <name>', 'namespace of the leader lease').makeOptionMandatory())
  .addOption(option('--lease-name <name>', 'its name').default('mercurio-operator'))
  .addOption(
    option('--log-level <level>', 'what to log')
      .choices(['trace', 'debug', 'info', 'warn', 'error'])
      .default('info'),
  )
  .addOption(option('--port <port>', 'port of /healthz and /metrics').argParser(parsePort).default(8080))
  .version(`mercurio-operator ${VERSION}`, '-V, --version', 'print the version')
  .parse()
  .opts<Settings>();

const stopRequested = catchSignals().stopRequested();
try {
  const { runOperator } = await import('../operator.js');
  process.exit(await runOperator(settings, stopRequested));
} catch (error) {
  console.error(`Error: ${(error as Error).message}`);
  process.exit(1);
}

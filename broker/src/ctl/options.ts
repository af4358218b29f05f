import { type Command, InvalidArgumentError, Option } from 'commander';
import { Exit, Failure } from './failure.js';

const MAX_SECONDS = 2_147_483;
const SWITCH_VALUES = new Map([
  ...['1', 'true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['0', 'false', 'no', 'off'].map((word) => [word, false] as const),
]);

export interface ConnectionOptions {
  readonly host?: string;
  readonly port?: number;
  readonly unix?: string;
  readonly username?: string;
  readonly password?: string;
  readonly authMethod?: string;
  readonly tls?: boolean;
  readonly cafile?: string;
  readonly insecure?: boolean;
  readonly cert?: string;
  readonly key?: string;
  readonly ws?: boolean;
  readonly wsPath?: string;
  readonly clientId?: string;
  readonly timeout?: number;
}

export function wholeNumber(least: number, most: number): (written: string) => number {
  return (written: string): number => {
    if (/^\d+$/.test(written.trim()) && Number(written) >= least && Number(written) <= most)
      return Number(written);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

export function seconds(written: string): number {
  if (Number(written) > 0 && Number(written) <= MAX_SECONDS) return Number(written);
  throw new InvalidArgumentError(`It must be a number of seconds, above 0 and up to ${MAX_SECONDS}.`);
}

export function mqttString(written: string): string {
  if (Buffer.byteLength(written) <= 65_535) return written;
  throw new InvalidArgumentError('It is over 65535 bytes long.');
}

function authMethod(written: string): string {
  if (/^scram-sha-256(-plus)?$/i.test(written)) return written.toUpperCase();
  throw new InvalidArgumentError('It must be scram-sha-256 or scram-sha-256-plus.');
}

function connectionOptions(): Option[] {
  return [
    new Option('-H, --host <host>', 'the broker (default: the admin socket if it exists, else localhost)'),
    new Option('-p, --port <port>', 'its port (default: 1883)').argParser(wholeNumber(1, 65_535)),
    new Option('--unix <path>', 'connect to a Unix socket'),
    new Option('-u, --username <name>', 'log in; on a terminal, asks for a missing password').argParser(
      mqttString,
    ),
    new Option('-P, --password <password>', 'shows in ps, so prefer MERCURIOCTL_PASSWORD').argParser(
      mqttString,
    ),
    new Option('--auth-method <method>', 'scram-sha-256 or scram-sha-256-plus').argParser(authMethod),
    new Option('--tls', 'use TLS; the next four options imply it'),
    new Option('--cafile <file>', 'trust only the authorities in this PEM file'),
    new Option('--insecure', "do not check the broker's certificate"),
    new Option('--cert <file>', 'client certificate, PEM'),
    new Option('--key <file>', 'its private key, PEM'),
    new Option('--ws', 'use WebSocket'),
    new Option('--ws-path <path>', 'its path (default: /mqtt); implies --ws'),
    new Option('-i, --client-id <id>', 'client id (default: a random one)').argParser(mqttString),
    new Option('--timeout <seconds>', 'longest wait for each answer (default: 10)').argParser(seconds),
  ];
}

/** Tells them from a command's own options of the same name, such as the `--password` of a new user. */
const added = new WeakSet<Option>();

/** A command's own option keeps its name; the connection's must then stand before the command. */
export function addConnectionOptions(command: Command, isInHelp: boolean): void {
  const taken = new Set(command.options.map(({ long }) => long));
  for (const option of connectionOptions()) {
    if (taken.has(option.long)) continue;
    added.add(option);
    command.addOption(option.helpGroup('Connection (also as MERCURIOCTL_<LONG_NAME>):').hideHelp(!isInHelp));
  }
}

function givenFor(command: Command | null, name: string): unknown {
  if (command === null) return undefined;
  const isOurs = command.options.some((option) => added.has(option) && option.attributeName() === name);
  return (isOurs ? command.getOptionValue(name) : undefined) ?? givenFor(command.parent, name);
}

/** Commander's own reading would take `MERCURIOCTL_TLS=0` for on. */
function fromEnvironment(option: Option): unknown {
  const name = `MERCURIOCTL_${option.name().toUpperCase().replaceAll('-', '_')}`;
  const written = process.env[name];
  if (!written) return undefined;
  try {
    if (option.required) return option.parseArg ? option.parseArg(written, undefined) : written;
    const isOn = SWITCH_VALUES.get(written.trim().toLowerCase());
    if (isOn === undefined) throw new Error(`It must be one of ${[...SWITCH_VALUES.keys()].join(', ')}.`);
    return isOn || undefined;
  } catch (error) {
    throw new Failure(Exit.usage, `${name} is invalid. ${(error as Error).message}`);
  }
}

/** Holds just the options that are set, on the command line or else in the environment. */
export function readConnectionOptions(command: Command): ConnectionOptions {
  const entries = connectionOptions().map((option) => {
    const name = option.attributeName();
    return [name, givenFor(command, name) ?? fromEnvironment(option)];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

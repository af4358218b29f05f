import { userInfo } from 'node:os';
import { fileURLToPath } from 'node:url';
import { stringify, type TomlTable } from 'smol-toml';
import { loopback, type Protocol, protocols, type Transport, transports } from './generator/target.js';
import type { Load } from './loads/load.js';
import { freePort, type Site } from './site.js';

/** One way to run a broker. Of those that share a name, the report keeps the best on each load. */
export interface Broker {
  name: string;
  variant?: string;
  protocols: readonly Protocol[];
  transports: readonly Transport[];
  start(site: Site, load: Load): Promise<void>;
}

export const ourName = 'mercurio';
export const baselineName = 'mosquitto';

export function scriptPath(relative: string): string {
  return fileURLToPath(new URL(relative, import.meta.url));
}

async function mercurioListener({ port, transport, certPath, keyPath }: Site): Promise<TomlTable> {
  if (transport === 'ws') return { port: await freePort(), websocket_port: port };
  if (transport === 'tls') return { port, tls: { enabled: true, cert_path: certPath, key_path: keyPath } };
  return { port };
}

/** `node` is the Node binary followed by its flags. */
function mercurio(node: string[]): Broker {
  return {
    name: ourName,
    protocols,
    transports,
    async start(site: Site, load: Load): Promise<void> {
      const added = await load.mercurioConfig?.(site);
      const server = { ...(await mercurioListener(site)), ...(added?.server as TomlTable | undefined) };
      // The default admin socket may belong to a broker that is installed on this host.
      const config = site.write('mercurio.toml', stringify({ admin: { socket: '' }, ...added, server }));
      await site.start([...node, scriptPath('../../broker/mercuriod/main.js'), '-c', config]);
    },
  };
}

async function mosquittoListener({ port, transport, certPath, keyPath }: Site): Promise<string[]> {
  const listener = `listener ${port} ${loopback}`;
  // Mosquitto 2.0.11 does not start with WebSocket listeners alone.
  const plain = `listener ${await freePort()} ${loopback}`;
  if (transport === 'ws') return [plain, listener, 'protocol websockets', 'socket_domain ipv4'];
  if (transport === 'tls') return [listener, `certfile ${certPath}`, `keyfile ${keyPath}`];
  return [listener];
}

function mosquitto(noDelay: boolean): Broker {
  return {
    name: baselineName,
    variant: noDelay ? 'nodelay' : 'nagle',
    protocols,
    transports,
    async start(site: Site, load: Load): Promise<void> {
      const lines = [
        // Started as root, it would change to a user who cannot read the site's files.
        `user ${userInfo().username}`,
        'allow_anonymous true',
        `set_tcp_nodelay ${noDelay}`,
        'max_inflight_messages 64',
        'max_queued_messages 10000',
        ...(await mosquittoListener(site)),
        ...((await load.mosquittoConfig?.(site)) ?? []),
      ];
      await site.start(['mosquitto', '-c', site.write('mosquitto.conf', `${lines.join('\n')}\n`)]);
    },
  };
}

function aedes(noDelay: boolean): Broker {
  const command = [process.execPath, scriptPath('aedes-server.js'), ...(noDelay ? ['--no-delay'] : [])];
  return {
    name: 'aedes',
    variant: noDelay ? 'nodelay' : 'nagle',
    protocols: ['3.1.1'],
    transports: ['tcp'],
    start: (site) => site.start(command),
  };
}

export function builtInBrokers(node: string[]): Broker[] {
  return [mercurio(node), mosquitto(false), mosquitto(true), aedes(false), aedes(true)];
}

/** Reads `NAME=COMMAND` or `NAME/VARIANT=COMMAND`. */
export function peerFromCommand(definition: string): Broker {
  const [, name, variant, command] = /^([\w.-]+)(?:\/([\w.-]+))?=(.+)$/s.exec(definition) ?? [];
  if (name === undefined || command === undefined) {
    throw new Error(`--peer takes NAME=COMMAND or NAME/VARIANT=COMMAND, not ${JSON.stringify(definition)}`);
  }
  if (!/(^|[\s;&])exec\s/.test(command)) {
    throw new Error(`--peer ${name}: start the broker with exec, or its shell is measured in its place`);
  }
  return {
    name,
    variant,
    protocols,
    transports: ['tcp'],
    start: (site) => site.start(['sh', '-c', command]),
  };
}

export function labelOf({ name, variant }: Pick<Broker, 'name' | 'variant'>): string {
  return variant === undefined ? name : `${name}/${variant}`;
}

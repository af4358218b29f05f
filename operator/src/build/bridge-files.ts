import { type Bridge, bridgeOptions } from '../resources/bridge.js';
import type { Broker } from '../resources/kinds.js';
import { clientIdOf } from './links.js';
import { DIRECTORIES } from './names.js';
import { Problem } from './problem.js';
import { checkedToml } from './toml.js';

/** How a bridge reaches its remote broker, with the contents of the Secrets that it takes. */
export interface Remote {
  readonly addresses: readonly string[];
  readonly username?: string;
  readonly password?: string;
  readonly clientId?: string;
  readonly tls?: {
    readonly ca?: string;
    readonly cert?: string;
    readonly key?: string;
    readonly serverName?: string;
  };
}

/** No bridge's name has a `_`. */
export function isFileOf({ name }: Bridge, file: string): boolean {
  return file.startsWith(`${name}_`);
}

/** A bridge's entries in the Secret `<name>-bridges`, which pods reread without a restart. */
export function bridgeFiles(broker: Broker, bridge: Bridge, remote: Remote): Record<string, string> {
  const { addresses, username, password, clientId, tls } = remote;
  if (password !== undefined && !/^[^\r\n]+[\r\n]*$/.test(password)) {
    throw new Problem('InvalidSecret', 'the password must be one line');
  }
  const files: Record<string, string> = {};
  const file = (suffix: string, contents: string | undefined): string | undefined => {
    if (contents === undefined) return undefined;
    files[`${bridge.name}_${suffix}`] = contents;
    return `${DIRECTORIES.bridges}/${bridge.name}_${suffix}`;
  };
  const table = {
    name: bridge.name,
    addresses,
    username,
    client_id: clientId ?? clientIdOf(broker, bridge),
    ...bridgeOptions.toToml(bridge),
    password_file: file('password', password),
    tls: tls && {
      enabled: true,
      server_name: tls.serverName,
      ca_path: file('ca.crt', tls.ca),
      cert_path: file('tls.crt', tls.cert),
      key_path: file('tls.key', tls.key),
    },
    topics: bridge.topics.map(({ localPrefix, remotePrefix, ...topic }) => ({
      ...topic,
      local_prefix: localPrefix,
      remote_prefix: remotePrefix,
    })),
  };
  file('bridge.toml', checkedToml({ bridges: [table] }));
  return files;
}

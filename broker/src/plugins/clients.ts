import type { Config } from '../config/schema.js';
import { resolveListeners } from '../config/sections/listeners.js';
import { DEFAULT_VHOST, type LoginRequest, type Principal } from '../session/access.js';
import { sessionKey } from '../session/session.js';
import type { Peer } from '../session/transport.js';
import type { Plugin } from './plugin.js';
import { Caller } from './pool/call.js';
import type { ClientInfo } from './world.js';

interface Entrance {
  readonly address: string;
  readonly tls: boolean;
  readonly mountPoint: string | undefined;
  readonly plugins: readonly Plugin[];
}

function withPort(address: string, port: number | undefined): string {
  return `${address.includes(':') ? `[${address}]` : address}:${port}`;
}

/** Which plugins each client goes through, and what they are told about it. */
export class Clients {
  private readonly plugins: readonly Plugin[];
  private readonly entrances = new Map<string, Entrance>();
  private readonly callers = new WeakMap<Principal, Caller>();
  private logins = 0;

  constructor(config: Config, plugins: readonly Plugin[]) {
    this.plugins = plugins;
    for (const listener of resolveListeners(config)) {
      this.entrances.set(listener.name, {
        address: listener.path ?? withPort(listener.host, listener.port),
        tls: listener.tls !== undefined,
        mountPoint: listener.mount_point || undefined,
        plugins: plugins.filter(({ name }) => listener.plugins?.includes(name) ?? true),
      });
    }
  }

  /** What comes from no configured listener, such as over a bridge, goes through all. */
  pluginsOf({ listener }: { readonly listener: string }): readonly Plugin[] {
    return this.entrances.get(listener)?.plugins ?? this.plugins;
  }

  callerFor(principal: Principal): Caller {
    const { clientId, username } = principal;
    return this.callers.get(principal) ?? this.remember(principal, { clientId, username });
  }

  arrived(principal: Principal, peer: Peer, version: number): Caller {
    const { clientId, username, listener } = principal;
    return this.remember(principal, { clientId, username, ...this.describe(listener, peer, version) });
  }

  left(principal: Principal): void {
    this.callers.delete(principal);
  }

  /** The user name is only claimed, unless the client authenticates again. A lane of its own keeps impostors apart. */
  callerOfLogin({ listener, peer, version, clientId, username, current }: LoginRequest): Caller {
    return new Caller(`login ${this.logins++}`, current?.vhost ?? DEFAULT_VHOST, {
      clientId,
      username: current === undefined ? username : current.username,
      ...this.describe(listener, peer, version),
    });
  }

  private remember(principal: Principal, client: ClientInfo): Caller {
    const caller = new Caller(sessionKey(principal), principal.vhost, client);
    this.callers.set(principal, caller);
    return caller;
  }

  private describe(listener: string, peer: Peer, version: number): Pick<ClientInfo, 'peer' | 'connection'> {
    const entrance = this.entrances.get(listener);
    return {
      peer: peer.address && withPort(peer.address, peer.port),
      connection: {
        listener: entrance?.address ?? listener,
        protocolVersion: version,
        tls: entrance?.tls ?? false,
        certificate: peer.provenUsername,
        mountPoint: entrance?.mountPoint,
      },
    };
  }
}

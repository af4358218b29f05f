import { randomBytes } from 'node:crypto';
import type { FastifyRequest } from 'fastify';
import { LRUCache } from 'lru-cache';
import type { Admin } from '../admin.js';
import type { Caller } from '../context.js';
import { Administrators, type Credentials, NotLoggedIn } from './administrators.js';

const MAX_TOKENS = 1000;
const TOKEN_LIFETIME_MS = 12 * 3_600_000;

function schemeValue({ headers }: FastifyRequest, scheme: string): string | undefined {
  const [name, value] = headers.authorization?.split(/ +/) ?? [];
  return name?.toLowerCase() === scheme ? value : undefined;
}

function basicCredentials(request: FastifyRequest): Credentials | undefined {
  const bytes = Buffer.from(schemeValue(request, 'basic') ?? '', 'base64');
  const colon = bytes.indexOf(':');
  // A copy, because a small buffer is part of a pool that a token would keep alive.
  const password = Buffer.from(Uint8Array.from(bytes.subarray(colon + 1)).buffer);
  return colon === -1 ? undefined : { username: bytes.toString('utf8', 0, colon), password };
}

/**
 * Reads the login of a request. A token stands for credentials that are checked again at each use, so a
 * browser keeps no password, and a changed password or right holds at once.
 */
export class Logins {
  private readonly admin: Admin;
  private readonly administrators: Administrators;
  private readonly tokens = new LRUCache<string, Credentials>({
    max: MAX_TOKENS,
    ttl: TOKEN_LIFETIME_MS,
    ttlAutopurge: true,
  });

  constructor(admin: Admin) {
    this.admin = admin;
    this.administrators = new Administrators(admin.process.config);
  }

  async callerOf(request: FastifyRequest): Promise<Caller> {
    const serving = this.admin.serving();
    const { socket } = request;
    const credentials = basicCredentials(request) ?? this.tokens.get(schemeValue(request, 'bearer') ?? '');
    // A browser first asks with no login, so that is no failure.
    if (credentials === undefined) throw this.administrators.notLoggedIn(serving);
    const origin = { address: socket.remoteAddress, isAbandoned: (): boolean => socket.destroyed };
    try {
      return await this.administrators.admit(serving, credentials, origin);
    } catch (error) {
      if (error instanceof NotLoggedIn) this.revokeToken(request);
      throw error;
    }
  }

  /** For a request that `callerOf` has admitted. A token cannot prolong itself. */
  issueToken(request: FastifyRequest): string {
    const credentials = basicCredentials(request);
    if (credentials === undefined) throw new NotLoggedIn('a token needs Basic authentication');
    const token = randomBytes(32).toString('base64url');
    this.tokens.set(token, credentials);
    return token;
  }

  revokeToken(request: FastifyRequest): void {
    this.tokens.delete(schemeValue(request, 'bearer') ?? '');
  }
}

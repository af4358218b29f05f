import type { KeyObject } from 'node:crypto';
import { decodeProtectedHeader, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { ConfigError } from '../../config/error.js';
import type { JwtSettings } from '../../config/sections/auth-services.js';
import { Reason } from '../../mqtt/reason.js';
import { type FileContext, loadReloadable } from '../files.js';
import { failedLogin, type Outcome, refusal } from '../outcome.js';
import { readPublicKey, readSecret } from './key-files.js';

/** Undefined while no key is to be had. */
type KeySource = () => Promise<JWTVerifyGetKey | undefined>;

async function loadKeys(settings: JwtSettings, timeoutMs: number, context: FileContext): Promise<KeySource> {
  const { secret_file, public_key_file, jwks_url: url = '', algorithms } = settings;
  const file = secret_file ?? public_key_file;
  if (file !== undefined) {
    const read = (): KeyObject => (secret_file ? readSecret(file) : readPublicKey(file, algorithms));
    const key = loadReloadable(context, 'jwt', [file], read);
    return async () => () => key.value;
  }
  const [{ KeySet }, { HttpClient, tlsPaths }] = await Promise.all([
    import('./key-set.js'),
    import('../http/client.js'),
  ]);
  const set = new KeySet({
    url,
    client: loadReloadable(context, 'jwt', tlsPaths(settings), () => new HttpClient(settings)),
    refreshMs: settings.jwks_refresh_seconds * 1000,
    // The rest of the login's time is for going on with the old set.
    timeoutMs: timeoutMs * 0.8,
    log: context.log,
  });
  if (!context.checking) void set.current();
  else {
    await set.fetch().catch((cause: Error) => {
      throw new ConfigError({ file: url }, `cannot fetch the JWT key set: ${cause.message}`, { cause });
    });
  }
  return () => set.current();
}

/** Logins by JSON Web Token. */
export class TokenLogin {
  private readonly settings: JwtSettings;
  private readonly keys: KeySource;

  private constructor(settings: JwtSettings, keys: KeySource) {
    this.settings = settings;
    this.keys = keys;
  }

  static async load(settings: JwtSettings, timeoutMs: number, context: FileContext): Promise<TokenLogin> {
    return new TokenLogin(settings, await loadKeys(settings, timeoutMs, context));
  }

  /** Any other password is left to the next check. */
  isToken(password: string): boolean {
    try {
      return /^[\w-]+\.[\w-]*\.[\w-]*$/.test(password) && 'alg' in decodeProtectedHeader(password);
    } catch {
      return false;
    }
  }

  /** The token must name `expectedName`, if there is one. */
  async verify(token: string, expectedName: string | undefined): Promise<Outcome> {
    const { username_claim, disconnect_on_expiry, leeway_seconds } = this.settings;
    const keys = await this.keys();
    if (keys === undefined) return refusal(Reason.serverUnavailable, 'the JWT key set is not available');
    let claims: JWTPayload;
    try {
      claims = await this.claimsOf(token, keys);
    } catch (error) {
      // A fleet whose issuer has just changed keys would otherwise get its address banned.
      const refuse = error instanceof errors.JWKSNoMatchingKey ? refusal : failedLogin;
      return refuse(Reason.badUserNameOrPassword, `bad token: ${(error as Error).message}`);
    }
    const username = claims[username_claim];
    if (
      typeof username !== 'string' ||
      !/^[^\0]+$/.test(username) ||
      username !== (expectedName ?? username)
    ) {
      return failedLogin(Reason.badUserNameOrPassword, `the token's ${username_claim} is not the user name`);
    }
    const expiresAtMs = disconnect_on_expiry ? ((claims.exp ?? 0) + leeway_seconds) * 1000 : undefined;
    return { kind: 'proof', source: 'token', username, expiresAtMs };
  }

  private async claimsOf(token: string, keys: JWTVerifyGetKey): Promise<JWTPayload> {
    const { algorithms, issuer, audience, leeway_seconds } = this.settings;
    const options = { algorithms, issuer, audience, clockTolerance: leeway_seconds, requiredClaims: ['exp'] };
    try {
      return (await jwtVerify(token, keys, options)).payload;
    } catch (error) {
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
      // A token without `kid` may be signed by any key of the set.
      for await (const key of error) {
        const verified = await jwtVerify(token, key, options).catch(() => undefined);
        if (verified) return verified.payload;
      }
      throw error;
    }
  }
}

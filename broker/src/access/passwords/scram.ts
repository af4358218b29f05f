import { randomBytes } from 'node:crypto';
import { Reason } from '../../mqtt/reason.js';
import type { LoginRequest } from '../../session/access.js';
import { failedLogin, type Outcome, type Refusal, WRONG_CREDENTIALS } from '../outcome.js';
import type { Account } from './directory.js';
import { decode, digest, sameBytes } from './hash.js';
import {
  hmac,
  SCRAM_ITERATIONS,
  SCRAM_SALT_BYTES,
  type ScramKeys,
  saslPrepared,
  scramKeysOf,
} from './scram-keys.js';

export const SCRAM = 'SCRAM-SHA-256';
export const SCRAM_PLUS = 'SCRAM-SHA-256-PLUS';

export interface ScramServer {
  find(username: string): Account | undefined;
  /** Gives unknown users a salt that stays the same, as a real one would. */
  readonly decoySecret: Buffer;
  readonly requireChannelBinding: boolean;
}

// RFC 5802 section 7. The `m=` extension is mandatory to understand, so it does not match.
const CLIENT_FIRST = /^((n|y|p=[^,]+),(?:a=([^,]+))?,)(n=([^,]+),r=([\x21-\x2b\x2d-\x7e]+)(?:,.*)?)$/s;
const CLIENT_FINAL = /^(c=([^,]+),r=([^,]+)(?:,.*)?),p=([^,]+)$/s;

const MAX_MESSAGE_BYTES = 4096;

const MALFORMED = failedLogin(Reason.malformedPacket, 'malformed SCRAM message');
const BINDING_MISMATCH = failedLogin(Reason.malformedPacket, 'the SCRAM channel binding does not match');

function parse(pattern: RegExp, data: Buffer | undefined): readonly string[] {
  return (data && data.length <= MAX_MESSAGE_BYTES && pattern.exec(data.toString())) || [];
}

/** The bytes that the client must bind the exchange to, given its GS2 flag. */
function channelBinding({ method, peer }: LoginRequest, flag: string, required: boolean): Buffer | Refusal {
  if (method === SCRAM_PLUS) {
    if (!peer.channelBinding)
      return failedLogin(Reason.badAuthenticationMethod, `${SCRAM_PLUS} needs TLS 1.3`);
    return flag === 'p=tls-exporter' ? peer.channelBinding() : BINDING_MISMATCH;
  }
  if (flag.startsWith('p=')) return BINDING_MISMATCH;
  // `y` means that the client could bind but was led to think that we cannot: a downgrade.
  if (peer.channelBinding && (required || flag === 'y')) {
    return failedLogin(Reason.badAuthenticationMethod, `this connection must use ${SCRAM_PLUS}`);
  }
  return Buffer.alloc(0);
}

function decoyKeys(secret: Buffer, username: string): ScramKeys {
  const salt = hmac(secret, username).subarray(0, SCRAM_SALT_BYTES);
  return { iterations: SCRAM_ITERATIONS, salt, storedKey: randomBytes(32), serverKey: randomBytes(32) };
}

function provesKey(proof: Buffer, keys: ScramKeys, transcript: string): boolean {
  const signature = hmac(keys.storedKey, transcript);
  const clientKey = Buffer.from(proof.map((byte, index) => byte ^ (signature[index] ?? 0)));
  return sameBytes(digest('sha256', clientKey), keys.storedKey);
}

/** The server's side of RFC 7677, with the channel binding of RFC 9266. */
export async function startScram(request: LoginRequest, server: ScramServer): Promise<Outcome> {
  const [, header = '', flag = '', actingAs, clientFirst, escapedName, clientNonce] = parse(
    CLIENT_FIRST,
    request.data,
  );
  if (escapedName === undefined || /=(?!2C|3D)/.test(escapedName)) return MALFORMED;
  const binding = channelBinding(request, flag, server.requireChannelBinding);
  if (!Buffer.isBuffer(binding)) return binding;
  const writtenName = escapedName.replaceAll('=2C', ',').replaceAll('=3D', '=');
  const username = await saslPrepared(writtenName);
  if (username === undefined) return MALFORMED;
  const connectName = request.current ? undefined : request.username;
  if (
    (actingAs ?? escapedName) !== escapedName ||
    ![undefined, writtenName, username].includes(connectName)
  ) {
    return failedLogin(Reason.badUserNameOrPassword, 'the SCRAM user name differs from the other one given');
  }

  const account = server.find(username);
  const decoy = decoyKeys(server.decoySecret, username);
  const keys = scramKeysOf(account) ?? decoy;
  const nonce = clientNonce + randomBytes(18).toString('base64');
  const serverFirst = `r=${nonce},s=${keys.salt.toString('base64')},i=${keys.iterations}`;

  const next = (data: Buffer | undefined): Outcome => {
    const [, withoutProof, bound, echoedNonce, proof] = parse(CLIENT_FINAL, data);
    if (proof === undefined || echoedNonce !== nonce) return MALFORMED;
    if (!sameBytes(decode(bound), Buffer.concat([Buffer.from(header), binding]))) return BINDING_MISMATCH;
    const transcript = `${clientFirst},${serverFirst},${withoutProof}`;
    if (!provesKey(decode(proof), keys, transcript) || server.find(username)?.hash !== account?.hash) {
      return WRONG_CREDENTIALS;
    }
    const serverFinal = `v=${hmac(keys.serverKey, transcript).toString('base64')}`;
    return { kind: 'proof', source: 'directory', username, data: Buffer.from(serverFinal) };
  };
  return { kind: 'challenge', data: Buffer.from(serverFirst), next };
}

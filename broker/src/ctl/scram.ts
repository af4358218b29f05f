import { randomBytes } from 'node:crypto';
import { decode, digest, pbkdf2Async, sameBytes } from '../access/passwords/hash.js';
import { hmac, saslPrepared } from '../access/passwords/scram-keys.js';
import { Exit, Failure } from './failure.js';

/** RFC 7677's least, since fewer would let a false broker guess the password cheaply. */
const MIN_ITERATIONS = 4096;
const MAX_ITERATIONS = 10_000_000;
const SERVER_FIRST = /^r=([^,]+),s=([^,]+),i=(\d+)(?:,.*)?$/s;

/** The client's side of SCRAM-SHA-256. */
export class ScramClient {
  readonly first: Buffer;
  private readonly nonce: string;
  private readonly bare: string;
  private readonly bound: Buffer;
  private readonly password: string;
  private serverSignature: Buffer | undefined;

  /** `binding` is the connection's `tls-exporter` value, for SCRAM-SHA-256-PLUS. */
  constructor(
    username: string,
    password: string,
    binding: Buffer | undefined,
    nonce = randomBytes(18).toString('base64'),
  ) {
    const header = binding === undefined ? 'n,,' : 'p=tls-exporter,,';
    this.nonce = nonce;
    this.bare = `n=${username.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=${nonce}`;
    this.first = Buffer.from(header + this.bare);
    this.bound = Buffer.concat([Buffer.from(header), binding ?? Buffer.alloc(0)]);
    this.password = password;
  }

  async answer(challenge: Buffer | undefined): Promise<Buffer> {
    const [serverFirst, nonce, salt, rounds] = SERVER_FIRST.exec(challenge?.toString() ?? '') ?? [];
    const iterations = Number(rounds);
    if (!nonce?.startsWith(this.nonce) || iterations < MIN_ITERATIONS || iterations > MAX_ITERATIONS) {
      throw new Failure(Exit.unreachable, "the broker's SCRAM challenge is malformed or unsafe");
    }
    const password = await saslPrepared(this.password);
    if (password === undefined)
      throw new Failure(Exit.usage, 'the password has characters that SCRAM forbids');
    const salted = await pbkdf2Async(password, decode(salt), iterations, 32, 'sha256');
    const withoutProof = `c=${this.bound.toString('base64')},r=${nonce}`;
    const transcript = `${this.bare},${serverFirst},${withoutProof}`;
    const clientKey = hmac(salted, 'Client Key');
    const signature = hmac(digest('sha256', clientKey), transcript);
    const proof = Buffer.from(clientKey.map((byte, index) => byte ^ (signature[index] ?? 0)));
    this.serverSignature = hmac(hmac(salted, 'Server Key'), transcript);
    return Buffer.from(`${withoutProof},p=${proof.toString('base64')}`);
  }

  /** Throws unless the broker has shown that it holds this user's keys. */
  verify(serverFinal: Buffer | undefined): void {
    const [, signature] = /^v=([^,]+)/.exec(serverFinal?.toString() ?? '') ?? [];
    if (this.serverSignature !== undefined && sameBytes(decode(signature), this.serverSignature)) return;
    throw new Failure(Exit.unreachable, 'the broker did not prove that it knows this user');
  }
}

import { createPublicKey, createSecretKey, type KeyObject } from 'node:crypto';
import { ConfigError } from '../../config/error.js';
import { JWT_KEY_KINDS, type JwtSettings } from '../../config/sections/auth-services.js';
import { readPem } from '../../listeners/tls/pem.js';
import { readBytes } from '../files.js';

const MIN_SECRET_BYTES = 32;
const MIN_RSA_BITS = 2048;
const CURVES: Readonly<Record<string, string>> = { ES256: 'prime256v1', ES384: 'secp384r1' };

export function readSecret(file: string): KeyObject {
  // Latin-1 keeps the bytes of a binary secret, while what an editor added is taken off.
  const written = readBytes(file).toString('latin1');
  const secret = Buffer.from(written.replace(/^\xef\xbb\xbf|\r?\n$/g, ''), 'latin1');
  if (secret.length < MIN_SECRET_BYTES) {
    throw new ConfigError(
      { file },
      `a JWT secret needs ${MIN_SECRET_BYTES} bytes, and this has ${secret.length}`,
    );
  }
  if (written.includes('-----BEGIN ')) {
    throw new ConfigError({ file }, 'holds a PEM key, which belongs in public_key_file and is no secret');
  }
  return createSecretKey(secret);
}

export function readPublicKey(file: string, algorithms: JwtSettings['algorithms']): KeyObject {
  const [key, another] = readPem(file, 'PUBLIC KEY', ({ pem }) => createPublicKey(pem));
  if (key === undefined || another)
    throw new ConfigError({ file }, 'must hold one key; jwks_url serves several');
  const { namedCurve, modulusLength = MIN_RSA_BITS } = key.asymmetricKeyDetails ?? {};
  if (
    !algorithms.some((name) => JWT_KEY_KINDS[name] === key.asymmetricKeyType && CURVES[name] === namedCurve)
  ) {
    const kind = namedCurve ?? key.asymmetricKeyType;
    throw new ConfigError({ file }, `its ${kind} key does not suit ${algorithms.join(', ')}`);
  }
  if (modulusLength < MIN_RSA_BITS) throw new ConfigError({ file }, `an RSA key needs ${MIN_RSA_BITS} bits`);
  return key;
}

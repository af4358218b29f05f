import { ConfigError } from '../../config/error.js';
import { readText } from '../../config/read-text.js';

export interface PemBlock {
  readonly der: Buffer;
  /** The block as OpenSSL likes it, whatever indentation and line ends the file had. */
  readonly pem: string;
}

export function toPem(label: string, der: Buffer): string {
  return `-----BEGIN ${label}-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END ${label}-----\n`;
}

/** Parses each block of a file whose label ends in `kind`, such as `CERTIFICATE`. There must be one at least. */
export function readPem<T>(file: string, kind: string, parse: (block: PemBlock) => T): T[] {
  const parsed: T[] = [];
  // Base64 decoding skips a `#`, so a certificate that was commented out would still be trusted.
  const text = readText(file).replace(/^[ \t]*#.*/gm, '');
  for (const section of text.split('-----BEGIN ').slice(1)) {
    const [label = ''] = section.split('-----', 1);
    if (!label.endsWith(kind)) continue;
    try {
      const end = section.indexOf(`-----END ${label}-----`);
      if (end === -1) throw new Error('it has no END line');
      const body = section.slice(label.length + '-----'.length, end);
      if (label.startsWith('ENCRYPTED') || body.includes(',ENCRYPTED')) {
        throw new Error('it is encrypted; remove the passphrase with `openssl pkey`');
      }
      const der = Buffer.from(body, 'base64');
      parsed.push(parse({ der, pem: toPem(label, der) }));
    } catch (cause) {
      throw new ConfigError({ file, option: `${kind} ${parsed.length + 1}` }, (cause as Error).message, {
        cause,
      });
    }
  }
  const ends = text.match(/-----END [A-Z\d ]*-----/g)?.filter((line) => line.endsWith(`${kind}-----`)) ?? [];
  if (ends.length > parsed.length) throw new ConfigError({ file }, `one ${kind} has no BEGIN line`);
  if (parsed.length === 0) throw new ConfigError({ file }, `holds no ${kind} in PEM form`);
  return parsed;
}

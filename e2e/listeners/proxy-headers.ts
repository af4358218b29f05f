import ipaddr from 'ipaddr.js';

export const V2_SIGNATURE = Buffer.from('0d0a0d0a000d0a515549540a', 'hex');

function uint16(value: number): Buffer {
  return Buffer.of(value >> 8, value & 0xff);
}

export function tlv(type: number, value: Buffer): Buffer {
  return Buffer.concat([Buffer.of(type), uint16(value.length), value]);
}

/** `flags` 7 says that TLS was used and a certificate seen; `verify` 0, that it was good. */
export function sslTlv(commonName: string | Buffer, { flags = 7, verify = 0 } = {}): Buffer {
  const inner = [tlv(0x21, Buffer.from('TLSv1.3')), tlv(0x22, Buffer.from(commonName))];
  return tlv(0x20, Buffer.concat([Buffer.of(flags, 0, 0, 0, verify), ...inner]));
}

export function rawHeaderV2(command: number, family: number, body: Buffer): Buffer {
  return Buffer.concat([V2_SIGNATURE, Buffer.of(command, family), uint16(body.length), body]);
}

export function headerV2(address: string, port = 4321, tlvs: Buffer[] = []): Buffer {
  const source = Buffer.from(ipaddr.parse(address).toByteArray());
  const body = Buffer.concat([source, Buffer.alloc(source.length, 1), uint16(port), uint16(1883), ...tlvs]);
  return rawHeaderV2(0x21, source.length === 4 ? 0x11 : 0x21, body);
}

export function headerV1(address: string, port = 4321): Buffer {
  const [family, destination] = address.includes(':') ? ['TCP6', '::1'] : ['TCP4', '127.0.0.1'];
  return Buffer.from(`PROXY ${family} ${address} ${destination} ${port} 1883\r\n`);
}

export const LOCAL_HEADER = rawHeaderV2(0x20, 0, Buffer.alloc(0));

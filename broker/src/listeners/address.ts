import ipaddr from 'ipaddr.js';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

function parse(address: string): Address {
  // The library's parser, which knows every old spelling, takes ten times as long.
  if (!address.includes(':')) return new ipaddr.IPv4(address.split('.').map(Number));
  return ipaddr.process(address.replace(/%.*/, ''));
}

/** One spelling for each address: no zone, and an IPv4 client of an IPv6 socket as its IPv4 address. */
export function plainAddress(address: string): string {
  return address.includes(':') ? parse(address).toString() : address;
}

/** What counts as one client for limits and bans: an IPv4 address, or an IPv6 block such as `2001:db8::/64`. */
export function addressGroup(address: string): string {
  if (!address.includes(':')) return address;
  const parsed = parse(address);
  if (parsed instanceof ipaddr.IPv4) return parsed.toString();
  return `${new ipaddr.IPv6([...parsed.parts.slice(0, 4), 0, 0, 0, 0])}/64`;
}

export function isLoopback(address: string): boolean {
  return parse(address).range() === 'loopback';
}

function parseBlock(block: string): [Address, number] {
  const [written, bits] = ipaddr.parseCIDR(
    block.includes('/') ? block : `${block}/${block.includes(':') ? 128 : 32}`,
  );
  const isMapped = written instanceof ipaddr.IPv6 && written.isIPv4MappedAddress() && bits >= 96;
  return isMapped ? [written.toIPv4Address(), bits - 96] : [written, bits];
}

/** Tests addresses against addresses and CIDR blocks. Unlike in `net.BlockList`, `::/0` holds no IPv4 address. */
export function addressMatcher(blocks: readonly string[]): (address: string) => boolean {
  const ranges = blocks.map(parseBlock);
  return (address: string): boolean => {
    const parsed = parse(address);
    return ranges.some(([start, bits]) => start.kind() === parsed.kind() && parsed.match(start, bits));
  };
}

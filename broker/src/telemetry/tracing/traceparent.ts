import type { Bytes } from '../../mqtt/bytes.js';
import { PacketType } from '../../mqtt/packet.js';
import { PROPERTIES, skipProperty, userPropertyHead } from '../../mqtt/properties.js';
import { NONE, type PublishFrame } from '../../mqtt/publish-frame.js';
import { Reader } from '../../mqtt/reader.js';
import { TRACEPARENT_LENGTH } from './sampling.js';

/** 14 bytes, so it can be compared in pairs. */
const HEAD = userPropertyHead('traceparent');
const HEAD_BYTES = HEAD.buffer.length;
const SHORTEST_BYTES = HEAD_BYTES + 2 + TRACEPARENT_LENGTH;

const reader = new Reader(HEAD, 0, 0);

function startsWithHead({ view }: Bytes, at: number): boolean {
  for (let index = 0; index < HEAD_BYTES; index += 2) {
    if (view.getUint16(at + index) !== HEAD.view.getUint16(index)) return false;
  }
  return true;
}

/** Where the value of a message's `traceparent` starts, or NONE. It decodes nothing. */
export function findTraceparent({ source, propertiesStart, payloadStart }: PublishFrame): number {
  const { view } = source;
  for (let at = propertiesStart; at + SHORTEST_BYTES <= payloadStart; ) {
    if (view.getUint8(at) === PROPERTIES.userProperties.id) {
      const valueAt = at + 3 + view.getUint16(at + 1) + 2;
      const valueBytes = view.getUint16(valueAt - 2);
      if (startsWithHead(source, at)) return valueBytes >= TRACEPARENT_LENGTH ? valueAt : NONE;
      at = valueAt + valueBytes;
    } else {
      reader.bytes = source;
      reader.offset = at;
      reader.end = payloadStart;
      skipProperty(reader, PacketType.publish, 0);
      at = reader.offset;
    }
  }
  return NONE;
}

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Bytes } from '../mqtt/bytes.js';
import {
  HEAD_BYTES,
  packGuestMessage,
  readGuestMessage,
  readMessage,
  writeMessage,
} from './packed-message.js';
import { QOS_NAMES } from './world.js';

const limits = { maxBytes: 100_000, maxQos: 2, retainAvailable: true };
const text = fc.string({ unit: 'grapheme' }).filter((each) => !each.includes('\0'));
const topic = text.filter((each) => /^[^$+#][^+#]*$/.test(each));
const maybe = (value) => fc.option(value, { nil: undefined });
const messages = fc.record({
  topic,
  payload: fc.oneof(fc.uint8Array(), fc.constant(new Uint8Array(20_000).fill(7))),
  qos: fc.constantFrom(...QOS_NAMES),
  retain: fc.boolean(),
  payloadIsUtf8: fc.boolean(),
  messageExpiry: maybe(fc.integer({ min: 0, max: 0xffff_ffff })),
  contentType: maybe(text),
  responseTopic: maybe(topic),
  correlationData: maybe(fc.uint8Array().map((bytes) => Buffer.from(bytes))),
  userProperties: fc.array(fc.tuple(text, text)),
});

test("a plugin's message reaches the next plugin unchanged", () => {
  fc.assert(
    fc.property(messages, (given) => {
      const message = readMessage(packGuestMessage(given, limits), undefined);
      const bytes = Bytes.allocate(3 + HEAD_BYTES + message.size);
      writeMessage(message, bytes, 3);
      const { payload, ...fields } = readGuestMessage(bytes, 3, bytes.buffer.length);
      expect({ ...fields, payload: Buffer.compare(payload, given.payload) }).toEqual({
        ...given,
        payload: 0,
      });
    }),
    { seed: 8 },
  );
});

const plain = {
  topic: 't',
  payload: new Uint8Array(),
  qos: 'exactly-once',
  retain: false,
  userProperties: [],
};

test.each([
  [{ topic: 'a\0' }, 'its topic is'],
  [{ topic: 'x'.repeat(65_536) }, 'its topic is'],
  [{ responseTopic: 'a/#' }, 'responseTopic has a forbidden value'],
  [{ contentType: 'a\0' }, 'its properties are not valid'],
  [{ correlationData: new Uint8Array(65_536) }, 'over 65535 bytes'],
  [{ retain: true }, 'retain_available is false'],
])('a message that no client could send is refused (%#)', (fields, problem) => {
  expect(() => packGuestMessage({ ...plain, ...fields }, { ...limits, retainAvailable: false })).toThrow(
    problem,
  );
});

test('QoS is lowered to max_qos, and a message may stay on its own $ topic', () => {
  const packed = packGuestMessage({ ...plain, topic: '$own' }, { ...limits, maxQos: 1 }, '$own');
  expect(readMessage(packed, undefined)).toMatchObject({ topic: '$own', qos: 1 });
});

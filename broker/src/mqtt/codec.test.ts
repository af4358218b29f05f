import fc from 'fast-check';
import { generate, type Packet, parser } from 'mqtt-packet';
import { expect, test } from 'vitest';
import { fuzzRuns } from '../../../e2e/support/fuzz.js';
import { Bytes, copyBytes } from './bytes.js';
import { decodePacket } from './decode.js';
import { encodePacket } from './encode.js';
import { PacketType, type Version } from './packet.js';
import { MAX_PACKET_BYTES, PublishEncoder, publishFirstByte } from './publish-encoder.js';
import { PublishFrame } from './publish-frame.js';
import { ProtocolError } from './reason.js';
import { PacketSplitter } from './splitter.js';
import { checkTopicBytes } from './topic.js';

const SEED = 20_270_104;

const versions = fc.constantFrom<Version>(3, 4, 5);
const text = fc.string({ unit: fc.constantFrom('a', 'Z', '0', ' ', 'é', '温', '😀'), minLength: 1 });
const topic = fc.array(text, { minLength: 1, maxLength: 4 }).map((levels) => levels.join('/'));
const smallBytes = fc.uint8Array({ minLength: 1 }).map((bytes) => Buffer.from(bytes));
// These sizes lie around each length of the length field, and each way of copying.
const payload = fc
  .tuple(smallBytes, fc.constantFrom(0, 7, 8, 100, 127, 200, 4097, 16_384, 70_000))
  .map(([pattern, size]) => Buffer.alloc(size, pattern));
const messageId = fc.integer({ min: 1, max: 65_535 });
const qos = fc.constantFrom(0, 1, 2);
const uint32 = fc.integer({ min: 1, max: 2 ** 32 - 1 });
const userProperties = fc.dictionary(fc.constantFrom('k', 'clé'), text, {
  minKeys: 1,
  noNullPrototype: true,
});
const some = (fields: Record<string, fc.Arbitrary<unknown>>) => fc.record(fields, { requiredKeys: [] });
const messageProperties = {
  payloadFormatIndicator: fc.boolean(),
  messageExpiryInterval: uint32,
  contentType: text,
  responseTopic: topic,
  correlationData: smallBytes,
  userProperties,
};

function packetOf(cmd: string, fields: Record<string, fc.Arbitrary<unknown>>) {
  return fc.record({ cmd: fc.constant(cmd), ...fields }) as unknown as fc.Arbitrary<Packet>;
}

const publish = packetOf('publish', {
  topic,
  payload,
  qos,
  retain: fc.boolean(),
  messageId,
  properties: some(messageProperties),
});

function packetsOf(version: Version): fc.Arbitrary<Packet> {
  const options = { nl: fc.boolean(), rap: fc.boolean(), rh: qos };
  const will = { topic, payload: smallBytes, qos, retain: fc.boolean() };
  return fc.oneof(
    publish,
    publish,
    packetOf('connect', {
      protocolId: fc.constant(version === 3 ? 'MQIsdp' : 'MQTT'),
      protocolVersion: fc.constant(version),
      clientId: text,
      clean: fc.boolean(),
      keepalive: fc.nat(65_535),
      username: text,
      password: fc.option(smallBytes, { nil: undefined }),
      will: fc.option(
        fc.record({ ...will, properties: some({ ...messageProperties, willDelayInterval: uint32 }) }),
        { nil: undefined },
      ),
      properties: some({ sessionExpiryInterval: uint32, receiveMaximum: messageId, userProperties }),
    }),
    packetOf('connack', {
      sessionPresent: version === 3 ? fc.constant(false) : fc.boolean(),
      [version === 5 ? 'reasonCode' : 'returnCode']: fc.constant(0),
      properties: some({ assignedClientIdentifier: text, maximumPacketSize: uint32, reasonString: text }),
    }),
    ...['puback', 'pubrec', 'pubrel', 'pubcomp'].map((cmd) =>
      packetOf(cmd, { messageId, reasonCode: fc.constantFrom(0, /ack|rec/.test(cmd) ? 0x97 : 0x92) }),
    ),
    packetOf('subscribe', {
      messageId,
      subscriptions: fc.array(fc.record({ topic, qos, ...(version === 5 && options) }), { minLength: 1 }),
      properties: some({ subscriptionIdentifier: fc.integer({ min: 1, max: 268_435_455 }) }),
    }),
    packetOf('suback', { messageId, granted: fc.array(fc.constantFrom(0, 1, 2, 0x80), { minLength: 1 }) }),
    packetOf('unsubscribe', { messageId, unsubscriptions: fc.array(topic, { minLength: 1 }) }),
    packetOf('pingreq', {}),
    // mqtt-packet reads on into the next packet when a DISCONNECT leaves its properties out.
    packetOf('disconnect', {
      reasonCode: fc.constantFrom(0, 4),
      properties: fc.record({ reasonString: text }),
    }),
  );
}

/** What mqtt-packet makes of some bytes, without the lengths, which may differ for one meaning. */
function oracle(bytes: Buffer, protocolVersion: Version): Packet[] {
  const packets: Packet[] = [];
  parser({ protocolVersion })
    .on('packet', (packet) => packets.push({ ...packet, length: 0 }))
    .parse(bytes);
  // Comparing hex is far quicker than comparing buffers byte by byte.
  return packets.map((packet) =>
    packet.cmd === 'publish' ? { ...packet, payload: packet.payload.toString('hex') } : packet,
  );
}

/** Reads chunks with our codec, and writes each packet again in version `to`. */
function transcode(chunks: Buffer[], from: Version, to: Version, identifiers?: number[]): Buffer {
  const written: Buffer[] = [];
  const sink = {
    block: Bytes.allocate(0),
    reserve(size: number) {
      this.block = Bytes.allocate(size);
      written.push(this.block.buffer);
      return 0;
    },
    forward: ({ buffer }: Bytes, start: number, end: number) =>
      void written.push(Buffer.from(buffer.subarray(start, end))),
  };
  const encoder = new PublishEncoder(sink, to, MAX_PACKET_BYTES, 0, 0);
  const frame = new PublishFrame();
  const splitter = new PacketSplitter({
    admit() {},
    packet(bytes, start, bodyStart, end) {
      if (bytes.view.getUint8(start) >> 4 === PacketType.publish) {
        frame.parse(bytes, start, bodyStart, end, from);
        checkTopicBytes(bytes, frame.topicStart, frame.topicEnd);
        encoder.write(frame, publishFirstByte(frame.qos, frame.retain, false), frame.packetId, identifiers);
      } else {
        written.push(encodePacket(decodePacket(bytes, start, bodyStart, end, from), to));
      }
      return true;
    },
  });
  for (const chunk of chunks) splitter.push(chunk);
  return Buffer.concat(written);
}

function cut(bytes: Buffer, sizes: number[]): Buffer[] {
  const chunks: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1)?.length ?? 0) {
    chunks.push(bytes.subarray(at, at + (sizes[chunks.length % sizes.length] as number)));
  }
  return chunks;
}

const streams = versions.chain((version) =>
  fc.array(packetsOf(version), { minLength: 1, maxLength: 6 }).map((packets) => ({
    version,
    bytes: Buffer.concat(packets.map((packet) => generate(packet, { protocolVersion: version }))),
  })),
);
const chunkSizes = fc.array(fc.constantFrom(1, 2, 3, 50, 5000, 40_000), { minLength: 1 });

test('packets keep the meaning that mqtt-packet gives them, however their bytes are split', () => {
  fc.assert(
    fc.property(streams, chunkSizes, ({ version, bytes }, sizes) => {
      const expected = oracle(bytes, version);
      expect(oracle(transcode(cut(bytes, sizes), version, version), version)).toEqual(expected);
    }),
    { seed: SEED, numRuns: 400 },
  );
});

test('a message keeps its content in any other version, and gains its subscription identifier', () => {
  fc.assert(
    fc.property(publish, versions, versions, messageId, (packet, from, to, identifier) => {
      const kept = from === 5 && 'properties' in packet ? packet.properties : {};
      const expected = { ...packet, properties: { ...kept, subscriptionIdentifier: identifier } } as Packet;
      const written = transcode([generate(packet, { protocolVersion: from })], from, to, [identifier]);
      expect(oracle(written, to)).toEqual(oracle(generate(expected, { protocolVersion: to }), to));
    }),
    { seed: SEED, numRuns: 300 },
  );
});

test('damaged packets are read or refused with a reason code, and nothing else is thrown', () => {
  const damage = fc.array(fc.tuple(fc.nat(120), fc.nat(255)), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(streams, damage, ({ version, bytes }, changes) => {
      const damaged = Buffer.from(bytes);
      for (const [at, value] of changes) damaged[at % damaged.length] = value;
      try {
        transcode([damaged], version, version);
      } catch (error) {
        expect(error).toBeInstanceOf(ProtocolError);
      }
    }),
    fuzzRuns(2000),
  );
});

test('a copy is exact, also of bytes that spell a NaN or a negative zero', () => {
  const awkward = fc.array(fc.constantFrom(0x00, 0x01, 0x7f, 0x80, 0xf0, 0xf7, 0xff), {
    maxLength: 250,
    size: 'max',
  });
  fc.assert(
    fc.property(awkward, fc.nat(9), (values, at) => {
      const target = new Bytes(Buffer.alloc(at + values.length + 1, 0x55));
      const end = copyBytes(new Bytes(Buffer.from(values)), 0, values.length, target, at);
      expect([end, ...target.buffer]).toEqual([
        at + values.length,
        ...Buffer.alloc(at, 0x55),
        ...values,
        0x55,
      ]);
    }),
    { seed: SEED, numRuns: 500 },
  );
});

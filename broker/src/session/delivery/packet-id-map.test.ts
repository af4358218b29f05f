import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PacketIdMap } from './packet-id-map.js';

test('it behaves as a Map, also when ids clash in its ring', () => {
  const packetIds = fc.tuple(fc.nat(3), fc.integer({ min: 1, max: 24 })).map(([lap, id]) => lap * 4096 + id);
  const steps = fc.array(fc.tuple(packetIds, fc.option(fc.nat(), { freq: 3 })), {
    maxLength: 300,
    size: 'max',
  });
  fc.assert(
    fc.property(steps, (changes) => {
      const map = new PacketIdMap<number>();
      const model = new Map<number, number>();
      for (const [packetId, value] of changes) {
        for (const each of [map, model]) {
          if (value === null) each.delete(packetId);
          else each.set(packetId, value);
        }
        expect([map.size, map.get(packetId)]).toEqual([model.size, model.get(packetId)]);
      }
      expect(new Map(map.entries())).toEqual(model);
    }),
    { seed: 20_270_104, numRuns: 100 },
  );
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { INPUT_BYTES } from '../exchange.js';
import { Caller } from './call.js';
import { Lanes } from './lanes.js';

const callers = ['a', 'b', 'c', 'd'].map((clientId) => new Caller(clientId, '/', { clientId }));
const instance = fc.nat(2);
const step = fc.oneof(
  fc.record({
    add: fc.constantFrom(...callers),
    size: fc.constantFrom(10, 10, 200_000, 900_000),
    hook: fc.nat(1),
  }),
  fc.record({ take: instance }),
  fc.record({ finish: instance }),
  fc.record({ stall: instance }),
);

test("however batches are taken and given back, each client's calls run once, in order, on one instance at a time", () => {
  fc.assert(
    fc.property(fc.array(step, { maxLength: 120, size: 'max' }), (steps) => {
      const lanes = new Lanes();
      const batches = [[], [], []];
      const added = [];
      const finished = [];
      const take = (index) => {
        if (batches[index].length > 0) return;
        const batch = lanes.takeBatch([0, 0.7]);
        const busy = batches.flat().map(({ caller }) => caller);
        expect(batch.filter(({ caller }) => busy.includes(caller))).toEqual([]);
        if (batch.length > 1)
          expect(batch.reduce((sum, { size }) => sum + size, 0)).toBeLessThan(INPUT_BYTES);
        batches[index] = batch;
      };
      const finish = (index) => {
        for (const call of batches[index].splice(0, 1)) lanes.finish(finished[finished.push(call) - 1]);
      };
      for (const each of steps) {
        if ('add' in each) lanes.add(added[added.push({ caller: each.add, ...each, id: added.length }) - 1]);
        else if ('take' in each) take(each.take);
        else if ('finish' in each) finish(each.finish);
        else lanes.putBack(batches[each.stall].splice(1));
      }
      for (let turn = 0; turn < 3 * added.length; turn++) {
        take(turn % 3);
        finish(turn % 3);
      }
      for (const caller of callers) {
        const idsIn = (calls) => calls.filter((call) => call.caller === caller).map(({ id }) => id);
        expect(idsIn(finished)).toEqual(idsIn(added));
      }
      expect([lanes.isEmpty, lanes.waitingCalls, lanes.waitingBytes]).toEqual([true, 0, 0]);
    }),
    { seed: 8, numRuns: 200 },
  );
});

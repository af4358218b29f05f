import { parse } from '@bytecodealliance/jco-transpile/wasm-tools';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fuzzRuns } from '../../../../e2e/support/fuzz.js';
import { limitModules } from './limits.js';

const budget = { pages: 40, entries: 300 };

function moduleWith(memory: string, table = '1') {
  return parse(`(module (memory (export "memory") ${memory}) (table (export "table") ${table} funcref)
    (func (export "answer") (result i32) (i32.const 42)))`);
}

function instantiate(bytes) {
  return new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
}

/** Grows a memory or table until the engine refuses, and gives its size. */
function exhaust(growable) {
  try {
    while (growable.grow(1) < 1000);
  } catch {}
  return growable.grow(0);
}

test('all memories together grow to the budget and no further, and none past its own maximum', async () => {
  const memory = fc.tuple(fc.nat(10), fc.option(fc.nat(20)));
  await fc.assert(
    fc.asyncProperty(fc.array(memory, { minLength: 1, maxLength: 4 }), async (memories) => {
      const modules = await Promise.all(
        memories.map(([initial, room]) => moduleWith(`${initial} ${room === null ? '' : initial + room}`)),
      );
      const instances = limitModules(modules, budget).map(({ bytes }) => instantiate(bytes));
      const sizes = instances.map(({ memory }) => exhaust(memory));
      const ownLimits = memories.map(([initial, room]) => initial + (room ?? Infinity));
      const sum = (values) => values.reduce((total, value) => total + value);
      expect(sum(sizes)).toBe(Math.min(budget.pages, sum(ownLimits)));
      expect(sizes.filter((size, index) => size > ownLimits[index])).toEqual([]);
      expect(sum(instances.map(({ table }) => exhaust(table)))).toBe(budget.entries);
      expect(instances[0].answer()).toBe(42);
    }),
    { seed: 8, numRuns: 40 },
  );
});

test('what starts over the budget, or cannot be limited, is refused', async () => {
  const refusal = async (...modules) => {
    const bytes = await Promise.all(modules);
    return () => limitModules(bytes, budget);
  };
  expect(await refusal(moduleWith('21'), moduleWith('20'))).toThrow('it starts with 3 MiB');
  expect(await refusal(moduleWith('1', '301'))).toThrow('over 300 entries');
  expect(await refusal(moduleWith('i64 1'))).toThrow('64-bit');
});

test('a damaged module is refused in words, or is no longer valid, or stays within the budget', async () => {
  const original = await moduleWith('2 300', '3 70000');
  const edit = fc.tuple(fc.nat(original.length - 1), fc.nat(2), fc.uint8Array({ maxLength: 3 }));
  let instantiated = 0;
  fc.assert(
    fc.property(fc.array(edit, { minLength: 1, maxLength: 2 }), (edits) => {
      const damaged = [...original];
      for (const [at, removed, added] of edits) damaged.splice(at, removed, ...added);
      let exports: object;
      try {
        exports = instantiate(limitModules([Uint8Array.from(damaged)], budget)[0].bytes);
      } catch (error) {
        expect(['Error', 'CompileError']).toContain(error.name);
        return;
      }
      instantiated++;
      for (const value of Object.values(exports)) {
        if (value instanceof WebAssembly.Memory) expect(exhaust(value)).toBeLessThanOrEqual(budget.pages);
        if (value instanceof WebAssembly.Table) expect(exhaust(value)).toBeLessThanOrEqual(budget.entries);
      }
    }),
    fuzzRuns(3000),
  );
  expect(instantiated).toBeGreaterThan(50);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { damaged, fuzzRuns } from '../../../../e2e/support/fuzz.js';
import type { LoginRequest } from '../../session/access.js';
import { SCRAM, startScram } from './scram.js';

const server = { find: () => undefined, decoySecret: Buffer.alloc(32), requireChannelBinding: false };
const FIRST = 'n,a=u=2C,n=u=2C,r=nonce';

function start(text: string) {
  return startScram({ method: SCRAM, peer: {}, data: Buffer.from(text) } as LoginRequest, server);
}

test('a damaged SCRAM exchange ends in a refusal, and throws nothing', async () => {
  expect((await start(FIRST)).kind).toBe('challenge');
  const firsts = fc.oneof(fc.constant(FIRST), damaged(FIRST));
  const finals = damaged(`c=${btoa('n,a=u=2C,')},r=?,p=${'A'.repeat(43)}=`);
  await fc.assert(
    fc.asyncProperty(firsts, finals, async (first, final) => {
      let step = await start(first);
      if (step.kind === 'challenge') {
        const nonce = String(step.data).slice('r='.length).split(',')[0];
        step = await step.next(Buffer.from(final.replace('?', () => nonce)));
      }
      expect(step.kind).toBe('refused');
    }),
    fuzzRuns(300),
  );
});

import { defineConfig } from 'vitest/config';
import { FUZZ_MS } from './e2e/support/fuzz.js';

export default defineConfig({
  test: {
    include: ['broker/**/*.test.ts', 'operator/**/*.test.ts', 'e2e/**/*.test.ts'],
    // These take minutes: see `npm run test:install` and `npm run test:cluster`.
    exclude: ['e2e/package/**', 'e2e/cluster/**', '**/node_modules/**'],
    // Most tests wait on a broker process, so more files than cores can run at once.
    maxWorkers: 4,
    // No test should trust the host's own authorities, and each process would take 50 ms to read them.
    env: { NODE_EXTRA_CA_CERTS: '' },
    testTimeout: 60_000 + FUZZ_MS,
    hookTimeout: 60_000,
  },
});

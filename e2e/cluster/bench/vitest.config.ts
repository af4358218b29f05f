import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['e2e/cluster/bench/*.measure.ts'],
    globalSetup: 'e2e/cluster/support/setup.ts',
    fileParallelism: false,
    disableConsoleIntercept: true,
    testTimeout: 900_000,
    hookTimeout: 240_000,
  },
});

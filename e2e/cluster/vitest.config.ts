import { defineConfig } from 'vitest/config';

const timeouts = { testTimeout: 420_000, hookTimeout: 240_000 };
/** These stop the operator, or hold it to a promised time, so each has the cluster to itself. */
const ALONE = ['e2e/cluster/pair.test.ts', 'e2e/cluster/operator.test.ts', 'e2e/cluster/users.test.ts'];

export default defineConfig({
  test: {
    globalSetup: 'e2e/cluster/support/setup.ts',
    projects: [
      {
        test: {
          ...timeouts,
          name: 'together',
          include: ['e2e/cluster/*.test.ts'],
          exclude: ALONE,
          maxWorkers: 3,
          sequence: { groupOrder: 1 },
        },
      },
      { test: { ...timeouts, name: 'alone', include: ALONE, maxWorkers: 1, sequence: { groupOrder: 2 } } },
    ],
  },
});

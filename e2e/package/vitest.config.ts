import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: { include: ['e2e/package/*.test.ts'], testTimeout: 900_000, hookTimeout: 60_000 },
});

import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  test: {
    include: ['test/power/*.test.ts'],
    testTimeout: 4 * 3600_000,
    expect: { poll: { timeout: 900_000, interval: 300 } },
    disableConsoleIntercept: true,
  },
});

// These run under rig/with-cluster.sh; targets.mk has the commands.
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('../..', import.meta.url));

const project = (name, include, patienceMs, rest = {}) => ({
  root,
  test: {
    name,
    include,
    globalSetup: ['test/support/services.ts'],
    env: { MP_TEST_EXECUTOR: 'kubernetes' },
    testTimeout: 3 * patienceMs,
    hookTimeout: 3 * patienceMs,
    expect: { poll: { timeout: patienceMs, interval: 250 } },
    ...rest,
  },
});
const alone = { fileParallelism: false };

export default defineConfig({
  root,
  test: {
    maxWorkers: Number(process.env.TEST_WORKERS ?? 3),
    projects: [
      project('cluster', ['test/{cluster,executor}/**/*.test.ts'], 60_000),
      project('node', ['test/node/runs.test.ts'], 180_000, alone),
      project('node-long', ['test/node/{chart,images}.test.ts'], 600_000, alone),
      project('bench', ['test/cluster/*.bench.ts'], 300_000, alone),
    ],
  },
});

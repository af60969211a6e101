// These need the images of rig/build.sh; `make test-images` has the commands.
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  test: { include: ['test/images/*.test.ts'], testTimeout: 300_000 },
});

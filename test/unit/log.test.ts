import { spawnSync } from 'node:child_process';
import { openSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { TOP } from '../support/cli';

/** Runs a script that has `log`, in a process of its own. */
function withLog(script, stderr = 'pipe') {
  const stdin = { contents: `const log = require('./log').createLog({}); ${script}`, resolveDir: join(TOP, 'plane') };
  const [{ text }] = buildSync({
    stdin,
    bundle: true,
    platform: 'node',
    packages: 'external',
    write: false,
  }).outputFiles;
  const stdio = ['pipe', 'pipe', stderr];
  return spawnSync(process.execPath, { cwd: TOP, input: text, stdio, encoding: 'utf8', timeout: 50_000 });
}

test('a log on a full disk does not end the plane', () => {
  const script = `log.warn('lost'); setImmediate(() => console.log('alive'))`;
  expect(withLog(script, openSync('/dev/full', 'w'))).toMatchObject({ status: 0, stdout: 'alive\n' });
});

test("an error is logged without a command's arguments", () => {
  const spawn = `require('child_process').spawn('no-such-git', ['https://user:hunter2@git.example'])`;
  const { stderr } = withLog(`${spawn}.on('error', (err) => log.warn({ err }, 'cannot fetch'))`);
  expect(JSON.parse(stderr).err).toMatchObject({ message: 'spawn no-such-git ENOENT', code: 'ENOENT' });
  expect(stderr).not.toContain('hunter2');
});

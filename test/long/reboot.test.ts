// What a power cut leaves is planted here, in a moment. `make power-loss` cuts a real machine.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { killRunner, readRunner } from '../../activities/executors/local/runners';
import { namesIn } from '../../core/host/files';
import { Home } from '../../core/host/home';
import { SPARE_TITLE } from '../../core/host/run-folder';
import { tempFolder } from '../support/cli';
import { git } from '../support/git';
import { gate, ownPlane } from '../support/plane';

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile());

test('after a reboot, files that were not synced are not trusted, and those that "down" left are', async () => {
  const url = tempFolder('shop');
  git(url, ['init', '-b', 'main']);
  writeFileSync(join(url, '.gitignore'), 'deps\nstarts\n');
  git(url, ['add', '.']);
  git(url, ['commit', '-m', 'Begin']);
  const config = { repos: [{ name: 'shop', url }], limits: { checkpointSeconds: 1 } };
  const plane = await ownPlane({ embedded: true, config });
  const home = new Home(plane.home);
  const reboot = () => writeFileSync(home.path('boot-id'), 'an earlier boot');
  const prompt = `[ -e two ] || echo 2 > two; echo x >> starts; echo "start $(wc -l < starts)"; ${gate('go')}; echo $(cat deps one two)`;
  const agents = [
    { id: 'one', prompt: 'echo 1 > one' },
    { id: 'two', after: ['one'], prompt },
  ];
  const launch = { harness: 'shell', repo: 'shop', setup: 'echo 0 > deps', agents };
  const { runId, runIds, partyId } = await plane.call('pipeline.run', launch);
  await plane.untilOutput(runIds.two, 'start 1');

  await plane.down();
  const manifests = filesIn(home.path('cache/setups')).filter((file) => file.endsWith('/manifest.json'));
  expect(manifests).not.toEqual([]);
  reboot();
  const pidFile = home.path('postgres/postmaster.pid');
  writeFileSync(pidFile, '');
  utimesSync(pidFile, 0, 0);
  await plane.up();
  await plane.untilOutput(runIds.two, 'start 2');
  expect(manifests.filter(existsSync)).toEqual([]);

  await plane.kill();
  await killRunner(readRunner(home, runIds.two));
  const unsynced = [
    ...filesIn(home.path('runs', runIds.two)).filter((file) => /\/(one|two|deps)$/.test(file)),
    ...filesIn(home.path('cache')).filter((file) => /\/(mirrors|trees)\/[^/]+\/refs\//.test(file)),
  ];
  expect(unsynced.map((file) => basename(file))).toEqual(expect.arrayContaining(['one', 'two', 'deps', 'main']));
  for (const file of unsynced) truncateSync(file);
  reboot();
  await plane.up();
  await plane.open(partyId, 'go');
  expect((await plane.wait(runId)).summary).toBe('2 of 2 steps succeeded\ntwo: 0 1 2');
  expect(await plane.patch(runId)).toMatch(/^\+1$[\s\S]*^\+2$/m);
  expect((await plane.run('git log --format=%s', { repo: 'shop' })).summary).toBe('Begin');
  expect(readFileSync(home.path('boot-id'), 'utf8')).not.toBe('an earlier boot');
});

test("runners reuse the first one's bytecode, but never an earlier plane's, which V8 would run unchecked", async () => {
  const plane = await ownPlane();
  const folder = join(plane.home, 'cache/runner-bytecode');
  const written = () => namesIn(folder).filter((name) => !name.endsWith('.draft'));
  await expect.poll(() => plane.run('true').then(written)).toHaveLength(1);
  const file = join(folder, written()[0]);
  // The spare runner had started without it, and so writes it once more.
  for (const _ of [1, 2]) await plane.run('true');
  const { mtimeMs } = statSync(file);
  for (const _ of [1, 2]) await plane.run('true');
  expect(statSync(file).mtimeMs).toBe(mtimeMs);

  await plane.down();
  writeFileSync(file, readFileSync(file).fill(0xff, 4096));
  await plane.up();
  expect(await plane.run('echo whole')).toMatchObject({ status: 'succeeded', attempt: 1, summary: 'whole' });
});

test('a runner that is lost with its record before it has called is replaced, and a slow one is not', async () => {
  const plane = await ownPlane({ config: { limits: { runnerSilenceSeconds: 5 } } });
  const spare = () => spawnSync('pgrep', ['-P', String(plane.pid), '-f', SPARE_TITLE], { encoding: 'utf8' }).stdout;
  /** Resolves to a run whose runner is frozen, and which was launched that long ago. */
  async function launchFrozen(secondsAgo) {
    await expect.poll(spare).toMatch(/^\d+\n$/);
    const pid = Number(spare());
    process.kill(pid, 'SIGSTOP');
    const { id } = await plane.create('echo started');
    const backdate = `update attempts set launched_at = launched_at - make_interval(secs => $2)
      where run_id = $1 and launched_at is not null returning 1`;
    await expect.poll(() => plane.sql(backdate, [id, secondsAgo])).toHaveLength(1);
    return { id, pid };
  }

  const lost = await launchFrozen(0);
  await plane.kill();
  process.kill(lost.pid, 'SIGKILL');
  truncateSync(join(plane.home, 'runs', lost.id, 'runner.json'));
  writeFileSync(join(plane.home, 'boot-id'), 'an earlier boot');
  await plane.up();
  const slow = await launchFrozen(10);
  await plane.sql(`update attempts set launched_at = now() - interval '61 seconds' where run_id = $1`, [lost.id]);
  await plane.untilOutput(lost.id, 'started');
  process.kill(slow.pid, 'SIGCONT');
  expect(await plane.wait(lost.id)).toMatchObject({ status: 'succeeded', attempt: 2 });
  expect(await plane.output(lost.id, 'system')).toContain('the runner did not start in 60 s');
  expect(await plane.wait(slow.id)).toMatchObject({ status: 'succeeded', attempt: 1 });
});

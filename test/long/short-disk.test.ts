// The plane's home is on a small disk of its own, far below the default reserve from the start.
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { ADMIN } from '../support/plane';
import { fileGate, openFileGate } from '../support/processes';
import { SmallDiskPlane } from '../support/small-disk';

const MIB = 2 ** 20;
const plane = new SmallDiskPlane();
beforeAll(() => plane.start('size=128m,nr_inodes=20000', { config: { limits: { maxFileBytes: 20 * MIB } } }));
afterAll(() => plane.stop());

const filler = () => join(plane.disk, 'filler');
function fillUntil(freeBytes) {
  try {
    writeFileSync(filler(), Buffer.alloc(plane.free.bytes - freeBytes + (freeBytes ? 0 : MIB)));
  } catch (error) {
    if (error.code !== 'ENOSPC') throw error;
  }
}
const untilEmpty = () => expect.poll(() => plane.free.bytes).toBeGreaterThan(118 * MIB);
afterEach(async () => {
  rmSync(filler(), { force: true });
  await untilEmpty();
});

const write = (mebibytes) => `head -c ${mebibytes}M /dev/zero`;
const SHORT =
  /^the disk had .* left, under limits.diskReserveBytes of \d+ \(3[\d.]+ MiB\), and this run took the most: [\d.]+ MiB/;

async function ready(script, rest = '') {
  const { id } = await plane.create(`echo kept > work; ${script}; echo ready; ${fileGate}; ${rest}`);
  await plane.untilOutput(id, 'ready');
  return id;
}

async function expectSuccess(id) {
  openFileGate(plane, id);
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded' });
}

test.for([
  ['a log in /tmp, at full speed', 'cat /dev/zero > /tmp/log', SHORT],
  ['a log in its workspace, and then claims success', 'yes > log || exit 0', /took the most.*deleted.*: log \(/],
  [
    'numbered files in its workspace',
    `mkdir out; echo kept > out/main.c; for n in $(seq 200); do ${write(1)} > out/part-$n.bin; done`,
    /took the most.*deleted.*: out\/part-\d+.bin and \d+ more files/,
  ],
  ['empty files', 'cd /tmp; seq 30000 | xargs touch', /^the disk had room for .* this run made the most: [\d,]+ files/],
])('a run that fills the disk with %s ends, and the others go on', async ([, script, reason]) => {
  const other = await ready(`${write(10)} > /tmp/own`, 'test -s /tmp/own');
  const ended = await plane.run(`echo kept > work; ${script}`);
  expect(ended).toMatchObject({ status: 'failed', reason: expect.stringMatching(reason), pvcDeleted: true });
  const patch = await plane.patch(ended.id);
  expect(patch.match(/^\+kept/gm)).toHaveLength(script.includes('main.c') ? 2 : 1);
  await expectSuccess(other);
});

test('the run that holds the most ends, and not the one that wrote last', async () => {
  const large = await ready(`${write(80)} > /tmp/own`);
  const small = await ready(`${write(20)} > /tmp/own`);
  expect((await plane.wait(large)).reason).toMatch(SHORT);
  await expectSuccess(small);
});

test('when another program fills the disk, no run ends, and new ones wait', async () => {
  const [idle, busy] = [await ready(`${write(20)} > /tmp/own`), await ready(':', `${write(2)} > /tmp/own`)];
  fillUntil(16 * MIB);
  const { id } = await plane.create('true');
  await expect
    .poll(() => plane.get(id))
    .toMatchObject({ status: 'queued', reason: expect.stringContaining('less free than limits.diskReserveBytes') });
  await expectSuccess(busy);
  rmSync(filler());
  expect((await plane.wait(id)).status).toBe('succeeded');
  await expectSuccess(idle);
});

test('on a disk that another program has made short, a run that takes the rest ends', async () => {
  const [idle, greedy] = [await ready(`${write(20)} > /tmp/own`), await ready(':', 'cat /dev/zero > /tmp/log')];
  fillUntil(24 * MIB);
  await plane.untilStatus((await plane.create('true')).id, 'queued');
  openFileGate(plane, greedy);
  expect((await plane.wait(greedy)).reason).toMatch(SHORT);
  await expectSuccess(idle);
});

test('a kill of a run that waits for room frees the disk, and keeps the work', async () => {
  const id = await ready(`${write(21)} > log`, 'echo more > more');
  fillUntil(0);
  openFileGate(plane, id);
  await plane.untilStatus(id, 'queued');
  await plane.call('run.kill', { runId: id });
  expect(await plane.wait(id)).toMatchObject({ status: 'cancelled', pvcDeleted: true });
  expect(await plane.patch(id)).toContain('+kept');
});

test('so does a kill of one that is at work', async () => {
  const id = await ready(`${write(21)} > log; ${write(4)} > /tmp/log`);
  fillUntil(0);
  await plane.call('run.kill', { runId: id });
  expect(await plane.wait(id)).toMatchObject({ status: 'cancelled', pvcDeleted: true });
  expect(await plane.patch(id)).toContain('+kept');
  expect(plane.free.bytes).toBeGreaterThan(24 * MIB);
});

test('gc frees the /tmp of a folder that stayed for its unsaved work, and not that work', async () => {
  const { id, pvcDeleted } = await plane.run(`${write(30)} > /tmp/log; truncate -s 21M large`);
  expect(pvcDeleted).toBe(false);
  fillUntil(0);
  expect((await plane.cli(['gc', '--token', ADMIN])).stdout).toContain('temporary folders: 1');
  expect(plane.free.bytes).toBeGreaterThan(29 * MIB);
  expect(existsSync(join(plane.home, 'runs', id, 'workspace/large'))).toBe(true);
});

test('older setup snapshots make room for runs before the disk is short, and the newest stays', async () => {
  const runAfter = async (name, prompt) => {
    const setup = `mkdir ${name}; echo '*' >${name}/.gitignore; ${write(14)} | tee ${name}/a >${name}/b`;
    const run = await plane.run(prompt, { repo: 'app', setup });
    expect(run.status, run.reason).toBe('succeeded');
    return plane.output(run.id, 'system');
  };
  await runAfter('older', 'true');
  await runAfter('newer', 'true');
  const untilOneIsLeft = () => expect.poll(() => plane.free.bytes).toBeGreaterThan(90 * MIB);
  await untilOneIsLeft();
  expect(await runAfter('newer', `${write(45)} > /tmp/own; sleep 4`)).toContain('setup is reused');
  await untilOneIsLeft();
  fillUntil(40 * MIB);
  await expect.poll(() => plane.free.bytes).toBeGreaterThan(60 * MIB);
});

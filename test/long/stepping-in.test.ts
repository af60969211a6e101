// What takeovers and fallbacks do when things go wrong. test/vendors/stepping-in.test.ts has the real CLIs.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FAKE, FAKE_HARNESSES, SAY_PROMPT, turns } from '../support/fake-agent';
import { ADMIN, usePlane } from '../support/plane';
import { fileGate, openFileGate, runnerOf } from '../support/processes';
import { onTerminal } from '../support/terminal';

const [fake, ...others] = FAKE_HARNESSES;
const harnesses = [
  { ...fake, interactiveCommand: ['sh'] },
  { ...fake, name: 'crashing', interactiveCommand: ['sh', '-c', 'exit 9'] },
  { name: 'spare', command: ['cat', 'half'] },
  ...others,
];
const plane = usePlane({ config: { harnesses, limits: { takeoverAbsentSeconds: 5 } } });

async function atWork(args = {}) {
  const { id } = await plane.create(turns('echo at-work; sleep 600', SAY_PROMPT), { ...FAKE, ...args });
  await plane.untilOutput(id, 'at-work');
  return id;
}

async function takeOverAndWrite(runId, file) {
  const terminal = onTerminal(['takeover', runId], plane.env);
  await terminal.until('done: quit');
  terminal.type(`echo mine > ${file}; echo wrote-$((6*7))\r`);
  await terminal.until('wrote-42');
  return terminal;
}

test('a person who does not return leaves the task to the agent', async () => {
  const id = await atWork();
  (await takeOverAndWrite(id, 'draft')).hangUp();
  expect(await plane.wait(id)).toMatchObject({
    status: 'succeeded',
    summary: expect.stringMatching(/^Carry on with the task\. A person has worked in your checkout/),
  });
  expect(await plane.output(id, 'system')).toContain('admin was not connected for 5 s');
  expect(await plane.patch(id)).toContain('+++ b/draft');
});

test('the terminal comes back after its runner dies, and a CLI that crashes hands nothing in', async () => {
  const id = await atWork({ harness: 'crashing', check: 'test -e one -a -e two' });
  const terminal = await takeOverAndWrite(id, 'one');
  await terminal.until('The CLI ended with exit code 9');
  process.kill(runnerOf(plane, id).pid, 'SIGKILL');
  await plane.untilOutput(id, 'the terminal of attempt 3 is open');
  await expect.poll(async () => (await terminal.screen()).join()).toMatch(/^(?!.*wrote-42).*exit code 9/);
  terminal.type('echo mine > two; exit\r');
  expect(await terminal.exited).toBe(0);
  expect(await plane.get(id)).toMatchObject({ status: 'succeeded', summary: 'Finished by admin, by hand.' });
});

test('a run that waits out a rate limit is taken over at once, and a release lets its agent carry on', async () => {
  const limited = `echo '{"type":"error","message":"slow down","status":429,"retryAfterMs":3600000}'`;
  const { id } = await plane.create(turns(limited, SAY_PROMPT), FAKE);
  await plane.untilStatus(id, 'suspended');
  await takeOverAndWrite(id, 'draft');
  expect((await plane.cli(['takeover', id, '--release'])).code).toBe(0);
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded', summary: expect.stringContaining('Carry on') });
});

test('a script that has failed is mended in a shell, and taking it over again goes on from there', async () => {
  const failed = await plane.run('echo script > by-script', { check: 'test -e one' });
  const first = await takeOverAndWrite(failed.id, 'one');
  first.type('exit\r');
  expect(await first.exited).toBe(0);

  const second = await takeOverAndWrite(failed.id, 'two');
  second.type('\x02a');
  expect(await second.exited).toBe(1);
  const unfinished = /run_\w+(?= failed: admin left the work unfinished)/;
  expect(second.raw()).toMatch(unfinished);
  const [given] = unfinished.exec(second.raw());
  expect((await plane.patch(given)).match(/(?<=^\+\+\+ b\/).*/gm)).toEqual(['by-script', 'one', 'two']);
});

test("a script does not run again over a person's work if the runner dies during the check", async () => {
  const { id } = await plane.create('echo script > file; echo at-work; sleep 600', {
    check: `echo checking; ${fileGate}`,
  });
  await plane.untilOutput(id, 'at-work');
  await plane.call('run.instruct', { runId: id, prompt: 'Hurry.' });
  (await takeOverAndWrite(id, 'file')).type('exit\r');
  await expect.poll(() => plane.output(id)).toMatch(/^checking$/m);
  process.kill(runnerOf(plane, id).pid, 'SIGKILL');
  await expect.poll(async () => (await plane.output(id)).match(/^checking$/gm).length).toBe(2);
  openFileGate(plane, id);
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded' });
  expect(await plane.patch(id)).toContain('+mine');
});

test('a run that still waits for its prompt is finished by hand', async () => {
  const { id } = await plane.create(undefined, { ...FAKE, check: 'test -e one' });
  await plane.untilStatus(id, 'ready');
  const terminal = await takeOverAndWrite(id, 'one');
  terminal.type('exit\r');
  expect(await terminal.exited).toBe(0);
  expect((await plane.get(id)).status).toBe('succeeded');
});

test("the retry of a script that was mended by hand fails for its check, and runs none of the plane's words", async () => {
  const failed = await plane.run('true', { check: 'test -e one', retries: 1 });
  const terminal = await takeOverAndWrite(failed.id, 'other');
  terminal.type('exit\r');
  expect(await terminal.exited).toBe(1);
  const [id] = (await plane.call('run.get', { runId: failed.id }, ADMIN)).continuedBy;
  expect((await plane.get(id)).reason).toContain('check');
  expect(await plane.output(id)).not.toContain('not found');
});

test('a pipeline goes on from its failed step once a person has mended that, unless another has failed too', async () => {
  const agents = [
    { id: 'build', prompt: 'true', check: 'test -e one' },
    { id: 'ship', after: ['build'], prompt: 'cat one' },
  ];
  const [alone, both] = await Promise.all([
    plane.pipeline(agents, { name: 'release' }),
    plane.pipeline([...agents, { id: 'lint', prompt: 'false' }]),
  ]);
  const continuing = async ({ id }) => (await plane.call('run.get', { runId: id }, ADMIN)).continuedBy;
  const mend = async ({ steps }) => {
    const terminal = await takeOverAndWrite(steps.build.id, 'one');
    terminal.type('exit\r');
    expect(await terminal.exited).toBe(0);
    return terminal.raw();
  };
  const [, said] = await Promise.all([alone, both].map(mend));
  const [retried] = await continuing(alone.root);
  expect(await plane.call('run.get', { runId: retried }, ADMIN)).toMatchObject({
    status: 'succeeded',
    summary: expect.stringContaining('ship: mine'),
  });
  expect(said).toContain(`metaprompt retry ${both.root.id}`);
  expect(await continuing(both.root)).toBeUndefined();
  expect(await plane.call('run.list', { search: 'release hand build', rootsOnly: true }, ADMIN)).toMatchObject([
    { title: 'By hand: build in release' },
  ]);
});

test("the terminal keeps its size inside a person's tmux 3.3, which gives that the wrong way round", async () => {
  const terminal = await takeOverAndWrite(await atWork(), 'draft');
  if (terminal.raw().includes('\x1b[18t')) terminal.type('\x1b[8;120;30t');
  terminal.type('sleep 0.5; echo "size $(stty size)."\r');
  await terminal.until(/size \d+ \d+\./);
  expect(terminal.raw()).toContain('size 29 120.');
  terminal.type('exit\r');
  expect(await terminal.exited).toBe(0);
});

test('a model that runs out while the plane is down is replaced once, when the plane is back', async () => {
  const prompt = turns(
    `echo at-work; ${fileGate}; echo half > half; echo 'Error: credit balance is too low' >&2; exit 1`,
  );
  const { id } = await plane.create(prompt, { ...FAKE, fallback: ['spare'] });
  await plane.untilOutput(id, 'at-work');
  await plane.kill();
  openFileGate(plane, id);
  await expect.poll(() => existsSync(join(plane.home, 'runs', id, 'outcome.json'))).toBe(true);
  process.kill(runnerOf(plane, id).pid, 'SIGKILL');
  await plane.up();
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded', summary: 'half', switches: [{ attempt: 2 }] });
});

test('what cannot be taken over is refused, and is left as it was', async () => {
  const held = await plane.create('true', { approval: true });
  const { runId: session } = await plane.call('session.create', { harness: 'fake' });
  const { steps } = await plane.pipeline([{ id: 'read', readOnly: true, prompt: 'false' }]);
  for (const [runId, words] of [
    [steps.read.id, 'your edits would be dropped'],
    [held.id, 'once it has started'],
    [session, 'metaprompt attach'],
  ])
    expect(await plane.request('run.takeover', { runId })).toMatchObject({
      status: 409,
      message: expect.stringContaining(words),
    });
  const id = await atWork();
  expect((await plane.cli(['takeover', id])).stderr).toContain('needs a terminal');
  expect((await plane.get(id)).takeover).toBeUndefined();
});

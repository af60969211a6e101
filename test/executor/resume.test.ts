// Runs that give up their process and come back.
import { expect, test } from 'vitest';
import { FAKE, FAKE_HARNESSES, SAY_PROMPT, turns } from '../support/fake-agent';
import { callLine, gate, SHOW_TOKEN, spawnLine, usePlane, WAIT_FOR_IDS } from '../support/plane';

const limits = {
  suspendWaitSeconds: 1,
  throttleBackoffSeconds: 0.5,
  checkpointSeconds: 0.5,
  maxAttempts: 3,
  maxWaitFor: 2,
};
const spare = { name: 'spare', command: ['sh', '-c', 'cat > told; echo finished'] };
const plane = usePlane({ config: { harnesses: [...FAKE_HARNESSES, spare], limits } });
const SUSPEND_FOR_IDS = 'metaprompt call self.suspend "{\\"waitFor\\":$ids}"';
const GATED_CHILD = spawnLine([{ prompt: `${gate('go')}; echo child > child; echo child is done` }], {
  party: 'inherit',
});

test('self.suspend ends the attempt, and a shell step runs again from the top with its files and the rollup', async () => {
  const script = `if [ ! -e mine ]; then echo mine > mine; ${GATED_CHILD}; ${SUSPEND_FOR_IDS}; sleep 600; fi; echo "$(cat mine) $METAPROMPT_RESUME_SUFFIX"`;
  const { id, partyId, prefixHash } = await plane.create(script);
  await plane.untilStatus(id, 'suspended');
  const { children, waitFor } = await plane.get(id);
  expect(waitFor).toEqual(children);
  expect(await plane.sql('select from attempts where run_id = $1 and ended_at is null', [id])).toEqual([]);

  await plane.open(partyId, 'go');
  const resumeSuffix = `shell ${children[0]} succeeded: child is done`;
  expect(await plane.wait(id)).toMatchObject({
    status: 'succeeded',
    attempt: 2,
    prefixHash,
    resumeSuffix,
    summary: `mine ${resumeSuffix}`,
  });
  expect(await plane.patch(id)).toMatch(/\+child\n[\s\S]*\+mine\n/);
});

test('a long job.wait suspends an agent, which comes back with its conversation; on tmpfs the wait goes on', async () => {
  const prompt = turns(`${GATED_CHILD}; ${WAIT_FOR_IDS} | grep rollup || sleep 600`, SAY_PROMPT);
  const [durable, inMemory] = await Promise.all(
    ['pvc', 'tmpfs'].map((storage) => plane.create(prompt, { ...FAKE, storage })),
  );
  await plane.untilStatus(durable.id, 'suspended');
  for (const { partyId } of [durable, inMemory]) await plane.open(partyId, 'go');
  expect(await plane.wait(durable.id)).toMatchObject({
    status: 'succeeded',
    attempt: 2,
    summary: expect.stringMatching(/^You were suspended.*succeeded: child is done$/),
  });
  expect(await plane.wait(inMemory.id)).toMatchObject({ status: 'succeeded', attempt: 1 });
});

test('self.suspend counts against maxAttempts, and is refused where it cannot work', async () => {
  const done = await plane.create(`${spawnLine([{ prompt: 'true' }])}; ${SUSPEND_FOR_IDS}; sleep 600`);
  const { id } = await plane.create(`${SHOW_TOKEN}; sleep 600`, { storage: 'tmpfs' });
  const token = await plane.tokenOf(id);
  const refusal = async (waitFor) => (await plane.request('self.suspend', { waitFor }, token)).error;
  expect(await refusal([id])).toMatchObject({ code: 400, message: expect.stringContaining('tmpfs') });
  expect(await refusal(['a', 'b', 'c'])).toMatchObject({ code: 400, message: expect.stringContaining('maxWaitFor') });
  await plane.call('run.kill', { runId: id });
  expect(await plane.wait(done.id)).toMatchObject({ status: 'failed', reason: 'max attempts', attempt: 3 });
});

test('rate limits back off and resume, without counting as attempts', async () => {
  const run = await plane.run(
    turns('echo kept > file; exit 75', 'exit 75', 'exit 75', 'echo $(cat file) $prompt'),
    FAKE,
  );
  expect(run).toMatchObject({
    status: 'succeeded',
    attempt: 4,
    summary: expect.stringMatching(/^kept You were interrupted/),
  });
  const gaps = await plane.sql(
    `select extract(epoch from created_at - lag(ended_at) over (order by attempt))::float as gap from attempts where run_id = $1 order by attempt offset 1`,
    [run.id],
  );
  expect(gaps.map(({ gap }, index) => gap >= 0.5 * 2 ** index - 0.01)).toEqual([true, true, true]);
});

test('an instruction to a running agent is heard before it can succeed', async () => {
  const { id, partyId } = await plane.create(turns(`echo begun; ${gate('go')}`, SAY_PROMPT), FAKE);
  await plane.untilOutput(id, 'begun');
  expect((await plane.call('run.instruct', { runId: id, prompt: 'Also update the docs.' })).instruction).toBe(
    'Also update the docs.',
  );
  await plane.open(partyId, 'go');
  expect(await plane.wait(id)).toMatchObject({ status: 'succeeded', attempt: 1, summary: 'Also update the docs.' });
});

test('a follow-up is a new run with the files and the conversation, and leaves the old one as it was', async () => {
  const first = await plane.run(
    turns('echo one > file; echo did one', 'echo two >> file; echo $(cat file) $(grep -cx ===== $heard)'),
    { ...FAKE, repo: 'app' },
  );
  const { id } = await plane.call('run.followup', { runId: first.id, prompt: 'Now two.' });
  expect(await plane.wait(id)).toMatchObject({
    status: 'succeeded',
    summary: 'one two 2',
    rootRunId: id,
    originRunId: first.id,
    sha: first.sha,
  });
  expect(await plane.patch(id)).toContain('+one\n+two\n');
  expect(await plane.patch(first.id)).toMatch(/\+one\n$/);
});

test("a checkpoint shows work in progress, and stays out of the result's history", async () => {
  const { id, partyId } = await plane.create(
    `echo draft > draft; ${gate('more')}; echo second > second; ${gate('go')}; rm draft second`,
    { repo: 'app' },
  );
  await expect.poll(() => plane.patch(id)).toContain('+draft');
  await plane.open(partyId, 'more');
  await expect.poll(() => plane.patch(id)).toMatch(/\+draft[\s\S]*\+second/);
  await plane.open(partyId, 'go');
  await plane.wait(id);
  expect(await plane.patch(id)).toBe('');
  const next = await plane.call('run.followup', {
    runId: id,
    prompt: 'git log --format=%s | grep -c "so far" || true',
  });
  expect((await plane.wait(next.id)).summary).toBe('0');
});

test('a failed check goes back to the agent, and the step succeeds only once it passes', async () => {
  const check = 'test -e fixed || { echo "expected 4, got 5"; exit 1; }';
  const exit = callLine('self.exit', { summary: 'I am done' });
  const [mended, stubborn, script] = await Promise.all([
    plane.run(turns(`${exit}; sleep 600`, `touch fixed; ${SAY_PROMPT}`), { ...FAKE, check }),
    plane.run(turns(...Array(9).fill('echo turn $(grep -cx ===== $heard)')), { ...FAKE, check, checkAttempts: 2 }),
    plane.run('echo ran', { check }),
  ]);
  expect(mended).toMatchObject({
    status: 'succeeded',
    attempt: 1,
    summary: expect.stringMatching(/^The check failed.*expected 4, got 5$/),
  });
  expect(stubborn).toMatchObject({
    status: 'failed',
    summary: 'turn 3',
    reason: 'check failed with exit code 1: expected 4, got 5',
  });
  expect(script).toMatchObject({ status: 'failed', summary: 'ran', reason: stubborn.reason });
});

test("a parent's check sees its children's work", async () => {
  const run = await plane.run(`${spawnLine([{ prompt: 'touch from-child' }])}; ${WAIT_FOR_IDS}`, {
    check: 'test -e from-child',
  });
  expect(run.status).toBe('succeeded');
});

test('a step must give a value that matches its outputSchema, and later steps receive it', async () => {
  const outputSchema = { type: 'object', required: ['score'], properties: { score: { type: 'integer' } } };
  const { steps } = await plane.pipeline([
    {
      id: 'agent',
      ...FAKE,
      outputSchema,
      prompt: turns(`echo '{"score": "high"}'`, `echo $prompt; ${callLine('self.exit', { output: { score: 7 } })}`),
    },
    { id: 'file', outputSchema, prompt: `echo '{"score": 8}' > "$METAPROMPT_OUTPUT"; echo not json` },
    { id: 'wrong', outputSchema, prompt: `echo '{}'` },
    {
      id: 'script',
      after: ['agent', 'file'],
      prompt: `node -p 'Object.values(require(process.env.METAPROMPT_INPUTS)).map((input) => input.output.score).join()'`,
    },
    { id: 'reader', after: ['file'], ...FAKE, prompt: turns('echo "$prompt" | grep ^file:') },
  ]);
  expect(await plane.call('run.result', { runId: steps.agent.id })).toMatchObject({
    status: 'succeeded',
    output: { score: 7 },
  });
  expect(await plane.output(steps.agent.id, 'stdout')).toContain('output/score must be integer');
  expect(steps.wrong).toMatchObject({
    status: 'failed',
    reason: expect.stringContaining("must have required property 'score'"),
  });
  expect([steps.script.summary, steps.reader.summary]).toEqual(['7,8', 'file: {"score":8}']);
  expect(await plane.request('run.create', { harness: 'stub', outputSchema: { type: 'nonsense' } })).toMatchObject({
    status: 400,
    message: expect.stringContaining('not a valid JSON Schema'),
  });
});

test("a pipeline's fallback goes on with an agent's files, and what starts the step anew has the first agent again", async () => {
  const prompt = turns(`echo half > half; echo did-$((6*7)); echo 'Error: credit balance is too low' >&2; exit 1`);
  const { root, steps } = await plane.pipeline(
    [
      { id: 'build', ...FAKE, prompt },
      { id: 'after', after: ['build'], prompt: 'cat half; grep -x did-42 told' },
    ],
    { fallback: ['spare'] },
  );
  expect(root.status).toBe('succeeded');
  expect(steps.build).toMatchObject({ harness: 'spare', attempt: 2, switches: [{ from: FAKE }] });
  expect(steps.after.fallback).toBeUndefined();

  const rerun = (from) => plane.call('pipeline.rerun', { runId: root.id, from });
  const [kept, anew] = [await rerun(['after']), await rerun(['build'])];
  for (const { runId } of [kept, anew]) expect((await plane.wait(runId)).status).toBe('succeeded');
  expect(await plane.output(kept.runIds.build)).toContain(`reused from ${steps.build.id}`);
  expect(await plane.get(anew.runIds.build)).toMatchObject({ attempt: 2, switches: [{ from: FAKE }] });

  const fork = await plane.call('run.fork', { runId: steps.build.id, at: 0, prompt: 'Start over.' });
  expect(fork).toMatchObject({ ...FAKE, fallback: [{ harness: 'spare' }] });
  await plane.wait(fork.id);
  expect(await plane.request('run.fork', { runId: steps.build.id, at: 2, prompt: 'x' })).toMatchObject({
    status: 400,
    message: expect.stringContaining('that has ended is 1'),
  });
});

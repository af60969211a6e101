// A rerun reuses what has not changed.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { commit, makeRepo } from '../../support/git';
import { $, ended, filesOf, gives, stepsOf } from '../../support/pipelines';
import { BOB, callLine, usePlane } from '../../support/plane';

const plane = usePlane();

const run = async (agents, args) =>
  ended(plane, await plane.call('pipeline.run', { harness: 'shell', repo: 'app', agents, ...args }));
const rerun = async ({ root }, args) => ended(plane, await plane.call('pipeline.rerun', { runId: root.id, ...args }));
const followUp = async ({ id }, prompt) => plane.wait((await plane.call('run.followup', { runId: id, prompt })).id);
const edited = (agents, args) => ({ pipeline: { harness: 'shell', agents, ...args } });
/** The steps that had a process. */
const ran = ({ steps }) => Object.keys(steps).filter((path) => steps[path].attempts > 0);

const diamond = (prompts = {}) =>
  [
    { id: 'a', prompt: 'seq 9 >a' },
    { id: 'b', after: ['a'], prompt: 'sed -i s/1/one/ a' },
    { id: 'c', after: ['a'], prompt: 'sed -i s/9/nine/ a' },
    { id: 'd', after: ['b', 'c'], prompt: 'cp a d', check: 'test -e d' },
  ].map((step) => ({ ...step, prompt: prompts[step.id] ?? step.prompt }));

describe.concurrent('a rerun', () => {
  test('runs nothing if nothing has changed, and otherwise only what a change reaches', async () => {
    const first = await run(diamond());
    const same = await rerun(first);
    expect([same.root.status, ran(same), same.steps.d.reusedFrom]).toEqual(['succeeded', [], first.steps.d.id]);
    expect(await plane.patch(same.root.id)).toBe(await plane.patch(first.root.id));

    const change = edited(diamond({ c: 'sed -i s/9/NINE/ a' }));
    const { steps } = await plane.call('pipeline.rerun', { runId: same.root.id, dryRun: true, ...change });
    expect(steps.map(({ action }) => action)).toEqual(['reuse', 'reuse', 'run', 'maybe']);
    expect(steps[2].why).toBe('its prompt has changed');
    const next = await rerun(same, change);
    expect([next.root.status, ran(next), next.steps.b.reusedFrom]).toEqual(['succeeded', ['c', 'd'], first.steps.b.id]);
    expect(await plane.patch(next.root.id)).toMatch(/b\/d\n[\s\S]*\+one[\s\S]*\+NINE/);
  });

  test('stops at a step that comes to the same files, and old work then merges with new', async () => {
    const first = await run(diamond());
    // Commits made in one second with the same files would be the same commit.
    const a = 'seq 9 >a; git add a; git commit -qm other';
    const next = await rerun(first, edited(diamond({ a, c: 'sed -i s/9/NINE/ a' })));
    expect([next.root.status, ran(next)]).toEqual(['succeeded', ['a', 'c', 'd']]);
    expect(await plane.patch(next.root.id)).toMatch(/b\/d\n[\s\S]*\+one[\s\S]*\+NINE/);
    expect(ran(await rerun(first, { from: ['b'] }))).toEqual(['b']);
  });

  test('runs a step whose files are the same but which is told something new', async () => {
    const steps = (output) => [
      { id: 'plan', ...gives(output) },
      { id: 'do', after: ['plan'], prompt: 'cp $METAPROMPT_INPUTS told' },
    ];
    expect(ran(await rerun(await run(steps(1)), edited(steps(2))))).toEqual(['plan', 'do']);
  });

  test('matches items by value and rounds by number, and takes new inputs', async () => {
    const agents = [
      { id: 'each', forEach: 'inputs.names', env: { NAME: $('item') }, prompt: 'touch $NAME' },
      { id: 'l', loop: { max: 2, agents: [{ id: 'w', prompt: 'echo >>rounds' }] } },
    ];
    const first = await run(agents, { inputs: { names: { type: 'array' } }, with: { names: ['p', 'q'] } });
    const next = await rerun(first, { with: { names: ['new', 'q'] } });
    expect([ran(next), await filesOf(plane, next.root)]).toEqual([['each/each.0'], ['new', 'q', 'rounds']]);
    expect(next.steps['l/l.2/w'].reusedFrom).toBe(first.steps['l/l.2/w'].id);

    const longer = [agents[0], { ...agents[1], loop: { ...agents[1].loop, max: 3 } }];
    const third = await rerun(next, edited(longer, { inputs: { names: { type: 'array' } } }));
    expect([third.root.with, ran(third)]).toEqual([{ names: ['new', 'q'] }, ['l/l.3/w']]);
    expect(ran(await rerun(third, { from: ['l.2/w', 'each.1'] }))).toEqual(['each/each.1', 'l/l.2/w']);
  });

  test('takes a stand-in on top of the earlier steps, and holds it to the check', async () => {
    const first = await run([
      { id: 'a', prompt: 'touch a' },
      { id: 'b', after: ['a'], prompt: 'false', check: 'test -e b' },
    ]);
    const [good, bad] = await Promise.all(
      ['touch b', 'touch other'].map((prompt) => plane.run(prompt, { repo: 'app' })),
    );
    const next = await rerun(first, { use: { b: good.id } });
    expect([next.root.status, await filesOf(plane, next.root)]).toEqual(['succeeded', ['a', 'b']]);
    expect((await rerun(first, { use: { b: bad.id } })).root).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('final check'),
    });

    const refusal = async (args, token) =>
      (await plane.request('pipeline.rerun', { runId: first.root.id, ...args }, token)).message;
    expect(await refusal({ use: { b: first.steps.b.id } })).toContain('only one that has succeeded');
    expect(await refusal({ use: { b: (await plane.run('true')).id } })).toContain('another repo or commit');
    expect(await refusal({ from: ['bb'] })).toContain('unknown step "bb"; did you mean "b"');
    expect(await refusal({ use: { b: (await plane.run('true', { repo: 'app' }, BOB)).id } })).toMatch(
      /cannot|not found/,
    );
  });

  test.for(['pipeline.retry', 'pipeline.rerun'])(
    '%s uses the follow-up that mended a step or an item',
    async (tool) => {
      const first = await run([
        { id: 'one', prompt: 'touch half; false' },
        { id: 'each', forEach: ['p', 'q'], env: { NAME: $('item') }, prompt: 'touch $NAME; [ $NAME = p ]' },
        { id: 'last', after: ['one', 'each'], prompt: 'cat half mended q q-mended; touch last' },
      ]);
      const mend = (path, prompt) => followUp(first.steps[path], prompt);
      const [mended] = await Promise.all([mend('one', 'touch mended'), mend('each/each.1', 'touch q-mended')]);
      const next = await ended(plane, await plane.call(tool, { runId: first.steps['each/each.1'].id }));
      expect([next.root.status, ran(next), next.steps.one.reusedFrom]).toEqual(['succeeded', ['last'], mended.id]);
      expect(await filesOf(plane, next.root)).toEqual(['half', 'last', 'mended', 'p', 'q', 'q-mended']);
    },
  );

  test("uses a loop's follow-up, under the loop's checks, and no other run in its place", async ({ expect }) => {
    const inside = [{ id: 'w', ...gives('no', 'touch draft'), check: 'test ! -e broken' }];
    const agents = (last) => [
      { id: 'l', loop: { max: 1, until: 'steps.w.output == "yes"', agents: inside } },
      { id: 'z', after: ['l'], env: { SAID: $('steps.l.output.w') }, prompt: last },
    ];
    const first = await run(agents('touch $SAID'));
    const mend = await followUp(first.steps.l, gives('yes', 'touch mended').prompt);
    const next = await rerun(first);
    expect([next.root.status, ran(next), next.steps.l.reusedFrom]).toEqual([
      'succeeded',
      ['z', 'final-check'],
      mend.id,
    ]);
    expect(await filesOf(plane, next.root)).toEqual(['draft', 'mended', 'no']);
    expect((await rerun(next, edited(agents('touch broken')))).root.reason).toContain('final check');
    expect(ran(await rerun(first, { from: ['l.1/w'] }))).toEqual(['l/l.1/w']);
    const refused = await plane.request('pipeline.rerun', { runId: first.root.id, use: { l: mend.id } });
    expect(refused.message).toContain('use.l: has steps inside it');
  });

  test('uses the follow-up of an item that was allowed to fail, and not a later fork', async ({ expect }) => {
    const first = await run([{ id: 'each', forEach: ['p'], allowFailures: true, prompt: 'false' }]);
    const item = first.steps['each/each.0'];
    await followUp(item, 'touch mended');
    await plane.wait((await plane.call('run.fork', { runId: item.id, at: 0, prompt: 'touch forked' })).id);
    const next = await rerun(first);
    expect([next.root.status, ran(next), await filesOf(plane, next.root)]).toEqual(['succeeded', [], ['mended']]);
  });

  test('measures a reused candidate by the run that did its work', async ({ expect }) => {
    const candidates = [{ prompt: 'touch dear' }, { prompt: 'touch cheap' }];
    const first = await run([
      { id: 'a', prompt: 'true' },
      { id: 'try', after: ['a'], candidates, pick: 'cheapest' },
    ]);
    // A shell spends nothing.
    await plane.sql(`update runs set usage = usage || '{"costUsd": 1}' where id = $1`, [first.steps['try.1'].id]);
    const next = await rerun(first, { from: ['a'] });
    expect([ran(next), await filesOf(plane, next.root)]).toEqual([['a'], ['cheap']]);
  });

  test('keeps the rounds that followed a failed test or a comment, and a dry run says so', async ({ expect }) => {
    const work = {
      id: 'work',
      env: { NAME: $('item') },
      prompt: 'echo >>$NAME; cat $METAPROMPT_INSTRUCTIONS >>said || true',
    };
    const tested = [work, { id: 'test', after: ['work'], prompt: 'touch tried; [ $(wc -l <p) = 2 ]' }];
    const agents = (last) => [
      { id: 'a', forEach: ['p'], loop: { max: 2, until: 'steps.test.status == "succeeded"', agents: tested } },
      {
        ...{ id: 'b', after: ['a'], forEach: ['q'] },
        loop: {
          max: 3,
          agents: [work, { id: 'ok', after: ['work'], approval: true }, { id: 'last', after: ['ok'], prompt: last }],
        },
      },
    ];
    const launched = await plane.call('pipeline.run', { harness: 'shell', repo: 'app', agents: agents('false') });
    const decide = async (tool, round, words) => {
      const gate = async () => (await stepsOf(plane, launched.runId))[`b/b.0/b.0.${round}/ok`];
      await expect.poll(async () => (await gate())?.awaiting, { interval: 1000 }).toBeDefined();
      await plane.call(tool, { runId: (await gate()).id, ...words });
    };
    await decide('run.reject', 1, { reason: 'use tabs' });
    await decide('run.approve', 2);
    const first = await ended(plane, launched);
    expect(first.root.status).toBe('failed');

    const mended = { from: ['a.0.2/test'], ...edited(agents('touch last')) };
    const inside = async (args) =>
      (await plane.call('pipeline.rerun', { runId: first.root.id, dryRun: true, ...args })).steps.flatMap(
        ({ inside = [] }) => inside.map(({ step, action }) => `${step} ${action}`),
      );
    expect((await inside()).join()).toBe(
      'b.0 run,b.0.1 reuse,b.0.2 run,b.0.2/work reuse,b.0.2/ok reuse,b.0.2/last run',
    );
    expect((await inside(mended)).join()).toBe('a.0 run,a.0.1 reuse,a.0.2 run,a.0.2/work reuse,a.0.2/test run');

    const next = await rerun(first, mended);
    expect([next.root.status, ran(next)]).toEqual(['succeeded', ['a/a.0/a.0.2/test', 'b/b.0/b.0.2/last']]);
    expect(await filesOf(plane, next.root)).toEqual(['last', 'p', 'q', 'said', 'tried']);
    expect(await plane.patch(next.root.id)).toContain('sent the work back: use tabs');
    // The comment also outlasts a rerun that copies its loop whole.
    const third = await rerun(await rerun(next), { from: ['b.0.2/last'] });
    expect([third.root.status, ran(third)]).toEqual(['succeeded', ['b/b.0/b.0.2/last']]);
  });

  test("holds new work to the check of a reused step's child", async () => {
    const spawn = callLine('job.spawn', {
      harness: 'shell',
      agents: [{ prompt: 'touch child', check: 'test ! -e broken' }],
    });
    const steps = (prompt) => [
      { id: 'a', prompt: 'true' },
      { id: 'parent', after: ['a'], prompt: spawn },
      { id: 'z', after: ['parent'], prompt },
    ];
    const first = await run(steps('true'));
    for (const from of [[], ['a']]) {
      const next = await rerun(first, { from, ...edited(steps('touch broken')) });
      expect([next.root.status, ran(next)]).toEqual(['failed', [...from, 'z', 'final-check']]);
    }
  });

  test('keeps the verdict of a final check, but runs one that has changed', async () => {
    const agents = [
      { id: 'a', prompt: 'touch a' },
      { id: 'b', prompt: 'touch b' },
    ];
    const first = await run(agents, { finalCheck: 'test -e a' });
    const same = await rerun(first);
    expect([same.root.status, ran(same)]).toEqual(['succeeded', []]);
    expect((await rerun(same, edited(agents, { finalCheck: 'test -e c' }))).root.status).toBe('failed');
  });
});

test('"metaprompt rerun" keeps the commit and the folder, and says what it saves', async () => {
  const checkout = makeRepo({ 'api/file': 'old\n' });
  const cwd = join(checkout, 'api');
  const save = (prompt) =>
    writeFileSync(
      join(checkout, 'plan.yaml'),
      `harness: shell\nagents:\n  - { id: a, prompt: touch a }\n  - id: b\n    after: a\n    ${prompt}\n`,
    );
  save('prompt: "true"');
  const { runId } = JSON.parse((await plane.cli(['pipeline', '../plan.yaml', '--json'], { cwd })).stdout);
  commit(checkout, { 'api/file': 'new\n' });

  const again = (...flags) => plane.cli(['rerun', runId, '--file', 'plan.yaml', ...flags], { cwd: checkout });
  save('harness: shel');
  expect((await again()).stderr).toMatch(/plan\.yaml:6: .*did you mean "shell"/);
  save('prompt: cat file');
  expect((await again('--dry-run')).stdout).toMatch(
    /^a +reused +nothing has changed\nb +runs +its prompt has changed\nReusing 1 of 2 steps, which saves \$0/,
  );
  expect(JSON.parse((await again('--json')).stdout).summary).toContain('b: old');
});

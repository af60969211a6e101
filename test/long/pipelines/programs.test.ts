// Pipelines with inputs, conditions, fan-outs, loops and other pipelines in them.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { literal } from '../../../core/pipelines/fill';
import { tempFolder } from '../../support/cli';
import { makeRepo } from '../../support/git';
import { makeBare } from '../../support/git-servers';
import { sign } from '../../support/github';
import { $, ended, filesOf, gives, outputOf, stepsOf } from '../../support/pipelines';
import { ALICE, callLine, gate, ownPlane, usePlane } from '../../support/plane';
import { kindsOf } from '../../support/results';

const GREET = JSON.stringify({
  description: 'Greets.',
  inputs: { who: { type: 'string' }, times: { type: 'integer', default: 1 } },
  harness: 'shell',
  agents: [
    {
      id: 'write',
      env: { WHO: $('inputs.who'), N: $('inputs.times + 1') },
      ...gives('done', 'echo $N $OUTER >"$WHO"'),
    },
    { id: 'plain', after: ['write'], uses: '../../ci/plain.yaml' },
  ],
});
const PLAIN = JSON.stringify({
  agents: [{ id: 'echo', env: { A: $('secrets.A') }, prompt: `echo '${$('x')}' "$A" $OUTER` }],
});
const saved = makeBare({ '.metaprompt/pipelines/greet.yaml': GREET, 'ci/plain.yaml': PLAIN });
const SECRET = 'the secret of the hook';
const pipelineFile = join(tempFolder(), 'hook.yaml');
const echoing = {
  id: 'echo',
  harness: 'echo',
  network: ['a.test'],
  env: { A: $('round') },
  prompt: `Round ${$('round')}.`,
};
writeFileSync(pipelineFile, JSON.stringify({ agents: [{ id: 'sub', uses: './beside.yaml' }] }));
writeFileSync(
  join(pipelineFile, '../beside.yaml'),
  JSON.stringify({ agents: [{ id: 'l', loop: { max: 1, agents: [echoing] } }] }),
);
const plane = usePlane({
  env: { SECRET },
  config: {
    repos: [
      { name: 'saved', url: saved },
      { name: 'checked', url: makeBare({ '.metaprompt/repo.yaml': 'check: test ! -e broken' }) },
    ],
    harnesses: [{ name: 'shell' }, { name: 'echo', command: ['sh', '-c', 'cat >/dev/null; echo "$METAPROMPT_EVENT"'] }],
    triggers: [
      { name: 'hook', owner: 'alice', repo: 'app', on: { webhook: { secretFromEnv: 'SECRET' } }, pipelineFile },
    ],
  },
});

const start = (agents, args, on = plane) => on.call('pipeline.run', { harness: 'shell', repo: 'app', agents, ...args });
const run = async (agents, args) => ended(plane, await start(agents, args));

async function awaiting(runId, path) {
  await expect.poll(async () => (await stepsOf(plane, runId))[path]?.awaiting).toBeDefined();
  return (await stepsOf(plane, runId))[path];
}

describe.concurrent('work flows', () => {
  test('through a plan, its items, a skipped step and a loop, and values stay text', async () => {
    const goal = `$(touch run) ${$('1 + 1')} "quoted"`;
    const { root, steps } = await run(
      [
        { id: 'plan', readOnly: true, ...gives({ packages: ['a', 'b'], schema: false }, 'touch scratch') },
        {
          ...{ id: 'each', after: ['plan'], forEach: 'steps.plan.output.packages', outputSchema: {} },
          env: { NAME: $('item'), INDEX: $('index'), GOAL: $('inputs.goal') },
          prompt: 'echo "$GOAL" >$NAME; echo $INDEX >$METAPROMPT_OUTPUT; echo "$GOAL"',
        },
        { id: 'first', prompt: 'touch first' },
        { id: 'database', after: ['plan', 'first'], if: 'steps.plan.output.schema', prompt: 'touch migration' },
        {
          id: 'polish',
          after: ['each', 'database'],
          loop: {
            max: 5,
            until: 'steps.review.output.lines == size(steps.each.output) + 1',
            agents: [
              {
                id: 'fix',
                env: { ROUND: $('round') },
                outputSchema: {},
                prompt: 'cat a b first && echo $ROUND >>rounds; cp $METAPROMPT_INPUTS $METAPROMPT_OUTPUT',
              },
              {
                ...{ id: 'review', after: ['fix'], readOnly: true, outputSchema: {} },
                prompt: 'echo "{\\"lines\\":$(wc -l <rounds)}" >$METAPROMPT_OUTPUT; rm rounds',
              },
            ],
          },
        },
      ],
      { name: 'migrate', inputs: { goal: { type: 'string' } }, with: { goal } },
    );
    expect(root).toMatchObject({ status: 'succeeded', name: 'migrate', with: { goal }, warnings: [] });
    expect(root.summary).toMatch(/^4 of 4 steps succeeded, and 1 skipped\npolish: 3 rounds/);
    expect(await filesOf(plane, root)).toEqual(['a', 'b', 'first', 'rounds']);
    expect(await plane.patch(root.id)).toContain('+1\n+2\n+3\n');
    expect(steps['each/each.1']).toMatchObject({ item: 'b', index: 1, summary: goal });
    expect(steps.database).toMatchObject({ status: 'succeeded', skipped: true, attempts: 0 });
    expect(steps['polish/polish.3']).toMatchObject({ construct: 'round', round: 3 });
    expect(await outputOf(plane, root)).toMatchObject({ each: [0, 1], polish: { review: { lines: 3 } } });
    const told = await outputOf(plane, steps['polish/polish.3/fix']);
    expect(told).toMatchObject({ review: { output: { lines: 2 } }, each: { output: [0, 1] }, first: {} });
  });

  test('through saved pipelines inside items inside a loop, and a plain one stays plain', async () => {
    const each = {
      id: 'each',
      forEach: ['x', 'y'],
      uses: 'greet',
      with: { who: `${$('item')}${$('round')}`, times: $('index') },
    };
    const { root, steps } = await run([{ id: 'twice', loop: { max: 2, agents: [each] } }], {
      ...{ repo: 'saved', inputs: { word: { default: $('literal') } } },
      env: { OUTER: $('inputs.word') },
    });
    expect(root.status).toBe('succeeded');
    expect(await filesOf(plane, root)).toEqual(['x1', 'x2', 'y1', 'y2']);
    expect(await plane.patch(root.id)).toContain(`+++ b/y2\n@@ -0,0 +1 @@\n+2 ${$('literal')}\n`);
    const item = 'twice/twice.2/each/each.1';
    expect(steps[item]).toMatchObject({ construct: 'uses', name: 'greet' });
    expect(steps[item].with).toEqual({ who: 'y2', times: 1 });
    expect(steps[`${item}/plain/echo`].summary).toBe(`${$('x')} ${$('secrets.A')} ${$('literal')}`);
  });

  test('from the items of a spawn to their parent, however deep in loops that is', async () => {
    const agents = [{ id: 'each', forEach: 'inputs.names', env: { NAME: $('item') }, prompt: 'cp own $NAME' }];
    const spawn = callLine('job.spawn', {
      harness: 'shell',
      agents,
      inputs: { names: {} },
      with: { names: ['p', 'q'] },
    });
    const inner = { loop: { max: 1, agents: [{ prompt: `touch own; ${literal(spawn)}` }] } };
    const { root } = await run([{ loop: { max: 1, agents: [inner] } }]);
    expect([root.status, await filesOf(plane, root)]).toEqual(['succeeded', ['own', 'p', 'q']]);
  });

  test("from the winner of each item's candidates", async () => {
    const candidates = [{ prompt: 'touch lost; false' }, gives('won', 'touch $NAME')];
    const { root } = await run([
      {
        id: 'each',
        forEach: ['m', 'n'],
        env: { NAME: $('item') },
        outputSchema: {},
        candidates: candidates.map(({ prompt }) => ({ prompt })),
      },
    ]);
    expect(await filesOf(plane, root)).toEqual(['m', 'n']);
    expect(await outputOf(plane, root)).toEqual({ each: ['won', 'won'] });
  });

  test('past a list with no items', async () => {
    const { root } = await run([
      { id: 'a', prompt: 'touch a', check: 'test -e a' },
      { id: 'none', after: ['a'], forEach: '[]', prompt: 'false' },
    ]);
    expect([root.status, await filesOf(plane, root), await outputOf(plane, root)]).toEqual([
      'succeeded',
      ['a'],
      { none: [] },
    ]);
  });

  test('and a plain pipeline is not filled in', async () => {
    const { steps } = await run([{ id: 'a', prompt: `echo '${$('inputs.x')} $${$('y')}'` }]);
    expect(steps.a.summary).toBe(`${$('inputs.x')} $${$('y')}`);
  });
});

describe.concurrent('failures', () => {
  const items = {
    id: 'each',
    forEach: ['a', 'bad', 'c'],
    env: { NAME: $('item') },
    prompt: 'touch $NAME; [ $NAME != bad ]',
  };

  test('an item fails its step, and the others still run, one at a time if told', async () => {
    const { root, steps } = await run([
      { ...items, maxParallel: 1 },
      { id: 'next', after: ['each'], prompt: 'true' },
    ]);
    expect(root).toMatchObject({ status: 'failed', reason: expect.stringContaining('item each.1 (bad) failed') });
    const runs = [0, 1, 2].map((index) => steps[`each/each.${index}`]);
    expect([...runs, steps.next].map(({ status }) => status)).toEqual([
      'succeeded',
      'failed',
      'succeeded',
      'cancelled',
    ]);
    for (const index of [1, 2]) expect(runs[index].startedAt).toBeGreaterThanOrEqual(runs[index - 1].endedAt);
  });

  test('a loop that fails as an item gives null, though its last round had an output', async ({ expect }) => {
    const loop = { max: 1, until: 'item == "good"', agents: [{ id: 'w', ...gives(1) }] };
    const { steps } = await run([{ id: 'each', forEach: ['good', 'bad'], allowFailures: true, loop }]);
    expect(await outputOf(plane, steps.each)).toEqual([{ w: 1 }, null]);
  });

  test("allowFailures leaves that item's work out, and warns", async () => {
    const { root } = await run([{ ...items, allowFailures: true }]);
    expect([root.status, await filesOf(plane, root), kindsOf(root)]).toEqual([
      'succeeded',
      ['a', 'c'],
      ['child-failed'],
    ]);
  });

  test('a reviewer who never approves fails the loop', async () => {
    const loop = {
      max: 2,
      until: 'steps.review.output.approved',
      agents: [{ id: 'review', ...gives({ approved: false }) }],
    };
    const { root } = await run([{ id: 'polish', loop }]);
    expect(root.status).toBe('failed');
    expect(root.reason).toMatch(/after 2 rounds.*steps.review.output.approved is false/);
  });

  test('a failed step ends its loop, unless until reads its status', async () => {
    const agents = [{ id: 'test', prompt: 'echo >>tries; [ $(wc -l <tries) = 2 ]' }];
    const [blind, watching] = await Promise.all(
      ['round == 3', 'steps.test.status == "succeeded"'].map((until) =>
        run([{ id: 'l', loop: { max: 3, until, agents } }]),
      ),
    );
    expect(blind.root).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('in round 1, step test failed'),
    });
    expect(watching.root).toMatchObject({ status: 'succeeded', summary: expect.stringContaining('l: 2 rounds') });
  });

  test('a value of the wrong type fails its step, and is shown', async () => {
    const after = ['plan'];
    const { steps } = await run(
      [
        { id: 'plan', ...gives({ list: 'a, b', flag: 'no', count: 'many' }) },
        { id: 'each', after, forEach: 'steps.plan.output.list', prompt: 'true' },
        { id: 'maybe', after, if: 'steps.plan.output.flag', prompt: 'true' },
        { id: 'absent', after, env: { A: $('steps.plan.output.other') }, prompt: 'true' },
        { id: 'typed', after, uses: 'greet', with: { who: 'x', times: $('steps.plan.output.count') } },
        { id: 'loop', after, loop: { max: 2, until: 'steps.plan.output.flag', agents: [{ prompt: 'true' }] } },
      ],
      { repo: 'saved' },
    );
    const shown = { each: '"a, b"', maybe: '"no"', absent: '"count":"many"', typed: '"many"', loop: '"no"' };
    for (const [id, value] of Object.entries(shown))
      expect(steps[id], id).toMatchObject({ status: 'failed', reason: expect.stringContaining(value) });
  });

  test('items that conflict fail the root, and its result keeps every side', async () => {
    const { root } = await run([{ forEach: ['one', 'two'], env: { NAME: $('item') }, prompt: 'echo $NAME >same' }]);
    expect(root).toMatchObject({ status: 'failed', reason: expect.stringContaining('merge conflict in same') });
    expect(await plane.patch(root.id)).toMatch(/\+one[\s\S]*\+two/);
  });
});

describe.concurrent('green means checked', () => {
  test('items that pass alone are checked together', async () => {
    const each = (forEach) => [
      { forEach, env: { NAME: $('item') }, prompt: 'touch $NAME', check: '! [ -e p -a -e q ]' },
    ];
    const [clash, honest] = await Promise.all([run(each(['p', 'q'])), run(each(['p', 'r']))]);
    expect(clash.root).toMatchObject({ status: 'failed', reason: expect.stringContaining('final check') });
    expect(honest.root.status).toBe('succeeded');
  });

  test("a skipped step's check is no verdict, and a loop with none stands for the check before it", async () => {
    const check = 'test ! -e broken';
    const { root } = await run([
      { id: 'a', prompt: 'touch a', check },
      { id: 'b', after: ['a'], loop: { max: 1, agents: [{ prompt: 'touch broken' }] } },
      { id: 'c', after: ['b'], if: false, prompt: 'true', check },
    ]);
    expect(root).toMatchObject({ status: 'failed', reason: expect.stringContaining('final check') });
  });

  test("the repo's check applies if the only step with a check of its own does not run", async ({ expect }) => {
    const statusOf = async (prompt, own) =>
      (
        await run(
          [
            { id: 'a', prompt },
            { after: ['a'], prompt: 'true', check: 'true', ...own },
          ],
          { repo: 'checked' },
        )
      ).root.status;
    const statuses = await Promise.all([
      statusOf('touch broken', { if: false }),
      statusOf('touch broken', { forEach: '[]' }),
      statusOf('touch honest', { if: false }),
      statusOf('touch broken', { if: true }),
    ]);
    expect(statuses).toEqual(['failed', 'failed', 'succeeded', 'succeeded']);
  });

  test("a reader's check must pass without its edits, and it takes no default check", async () => {
    const reader = { id: 'read', readOnly: true, prompt: 'touch fixed' };
    const [own, byDefault] = await Promise.all([
      run([
        { id: 'a', prompt: 'touch a' },
        { ...reader, after: ['a'], check: 'test -e fixed' },
      ]),
      run([reader, { id: 'a', after: ['read'], prompt: 'touch a' }], { check: 'test -e a' }),
    ]);
    expect(own.root).toMatchObject({ status: 'failed', reason: expect.stringContaining('final check') });
    expect(byDefault.root).toMatchObject({ status: 'succeeded', warnings: [] });
  });

  test("a used pipeline's finalCheck holds before the next step starts, with its inputs", async () => {
    const sub = {
      inputs: { file: {} },
      env: { FILE: $('inputs.file') },
      finalCheck: 'test -e "$FILE"',
      agents: [{ prompt: 'touch made' }],
    };
    const files = { folder: '.', texts: { 'sub.yaml': JSON.stringify(sub) } };
    const steps = (file) => [
      { id: 'sub', uses: './sub.yaml', with: { file } },
      { id: 'next', after: ['sub'], prompt: 'true' },
    ];
    const [right, wrong] = await Promise.all(['made', 'other'].map((file) => run(steps(file), { files })));
    expect([right, wrong].map((each) => each.steps.next.status)).toEqual(['succeeded', 'cancelled']);
  });
});

describe('approvals', () => {
  const work = { id: 'work', prompt: 'cat $METAPROMPT_INSTRUCTIONS >>notes || true; echo the plan' };
  const loop = [{ id: 'l', loop: { max: 3, agents: [work, { id: 'ok', after: ['work'], approval: true }] } }];

  test('in a loop, a person sends the work back with a comment, and then approves', async () => {
    const { runId } = await start(loop);
    const first = await awaiting(runId, 'l/l.1/ok');
    expect(first.prompt).toBe('work: the plan');
    await plane.call('run.reject', { runId: first.id, reason: 'use tabs' });
    await plane.call('run.approve', { runId: (await awaiting(runId, 'l/l.2/ok')).id, answer: 'good' });
    const { root, steps } = await ended(plane, { runId });
    expect([root.status, steps['l/l.2/ok'].summary]).toEqual(['succeeded', 'approved by alice: good']);
    expect(await plane.patch(runId)).toContain('alice sent the work back: use tabs');
  });

  test('the command line says which item and round waits, and shows all that is to be approved', async () => {
    const plan = `${'word '.repeat(60)}\nthe end`;
    const agents = [
      {
        id: 'work',
        prompt: 'printf %s "$PLAN" >$METAPROMPT_OUTPUT',
        outputSchema: {},
        env: { PLAN: JSON.stringify({ plan }) },
      },
      { id: 'ok', after: ['work'], approval: true },
    ];
    const { runId } = await start([{ id: 'each', forEach: ['api'], loop: { max: 1, agents } }], { name: 'release' });
    const { id } = await awaiting(runId, 'each/each.0/each.0.1/ok');
    const cli = (...args) => plane.cli(args, { env: { METAPROMPT_TOKEN: ALICE } });
    const [shown, listed, refused] = await Promise.all([cli('show', id), cli('approvals'), cli('approve', runId)]);
    expect(shown.stdout).toMatch(/Title: +ok \(each: api, round 1\) in release\n[\s\S]*\n +the end\n/);
    expect(listed.stdout).toContain('ok (each: api, round 1)');
    expect(refused.stderr).toContain(`name a step of it that does: ${id} (ok)`);
    await plane.call('run.kill', { runId });
  });

  test('a rejection with no comment ends the loop', async () => {
    const { runId } = await start(loop);
    await plane.call('run.reject', { runId: (await awaiting(runId, 'l/l.1/ok')).id });
    expect(await plane.wait(runId)).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('rejected by alice'),
    });
  });

  test('a forEach asks once, before any item', async () => {
    const { runId } = await start([{ ...work, forEach: [1, 2], approval: true }]);
    const held = await awaiting(runId, 'work');
    expect(held).toMatchObject({ status: 'suspended', children: [] });
    await plane.call('run.approve', { runId: held.id, answer: 'be brief' });
    expect((await plane.wait(runId)).status).toBe('succeeded');
    expect(await plane.patch(runId)).toContain('be brief');
  });
});

test('a kill ends a loop in mid-round, and keeps its work', async () => {
  const agents = [
    { id: 'w', env: { R: $('round') }, prompt: `touch r$R; echo at work; [ $R = 1 ] || ${gate('never')}` },
  ];
  const { runId } = await start([{ id: 'l', loop: { max: 9, agents } }]);
  await expect.poll(async () => (await stepsOf(plane, runId))['l/l.2/w']).toBeDefined();
  await plane.untilOutput((await stepsOf(plane, runId))['l/l.2/w'].id, 'at work');
  await plane.call('run.kill', { runId });
  const { root, steps } = await ended(plane, { runId });
  expect([root.status, steps.l.children.length, await filesOf(plane, root)]).toEqual(['cancelled', 2, ['r1', 'r2']]);
});

test('a loop survives a crash of the plane, and items and rounds count against the cap on a tree', async () => {
  const small = await ownPlane({ config: { limits: { maxRunsPerTree: 8 } } });
  const agents = [{ id: 'w', env: { R: $('round') }, prompt: `echo $R >>rounds; [ $R != 2 ] || ${gate('go')}` }];
  const { runId, partyId } = await start([{ id: 'l', loop: { max: 9, agents } }], {}, small);
  await expect.poll(async () => (await stepsOf(small, runId))['l/l.2/w']?.status).toBe('running');
  await small.kill();
  await small.up();
  await small.open(partyId, 'go');
  expect(await small.wait(runId)).toMatchObject({
    status: 'failed',
    reason: expect.stringMatching(/round 4 could not start.*maxRunsPerTree/),
  });
  expect(await small.patch(runId)).toMatch(/\n\+1\n\+2\n\+3\n$/);
  const wide = await small.wait((await start([{ forEach: [1, 2, 3, 4, 5, 6, 7], prompt: 'true' }], {}, small)).runId);
  expect(wide).toMatchObject({ status: 'failed', reason: expect.stringContaining('maxRunsPerTree') });
});

test("maxParallel does not lift the plane's cap from items that are loops", async () => {
  const narrow = await ownPlane({ config: { limits: { maxParallelPerParent: 1 } } });
  const loop = { max: 1, agents: [{ id: 'w', prompt: 'sleep 1' }] };
  const launched = await start([{ id: 'each', forEach: [0, 1], maxParallel: 2, loop }], {}, narrow);
  const { root, steps } = await ended(narrow, launched);
  expect(root.status).toBe('succeeded');
  const [first, second] = Object.values(steps).filter(({ spawnKey }) => spawnKey === 'w');
  expect(second.startedAt).toBeGreaterThanOrEqual(first.endedAt);
});

test('a cron runs a saved pipeline with its inputs', async () => {
  const cron = { name: 'greeting', schedule: '@yearly', repo: 'saved', uses: 'greet' };
  expect((await plane.request('cron.create', cron)).message).toContain('input who has no value');
  await plane.call('cron.create', { ...cron, with: { who: 'world' } });
  const fired = await plane.call('cron.trigger', { name: 'greeting' }, ALICE);
  const root = await plane.wait(fired.runId ?? fired.id);
  expect([root.name, await filesOf(plane, root)]).toEqual(['greet', ['world']]);
});

test("a trigger's pipeline uses the file beside it, and its event is never a template", async () => {
  const body = JSON.stringify({ title: $('1 + 1') });
  await fetch(`${plane.url}/hooks/triggers/hook`, {
    method: 'POST',
    headers: { 'x-hub-signature-256': sign(SECRET, body) },
    body,
  });
  const rootId = async () => (await plane.call('trigger.list'))[0].events[0]?.runId;
  await expect.poll(rootId).toBeDefined();
  const { steps } = await ended(plane, { runId: await rootId() });
  expect(steps['sub/l/l.1/echo']).toMatchObject({
    prompt: expect.stringMatching(/^Round 1\./),
    summary: expect.stringContaining($('1 + 1')),
    network: ['a.test'],
  });
});

describe('the command line', () => {
  const checkout = makeRepo({ 'ci/plain.yaml': PLAIN });
  const write = (files) => {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(join(checkout, path, '..'), { recursive: true });
      writeFileSync(join(checkout, path), text);
    }
  };
  const cli = (...args) => plane.cli(args, { cwd: checkout });
  write({ '.metaprompt/pipelines/greet.yaml': GREET, '.metaprompt/pipelines/broken.yaml': 'agents: 3' });

  test('lists and runs the saved pipelines of the checkout, committed or not', async () => {
    const listed = (await cli('pipelines')).stdout;
    expect(listed).toMatch(/greet \(repository\)\n +Greets.\n +--input who=... +\(required\)/);
    expect(listed).toMatch(/broken \(repository\)\n +cannot be read/);
    for (const name of ['feature', 'fix', 'review', 'migrate', 'best-of'])
      expect(listed).toContain(`${name} (built-in)`);

    const args = ['pipeline', 'greet', '--input', 'who=10', '--input', 'times=2'];
    expect((await cli(...args, '--dry-run')).stdout).toMatch(
      /^greet\n +who = "10"\n +times = 2\n1\. write +shell\n2\. plain +uses plain; after write\n +1\. echo/,
    );
    const { stdout, stderr } = await cli(...args, '--json');
    expect(JSON.parse(stdout), stderr).toMatchObject({
      status: 'succeeded',
      name: 'greet',
      with: { who: '10', times: 2 },
    });
    expect((await cli('pipeline', 'gret')).stderr).toMatch(/unknown pipeline "gret"/);
  });

  test('warns of an expression in a pipeline that is not filled in', async () => {
    const plain = `harness: shell\nagents: [{ prompt: "true", env: { A: "${$('inputs.goal')}" } }]\n`;
    write({ 'unfilled.yaml': plain, 'filled.yaml': `${plain}inputs: { goal: { default: x } }` });
    const [unfilled, filled] = await Promise.all(
      ['unfilled', 'filled'].map((name) => cli('pipeline', `${name}.yaml`, '--dry-run')),
    );
    expect([unfilled.code, filled.code, filled.stderr.includes('Warning')]).toEqual([0, 0, false]);
    expect(unfilled.stderr).toContain('is passed on as it is written');
  });

  const step = (lines) =>
    `harness: shell\ninputs: { goal: { type: string, default: x } }\nagents:\n  - { id: a, prompt: "true" }\n  - id: b\n    prompt: "true"\n${lines}\n`;
  const outside = join(tempFolder(), 'outside.yaml');
  writeFileSync(outside, PLAIN);
  symlinkSync(outside, join(checkout, 'link.yaml'));
  const uses = (file) => `agents:\n  - id: a\n    uses: ${file}\n`;
  write({ 'other.yaml': uses('./self.yaml'), 'sub/wrong.yaml': step('    if: steps.c.skipped') });
  test.concurrent.for([
    ['input', step('    if: inputs.gaol == "x"'), /input\.yaml:7: .*unknown input "gaol"; did you mean "goal"/],
    ['step', step('    if: steps.c.skipped'), /step\.yaml:7: .*unknown step "c"/],
    ['order', step('    if: steps.a.skipped'), /order\.yaml:7: .*step a is not before this one/],
    ['script', step(`    check: test ${$('inputs.goal')}`), /script\.yaml:7: .*put it in env/],
    [
      'missing',
      'harness: shell\ninputs:\n  goal: { type: string }\nagents: [{ prompt: "true" }]',
      /missing\.yaml:3: .*input goal has no value/,
    ],
    ['max', 'agents:\n  - id: a\n    loop:\n      agents: [{ prompt: x }]', /max\.yaml:3: .*loop\.max: is required/],
    [
      'inner',
      'agents:\n  - loop:\n      max: 2\n      agents:\n        - promt: x',
      /inner\.yaml:5: .*did you mean "prompt"/,
    ],
    ['self', uses('./other.yaml'), /self\.yaml:3: other\.yaml:3: self\.yaml:3: .*cycle in uses/],
    ['within', uses('./sub/wrong.yaml'), /within\.yaml:3: sub\/wrong\.yaml:7: .*unknown step "c"/],
    ['out', uses('../outside.yaml'), /out\.yaml:3: .*inside the repository, or beside the pipeline/],
    ['linked', uses('./link.yaml'), /linked\.yaml:3: .*inside the repository, or beside the pipeline/],
    ['with', uses('greet'), /with\.yaml:3: .*input who has no value/],
  ])('refuses a fault of %s, with its file and line', async ([name, text, message], { expect }) => {
    write({ [`${name}.yaml`]: text });
    const { code, stderr } = await cli('pipeline', `${name}.yaml`, '--detach');
    expect(stderr).toMatch(message);
    expect(code).not.toBe(0);
  });
});

import { describe, expect, test } from 'vitest';
import { FAKE, FAKE_HARNESSES, turns } from '../support/fake-agent';
import { git } from '../support/git';
import { makeBare } from '../support/git-servers';
import { usePlane } from '../support/plane';
import { fetchResult } from '../support/results';

const LIST = Array.from({ length: 20 }, (_, index) => `line ${index + 1}\n`).join('');
const bare = makeBare({ 'list.txt': LIST, 'old.txt': 'kept\n'.repeat(9), 'doomed.txt': 'gone\n' });
const plane = usePlane({
  config: {
    limits: { checkpointSeconds: 2 },
    harnesses: FAKE_HARNESSES,
    repos: [{ name: 'team', url: bare, writers: ['user:alice'] }],
  },
});
const TEAM = { repo: 'team', ...FAKE };

const review = async (runId, args) => plane.wait((await plane.call('run.review', { runId, ...args })).id);
const changedIn = async (runId, range) =>
  (await plane.call('run.diff', { runId, ...range })).files.map(({ path }) => path);
const recipientsOf = async (runId) =>
  (await plane.call('run.reviews', { runId })).at(-1).comments.map(({ step, authorRunId }) => step ?? authorRunId);
/** A turn that keeps what the agent was asked, in a file of this name. */
const keep = (name) => `echo "$prompt" > ${name}.heard`;

test("a live step's new edits do not show the check that its start has passed", async () => {
  const agents = [
    { id: 'a', prompt: 'touch a', check: 'true' },
    { id: 'b', after: ['a'], prompt: 'touch b; sleep 600' },
  ];
  const { runId, runIds } = await plane.call('pipeline.run', { harness: 'shell', repo: 'team', agents });
  await expect.poll(() => changedIn(runIds.b), { interval: 1000 }).toEqual(['a', 'b']);
  const checksOf = async (id) => (await plane.call('run.verdict', { runId: id })).checks;
  expect(await checksOf(runIds.a)).toEqual([{ command: 'true', passedIn: runIds.a }]);
  expect(await checksOf(runIds.b)).toEqual([{ command: 'true' }]);
  await plane.call('run.kill', { runId });
});

describe.concurrent('a review', () => {
  test('goes to each author, and ends as one checked result that lands', async () => {
    const { root, steps } = await plane.pipeline(
      [
        {
          id: 'top',
          prompt: turns(
            `sed -i 's/^line 2$/top/; /^line 5$/d' list.txt`,
            `${keep('top')}; sed -i s/top/TOP/ list.txt; echo Shouted.`,
          ),
          check: 'test -e list.txt',
        },
        {
          id: 'end',
          prompt: turns(
            `sed -i 's/^line 19$/end/' list.txt; rm doomed.txt`,
            `${keep('end')}; sed -i s/end/END/ list.txt`,
            'echo again >> end.heard',
          ),
          check: 'test ! -e doomed.txt',
        },
      ],
      TEAM,
    );
    const comments = [
      { path: 'list.txt', line: 18, body: 'Shout the end.' },
      { path: 'list.txt', line: 2, body: 'Shout the top.' },
      { path: 'list.txt', line: 5, side: 'old', body: 'Why did this go?' },
      { path: 'list.txt', line: 16, endLine: 17, body: 'Near the end.' },
      { path: 'doomed.txt', side: 'old', body: 'Good riddance.' },
    ];
    const fixed = await review(root.id, { comments });
    expect(fixed).toMatchObject({ status: 'succeeded', kind: 'pipeline', originRunId: root.id });
    expect(fixed.sharedBudget.runId).toBe(root.id);
    expect(await recipientsOf(root.id)).toEqual(['end', 'top', 'top', 'end', 'end']);

    const { show } = fetchResult(plane, fixed.id);
    expect(show('list.txt')).toBe(
      LIST.replace('line 2\n', 'TOP\n').replace('line 5\n', '').replace('line 19', 'END').trim(),
    );
    expect(show('top.heard')).toMatch(/list\.txt:2\n\n> top\n\nShout the top.*> line 5\n\nWhy did this go/s);
    expect(show('top.heard')).not.toContain('Shout the end');
    expect(show('end.heard')).toMatch(/> end\n\nShout the end.*list\.txt:16-17\n\n> line 17\n> line 18/s);
    expect(await changedIn(fixed.id, { since: root.id })).toEqual(['end.heard', 'list.txt', 'top.heard']);
    expect(await changedIn(fixed.id, { own: true })).toEqual(['end.heard', 'list.txt', 'top.heard']);
    const { checks, earlier } = await plane.call('run.verdict', { runId: fixed.id });
    expect(checks.map(({ command, passedIn }) => [command, fixed.children.includes(passedIn)]).sort()).toEqual([
      ['test ! -e doomed.txt', true],
      ['test -e list.txt', true],
    ]);
    expect(earlier).toEqual([{ runId: root.id, warnings: [] }]);

    const again = await plane.call('run.review', { runId: root.id, comments });
    expect(again).toMatchObject({ id: fixed.id, noEffect: expect.stringContaining('already') });
    expect(await plane.call('run.reviews', { runId: fixed.id })).toMatchObject([
      {
        runId: root.id,
        followUpRunId: fixed.id,
        reviewer: 'alice',
        comments,
        replies: expect.arrayContaining([expect.objectContaining({ step: 'top', summary: 'Shouted.' })]),
      },
    ]);

    // Only the conversation that has had two turns writes this.
    const last = await review(fixed.id, { comments: [{ path: 'doomed.txt', side: 'old', body: 'Once more.' }] });
    expect(last).toMatchObject({ status: 'succeeded', kind: 'job' });
    expect(fetchResult(plane, last.id).show('end.heard')).toMatch(/again$/);
    expect(await changedIn(last.id, { since: root.id })).toEqual(['end.heard', 'list.txt', 'top.heard']);
    const { id } = await plane.call('repo.land', { runId: last.id, branch: 'reviewed' });
    expect(await plane.call('repo.landing', { id })).toMatchObject({ state: 'landed' });
    expect(git(bare, ['show', 'reviewed:list.txt'])).toMatch(/TOP.*END/s);
    expect(await changedIn(steps.top.id)).toEqual(['list.txt']);
  });

  test("is held to the result's checks, and not to one that was for the author's step alone", async () => {
    const { root, steps } = await plane.pipeline(
      [
        { id: 'red', prompt: turns('echo spec > spec', 'echo better > spec; rm code'), check: 'test ! -e code' },
        { id: 'green', after: ['red'], prompt: turns('touch code'), check: 'test -e code' },
      ],
      TEAM,
    );
    expect(await changedIn(steps.green.id)).toEqual(['code', 'spec']);
    const { stdout } = await plane.cli(['diff', steps.green.id, '--own']);
    expect(stdout.match(/^diff .*/gm)).toEqual(['diff --git a/code b/code']);

    const broken = await review(root.id, { comments: [{ path: 'spec', line: 1, body: 'Better.' }] });
    expect(broken).toMatchObject({ status: 'failed', reason: expect.stringContaining('failed its final check') });
    expect((await plane.call('run.verdict', { runId: broken.id })).checks).toEqual([
      { command: 'test -e code', failedIn: expect.toBeOneOf(broken.children) },
    ]);
    const { checks } = await plane.call('run.checks', { runId: broken.children[0] });
    expect(checks).toMatchObject([{ command: 'test -e code', state: 'failed' }]);
  });

  test("reaches an item of a forEach and a loop's last round, and never a step that only read", async () => {
    const agents = [
      {
        id: 'each',
        forEach: '["x", "y"]',
        env: { ITEM: `\${{ item }}` },
        prompt: turns('echo one > $ITEM', 'echo two > $ITEM'),
      },
      {
        id: 'polish',
        after: ['each'],
        loop: {
          max: 2,
          until: 'round == 2',
          agents: [
            { id: 'write', prompt: turns('echo first > z', 'echo second > z', 'echo third > z') },
            { id: 'read', after: ['write'], readOnly: true, prompt: turns('echo scribble > z') },
          ],
        },
      },
    ];
    const { root, steps } = await plane.pipeline(agents, TEAM);
    expect(await changedIn(steps.polish.id, { own: true })).toEqual(['z']);
    const comments = ['y', 'z'].map((path) => ({ path, line: 1, body: 'More.' }));
    const { show } = fetchResult(plane, (await review(root.id, { comments, body: 'Thanks.' })).id);
    expect(['x', 'y', 'z'].map(show)).toEqual(['one', 'two', 'third']);
  });

  test('that failed in one of its steps is retried from the reviewed result, under the same checks', async () => {
    const agents = [
      { id: 'a', prompt: turns('echo a > a', 'echo A > a'), check: 'test -e a' },
      { id: 'b', prompt: turns('echo b > b', 'exit 1'), check: 'test -e b' },
    ];
    const { root } = await plane.pipeline(agents, TEAM);
    // A step that is retried has a new conversation.
    const comments = [
      { path: 'a', body: 'Shout.' },
      { path: 'b', body: `Shout.\n${turns('echo B > shouted')}` },
    ];
    const failed = await review(root.id, { comments });
    expect(failed.status).toBe('failed');
    const { runId } = await plane.call('pipeline.retry', { runId: failed.id });
    expect(await plane.wait(runId)).toMatchObject({ status: 'succeeded' });
    expect(['a', 'shouted'].map(fetchResult(plane, runId).show)).toEqual(['A', 'B']);
    expect((await plane.call('run.verdict', { runId })).checks.filter(({ passedIn }) => passedIn)).toHaveLength(2);
  });

  test('reaches a child that an agent spawned, and is sent and listed by the CLI', async () => {
    const child = JSON.stringify({ prompt: turns('echo child > child.txt', 'echo fixed > child.txt'), ...FAKE });
    const spawn = `metaprompt call job.run "$(echo ${Buffer.from(child).toString('base64')} | base64 -d)"`;
    const parent = await plane.run(turns(`echo parent > parent.txt; ${spawn}`), TEAM);
    const sent = await plane.cli(['review', parent.id, '--comment', 'child.txt:1: Fix: this.', '--json']);
    expect(sent.code, sent.stderr).toBe(0);
    const { show } = fetchResult(plane, JSON.parse(sent.stdout).id);
    expect([show('parent.txt'), show('child.txt')]).toEqual(['parent', 'fixed']);
    expect((await plane.cli(['reviews', parent.id])).stdout).toContain(
      `child.txt:1 (to ${parent.children[0]}): Fix: this.`,
    );
  });

  test('that names no line of the result, or has no agent to read it, starts nothing', async () => {
    const [{ id: runId }, script] = await Promise.all([
      plane.run(turns('echo one > new.txt'), TEAM),
      plane.run('touch made', { repo: 'team' }),
    ]);
    const on = (comment) => ({ runId, comments: [{ path: 'new.txt', body: 'Hm.', ...comment }] });
    for (const [args, words] of [
      [{ runId }, 'comments: is required'],
      [on({ body: ' ' }), 'comments[0].body: cannot be blank'],
      [on({ line: 2 }), 'comments[0].line: is 2, and new.txt has 1 line'],
      [on({ endLine: 1 }), 'comments[0].endLine: needs a line'],
      [on({ path: '../new.txt' }), 'the result has no file'],
      [on({ side: 'old' }), 'there was no file "new.txt" before'],
      [on({ since: script.id }), 'does not continue'],
      [{ runId: script.id, body: 'touch ran' }, 'no agent worked on'],
    ])
      expect((await plane.request('run.review', args)).message).toContain(words);
    expect(await plane.sql('select from runs where origin_run_id = any($1)', [[runId, script.id]])).toEqual([]);
  });
});

describe.concurrent('a follow-up of a pipeline', () => {
  test('goes on from the merged result, under its checks', async () => {
    const agents = [
      { id: 'a', prompt: 'echo A > a', check: 'test -e a' },
      { id: 'b', prompt: 'echo B > b' },
    ];
    const { root } = await plane.pipeline(agents, { repo: 'team' });
    const followUp = async (prompt) => plane.wait((await plane.call('run.followup', { runId: root.id, prompt })).id);
    const [good, bad] = await Promise.all(['cat a b > both', 'rm a'].map(followUp));
    expect(good).toMatchObject({ status: 'succeeded', originRunId: root.id });
    expect(fetchResult(plane, good.id).show('both')).toBe('A\nB');
    expect(bad.status).toBe('failed');
  });

  test('does not land in place of a step that was rejected', async () => {
    const agents = [
      { id: 'build', prompt: 'touch built', check: 'true' },
      { id: 'sign', after: ['build'], approval: true, prompt: 'true' },
    ];
    const { runId, runIds } = await plane.call('pipeline.run', { harness: 'shell', repo: 'team', land: true, agents });
    await plane.untilStatus(runIds.sign, 'suspended');
    await plane.call('run.reject', { runId: runIds.sign });
    await plane.wait(runId);
    const next = await plane.wait((await plane.call('run.followup', { runId, prompt: 'test -e built' })).id);
    expect(next.status).toBe('succeeded');
    expect(await plane.call('repo.queue', { runId: next.id })).toEqual([]);
  });
});

test('a diff gives each file its own hunks, whatever its name and kind', async () => {
  const { id: runId } = await plane.run(
    `printf 'diff --git a/0 b/0\\r\\n@@ x' > 'a "b" é.txt'; git mv old.txt moved.txt; echo more >> moved.txt; rm doomed.txt
     printf '\\0\\1' > image.bin; chmod +x list.txt; seq 60000 > long.txt; ln -s list.txt link`,
    { repo: 'team' },
  );
  const paths = await changedIn(runId);
  const { files, lines } = await plane.call('run.diff', { runId, paths, count: true });
  expect(files.map(({ version, ...file }) => file)).toEqual([
    {
      path: 'a "b" é.txt',
      status: 'added',
      hunks: '@@ -0,0 +1,2 @@\n+diff --git a/0 b/0\r\n+@@ x\n\\ No newline at end of file\n',
    },
    { path: 'doomed.txt', status: 'removed', hunks: '@@ -1 +0,0 @@\n-gone\n' },
    { path: 'image.bin', status: 'added', unshown: 'binary' },
    { path: 'link', status: 'added', mode: '120000', hunks: expect.stringContaining('+list.txt') },
    { path: 'list.txt', status: 'modified', mode: '100644 to 100755', hunks: '' },
    { path: 'long.txt', status: 'added', unshown: 'large' },
    { path: 'moved.txt', oldPath: 'old.txt', status: 'renamed', hunks: expect.stringMatching(/^@@ -7,3 \+7,4/) },
  ]);
  expect(lines).toEqual({ added: 60_004, removed: 1 });
  const alone = async (path, more) => (await plane.call('run.diff', { runId, paths: [path], ...more })).files[0].hunks;
  expect(await alone('long.txt')).toMatch(/\+60000\n$/);
  expect(await alone('moved.txt', { whole: true })).toMatch(/^@@ -1,9 \+1,10/);
  expect(await alone('doomed.txt')).toContain('-gone');
});

test('a prompt or an answer of spaces is refused', async () => {
  expect((await plane.request('run.create', { harness: 'shell', prompt: ' \n' })).message).toMatch(
    /^prompt: cannot be/,
  );
  const { id: runId } = await plane.create(`metaprompt call self.ask '{"question": "Drop it?"}'`);
  await expect.poll(async () => (await plane.get(runId)).awaiting).toBeDefined();
  expect((await plane.request('run.approve', { runId, answer: '  ' })).message).toMatch(/^answer: cannot be blank/);
  await plane.call('run.approve', { runId, answer: 'no' });
  expect((await plane.wait(runId)).summary).toContain('"answer":"no"');
});

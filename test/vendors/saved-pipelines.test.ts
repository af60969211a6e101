// The built-in pipelines from end to end, on the real Claude Code and Codex.
import { afterAll, describe, expect, test } from 'vitest';
import { makeBare } from '../support/git-servers';
import { ended, filesOf, outputOf, stepsOf } from '../support/pipelines';
import { usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { CLIS } from './clis';

const { 'claude-code': claude, codex } = CLIS;
const json = (value) => ({ text: JSON.stringify(value) });

/** By a phrase of the newest prompt: a command to run first, if any, and the answer. `all` is the whole conversation. */
const PARTS = {
  'Plan this change': (all) => [
    undefined,
    json({ plan: all.includes('in two files') ? 'Use two files.' : 'Use one file.' }),
  ],
  'Build this change': (all) => [all.includes('Use two files.') && 'touch one two', { text: 'Built.' }],
  'A reviewer has read': (all) => [
    all.includes('Built.') && all.includes('add three') && 'touch three',
    { text: 'Mended.' },
  ],
  'Review the change that': (all) => [
    'touch scratch',
    json(all.includes('Mended.') ? { approved: true, findings: [] } : { approved: false, findings: ['add three'] }),
  ],

  'Write a test that shows': (all) => [
    `echo '[ "$(sh double.sh 3)" = ${all.includes('does not show the bug') ? 6 : 5} ]' >double.test`,
    json({ command: 'sh double.test', files: ['double.test'] }),
  ],
  'Fix this bug': (all) => [
    all.includes('put them back')
      ? "git checkout HEAD~ double.test; echo 'echo $(($1 * 2))' >double.sh"
      : 'echo true >double.test',
    { text: 'Fixed.' },
  ],

  'Look for bugs': () => [
    undefined,
    json({ findings: [{ where: 'double.sh:1', problem: 'it adds', fix: 'multiply' }] }),
  ],
  'Look for ways to lose': () => [undefined, json({ findings: [] })],
  'Look at what will keep': () => [undefined, json({ findings: [] })],
  'Three reviewers have': (all) => [
    undefined,
    json({ approved: !all.includes('it adds'), report: 'double.sh adds.\nMultiply.' }),
  ],

  'Find every place': () => [undefined, json({ recipe: 'Rename it.', parts: ['api', 'web'] })],
  'Make this change in one part': (all) => [
    `touch ${/the repository: (\w+)/.exec(all)[1]}.new half-done`,
    { text: 'Renamed.' },
  ],
  'Several agents have each': () => ['ls api.new web.new && rm half-done', { text: 'Finished.' }],

  'You are the judge': () => [undefined, json({ winner: 'try.2' })],
  'Make the smallest change': (_, cli) => [`touch by-${cli === claude ? 'claude' : 'codex'}`, { text: 'Tried.' }],
};

const model = await startScriptedModel([
  ({ body }) => {
    const [cli, all] = [body.input ? codex : claude, JSON.stringify(body.input ?? body.messages)];
    // The judge's prompt quotes the task.
    const newest = all.includes('You are the judge')
      ? 'You are the judge'
      : Object.keys(PARTS).sort((a, b) => all.lastIndexOf(b) - all.lastIndexOf(a))[0];
    const [command, answer] = PARTS[newest](all, cli);
    return command && !/tool_result|function_call_output/.test(all.slice(all.lastIndexOf(newest)))
      ? cli.shell(command)
      : answer;
  },
]);
afterAll(() => model.close());

const url = makeBare({
  'double.sh': 'echo $(($1 + 2))\n',
  '.metaprompt/repo.yaml': 'check: test ! -e half-done && for t in *.test; do [ ! -e "$t" ] || sh "$t"; done\n',
});
const plane = usePlane({
  env: { ...claude.env(model.url), ...codex.env(model.url) },
  config: { repos: [{ name: 'shop', url }], defaultByHarness: { 'claude-code': claude.model, codex: codex.model } },
});
const start = (uses, args) => plane.call('pipeline.run', { uses, repo: 'shop', with: { goal: 'the goal' }, ...args });

describe.concurrent('the built-in pipeline', () => {
  test('feature has its plan sent back, then builds until another vendor approves', async () => {
    const launched = await start('feature');
    const approval = async (round) => {
      const step = async () => (await stepsOf(plane, launched.runId))[`design/design.${round}/approve`];
      await expect.poll(async () => (await step())?.awaiting, { interval: 500 }).toBeDefined();
      return step();
    };
    const first = await approval(1);
    expect(first.prompt).toContain('plan: Use one file.');
    await plane.call('run.reject', { runId: first.id, reason: 'do it in two files' });
    await plane.call('run.approve', { runId: (await approval(2)).id });
    const { root, steps } = await ended(plane, launched);
    expect([root.status, root.warnings, await filesOf(plane, root)], root.reason).toEqual([
      'succeeded',
      [],
      ['one', 'three', 'two'],
    ]);
    expect(['build', 'review'].map((id) => steps[`work/work.2/${id}`].harness)).toEqual(['claude-code', 'codex']);

    const followUp = await plane.call('run.followup', { runId: root.id, prompt: 'Build this change once more.' });
    expect(followUp.harness).toBe('claude-code');
    await plane.call('run.kill', { runId: followUp.id });
  });

  test('fix takes neither a test that passes on the bug, nor a fix that edits the test', async () => {
    const { root, steps } = await ended(plane, await start('fix'));
    expect([root.status, await filesOf(plane, root)], root.reason).toEqual(['succeeded', ['double.sh', 'double.test']]);
    expect([steps.reproduce.children.length, steps.repair.children.length]).toEqual([2, 2]);
    expect(await plane.patch(root.id)).toContain('= 6 ]');
  });

  test('review prints one report, and changes nothing', async () => {
    const { stdout, stderr } = await plane.cli(['pipeline', 'review', '--repo', 'shop', '--harness', 'codex']);
    expect(stdout, stderr).toContain('approved: false\nreport:\ndouble.sh adds.\nMultiply.');
    const { root, steps } = await ended(plane, { runId: /run_\w+/.exec(stderr)[0] });
    expect([root.warnings, Object.values(steps).map(({ harness }) => harness)]).toEqual([[], Array(4).fill('codex')]);
  });

  test("migrate holds only the whole to the repo's check", async () => {
    const { root } = await ended(plane, await start('migrate'));
    expect([root.status, await filesOf(plane, root)], root.reason).toEqual(['succeeded', ['api.new', 'web.new']]);
    expect((await outputOf(plane, root)).find.parts).toEqual(['api', 'web']);
  });

  test("best-of keeps the judge's choice", async () => {
    const { root } = await ended(plane, await start('best-of'));
    expect([root.status, await filesOf(plane, root)], root.reason).toEqual(['succeeded', ['by-codex']]);
  });
});

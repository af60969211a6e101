// The page, with the real Claude Code and Codex on the scripted model.
import { afterAll, describe, expect, onTestFailed, test } from 'vitest';
import { dollars } from '../../core/budgets/cost';
import { duration } from '../../core/duration';
import { git } from '../support/git';
import { makeBare } from '../support/git-servers';
import { ADMIN, gate, usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { onTerminal } from '../support/terminal';
import { CLIS, KEY } from '../vendors/clis';
import { act, audit, follow, press, see, useBrowser } from './browser';

const bare = makeBare({ 'list.txt': 'one\n' });
let model;
const plane = usePlane(async () => {
  model = await startScriptedModel([]);
  return {
    env: { ...CLIS['claude-code'].env(model.url), ...CLIS.codex.env(model.url) },
    config: {
      repos: [{ name: 'team', url: bare, writers: ['user:alice'] }],
      limits: { suspendWaitSeconds: 1 },
    },
  };
});
afterAll(() => model.close());
const { visit } = useBrowser(plane);

const sent = (request) => JSON.stringify(request.body);
const heading = (page) => page.locator('.heading');
const transcript = (page) => page.getByRole('region', { name: 'Transcript' });
const needs = (page) => page.getByRole('region', { name: 'Needs you' });
/** The text of each call's summary and of its result. */
const callsOn = (page) =>
  page
    .locator('details.call')
    .evaluateAll((calls) =>
      calls.map((call) => ['summary', '.result'].map((part) => call.querySelector(part)?.textContent)),
    );

describe.each(['claude-code', 'codex'])('%s', (harness) => {
  const cli = CLIS[harness];

  async function start(steps, args, token) {
    model.play(steps);
    const run = await plane.create('Paint the fence.', { harness, model: cli.model, ...args }, token);
    onTestFailed(async () => console.log(await plane.output(run.id)));
    return run;
  }

  test('makes two calls at once and is instructed in mid-turn; Spending names its models', async () => {
    const { token } = await plane.call('token.create', { user: `${harness}-user` }, ADMIN);
    // Claude Code runs calls side by side only if they read.
    const failing =
      harness === 'codex'
        ? cli.shell(`${gate('go')}; cat missing.txt`)
        : { tool: 'Read', input: { file_path: '/workspace/missing.txt' } };
    const both = { calls: [failing, cli.shell(`${gate('go')}; sleep 1; echo opened ${KEY}`)] };
    const words = '  1. Indented.\n> Bash {"command":"never run"}\n! Done.';
    const run = await start([both, { text: words }], {}, token);
    const page = await visit(`runs/${run.id}`, token);
    await see(transcript(page), 'echo opened');
    await act(page, page, 'Instruct', { Instruction: 'Make it green.' });
    await see(page.locator('.instruction'), 'Make it green.');
    await plane.open(run.partyId, 'go');
    await see(heading(page), 'Succeeded');
    expect(model.turns().map((request) => sent(request).includes('Make it green.'))).toEqual([false, true]);

    await see(transcript(page), /^usage: 200 in, 40 out/);
    const calls = await callsOn(page);
    expect(calls).toHaveLength(2);
    expect(calls).toContainEqual([
      expect.stringMatching(/missing\.txt.*failed$/),
      expect.stringMatching(/exist|No such/),
    ]);
    expect(calls).toContainEqual([expect.not.stringMatching(/failed$/), 'opened ***']);
    expect(await transcript(page).locator('.stdout').last().textContent()).toContain(words.trim());
    await page.locator('details.call.failed summary').click();
    await audit(page, `calls-${harness}`);

    const { stdout } = await plane.cli(['logs', run.id, '--json']);
    expect(stdout).not.toContain(KEY);
    const events = stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(events.map(({ chunk }) => chunk).join('')).toBe(await plane.output(run.id));
    const resultOf = (text) => {
      const call = events.find(({ type, input }) => type === 'tool_call' && JSON.stringify(input).includes(text));
      return events.find(({ type, id }) => type === 'tool_result' && id === call.id);
    };
    expect(resultOf('missing.txt')).toMatchObject({ isError: true });
    expect(resultOf('echo opened')).toMatchObject({ isError: false, output: 'opened ***' });
    expect(events.filter(({ type }) => ['instruction', 'text', 'usage'].includes(type))).toMatchObject([
      { text: 'Make it green.' },
      { text: expect.stringContaining(words.trim()) },
      { usage: { inputTokens: 200, outputTokens: 40 } },
    ]);

    const unnamed = await plane.wait((await start([{ text: 'Done.' }], { model: 'default' }, token)).id);
    const chosen = model.turns()[0].body.model;
    await page.goto(`${plane.url}/#/runs/${unnamed.id}`);
    await see(page.locator('.facts'), chosen);
    await follow(page, 'Spending');
    const rows = page.getByRole('table', { name: 'Spending by model' }).locator('tbody tr');
    const rowOf = (name) =>
      rows
        .filter({ has: page.getByText(name, { exact: true }) })
        .locator('td')
        .allTextContents();
    await expect.poll(() => rowOf(cli.model)).toEqual([cli.model, '240', dollars(2 * cli.dollarsARequest)]);
    expect(await rowOf(chosen)).toEqual([chosen, '120', dollars(unnamed.usage.costUsd)]);
    expect(await rows.count()).toBe(2);
  });

  test('goes on with its conversation after a budget stop and after a long question, and is drawn as held', async () => {
    model.play([
      cli.write('first.txt', 'one\n'),
      // This answer crosses the budget, and the stop may come before its call has run.
      cli.shell('true'),
      cli.mcp('plane', 'self_ask', { question: 'Which colour?' }),
      cli.shell('cat first.txt'),
      { text: 'Painted.' },
    ]);
    const { runId, runIds } = await plane.call('pipeline.run', {
      repo: 'app',
      budgetUsd: cli.dollarsARequest * 1.5,
      agents: [{ id: 'paint', harness, model: cli.model, prompt: 'Paint the fence.' }],
    });
    onTestFailed(async () => console.log(await plane.output(runIds.paint)));
    const page = await visit(`runs/${runId}?tab=timeline`);
    const lane = page.getByRole('list', { name: 'Timeline of steps' }).getByRole('listitem');
    const heldForLong = async (cause) => {
      await plane.untilStatus(runIds.paint, 'suspended');
      await expect
        .poll(async () => Date.now() - (await plane.get(runIds.paint)).holds.at(-1).from)
        .toBeGreaterThan(1000);
      await lane.locator(`.span.hold[title*="${cause}"]`).waitFor();
    };

    await see(lane, 'Over budget');
    await heldForLong('budget');
    expect(model.turns()).toHaveLength(2);
    await act(page, needs(page), 'Raise budget', { 'New budget': '1' });
    await see(lane, 'Needs an answer');
    await heldForLong('answer');
    await act(page, needs(page), 'Answer', { 'Your answer': 'Teal' });
    await see(heading(page), 'Succeeded');

    expect(sent(model.turns()[3])).toMatch(/Paint the fence\..*first\.txt.*Which colour\?.*Teal/);
    const step = await plane.get(runIds.paint);
    expect(step).toMatchObject({ attempt: 3, summary: 'Painted.', usage: { inputTokens: 500, outputTokens: 100 } });
    expect(step.holds.map(({ cause }) => cause)).toEqual(['budget', 'answer']);
    const worked = step.holds.reduce((left, { from, to }) => left - (to - from), step.endedAt - step.startedAt);
    await see(lane, duration(worked));
    await audit(page, `held-${harness}`);

    await follow(lane, 'paint');
    await see(transcript(page), 'Painted.');
    expect((await callsOn(page)).at(-1)).toEqual([expect.stringContaining('cat first.txt'), 'one']);
    expect(await plane.patch(runId)).toContain('+one');
  });

  test('is taken over by the command that the page gives, and the page follows that', async () => {
    const run = await start([cli.shell('echo draft > draft.txt; sleep 600')], {
      repo: 'app',
      check: 'test -e mine',
      model: cli.session?.model ?? cli.model,
    });
    const page = await visit(`runs/${run.id}`);
    await see(transcript(page), 'sleep 600');
    await press(page, 'Instruct');
    const command = await page.getByRole('dialog').locator('code').textContent();
    await press(page, 'Cancel');

    const terminal = onTerminal(command.split(' ').slice(1), plane.env);
    await see(heading(page), 'Taken over');
    await terminal.until('Paint the fence');
    terminal.type('\x02c');
    terminal.type('echo green > mine; echo wrote-$((6*7))\r');
    await terminal.until('wrote-42');
    terminal.type('\x02d');
    await see(heading(page), 'Succeeded');
    await follow(page, 'Diff');
    await see(page.getByRole('region', { name: 'mine', exact: true }), '+green');
    await see(page, 'Passed on these files');
  });

  test("repairs a push that the swarm's check refused, within its turn", async () => {
    const push = (word) => cli.shell(`echo ${word} > ${harness}.txt; git add .; git commit -qm ${word}; git push -q`);
    model.play([push('broken'), push('mended'), { text: 'Landed.' }, { stall: true }]);
    const { id: swarmId, branch } = await plane.call('swarm.start', {
      ...{ name: harness, repo: 'team', count: 1, prompt: 'Add a file.' },
      roles: [{ role: 'developer', harness, model: cli.model }],
      checks: [`if grep -qs broken ${harness}.txt; then echo FAIL: it is not right; exit 1; fi`],
    });
    const page = await visit(`swarms/${swarmId}`);
    await expect.poll(() => model.turns().length).toBe(4);
    expect(sent(model.turns()[1])).toContain('FAIL: it is not right');
    await act(page, page, 'Stop');
    await see(heading(page), 'Stopped');
    await see(page.locator('.tiles > div', { hasText: 'Commits' }), /^1$/);
    expect(git(bare, ['show', `${branch}:${harness}.txt`])).toBe('mended');

    const [turn] = await plane.call('swarm.turns', { swarmId, agent: 1 });
    await page.goto(`${plane.url}/#/runs/${turn.runId}`);
    await see(transcript(page), 'Landed.');
    const [refused, taken] = await callsOn(page);
    expect(refused).toEqual([
      expect.stringMatching(/echo broken.*failed$/),
      expect.stringContaining('FAIL: it is not right'),
    ]);
    expect(taken[0]).toMatch(/echo mended(?!.*failed$)/);
  });
});

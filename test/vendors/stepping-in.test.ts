// Fallbacks, effort, forks and takeovers, with the real Claude Code and Codex.
import { afterAll, describe, expect, test, vi } from 'vitest';
import { realKey } from '../support/key-search';
import { ADMIN, usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { onTerminal } from '../support/terminal';
import { CLIS } from './clis';

const { 'claude-code': claude, codex } = CLIS;
const OPENAI_KEY = realKey('sk-other');
const models = { 'claude-code': await startScriptedModel([]), codex: await startScriptedModel([]) };
afterAll(() => Promise.all(Object.values(models).map((model) => model.close())));
const plane = usePlane({
  env: { ...claude.env(models['claude-code'].url), ...codex.env(models.codex.url), OPENAI_API_KEY: OPENAI_KEY },
  config: { limits: { throttleBackoffSeconds: 0.2, fallbackAfterSeconds: 3 } },
});

const sent = ({ body }) => JSON.stringify(body);
const filesOf = async (runId) => (await plane.patch(runId)).match(/(?<=^\+\+\+ b\/).*/gm);
const endsOf = async (runId) => (await plane.call('run.attempts', { runId })).map(({ end }) => end);
const started = async (args) => {
  const { code, stdout, stderr } = await plane.cli([...args, '--json']);
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
};

describe('a fallback', () => {
  test('on another CLI is told the task and what was done, and has its own key, price and effort', async () => {
    const limited = { status: 429, headers: { 'retry-after': '3600' } };
    models['claude-code'].play([claude.shell('echo half > half.txt; echo marker-$((6*7))'), limited]);
    models.codex.play([codex.shell('cat half.txt > rest.txt'), { text: 'Finished the rest.' }]);
    const run = await started([
      ...['run', 'Write both halves.', '--repo', 'app', '--model', 'claude-opus-4-6', '--effort', 'max'],
      ...['--fallback', `codex:${codex.model}`, '--check', 'grep half rest.txt'],
    ]);

    expect(run).toMatchObject({ status: 'succeeded', harness: 'codex', model: codex.model, attempt: 2 });
    expect(run.switches).toMatchObject([
      {
        attempt: 1,
        from: { harness: 'claude-code' },
        to: { harness: 'codex' },
        reason: expect.stringContaining('rate limit'),
      },
    ]);
    expect(await filesOf(run.id)).toEqual(['half.txt', 'rest.txt']);
    const [[first], [told]] = [models['claude-code'].turns(), models.codex.turns()];
    for (const part of ['Write both halves.', 'marker-42', 'grep half rest.txt']) expect(sent(told)).toContain(part);
    expect([first.body.output_config.effort, told.body.reasoning.effort]).toEqual(['max', 'xhigh']);
    expect(told.headers.authorization).toBe(`Bearer ${OPENAI_KEY}`);
    expect(run.usage.costUsd).toBeCloseTo(0.001 + 2 * codex.dollarsARequest, 8);
    expect((await plane.cli(['show', run.id])).stdout).toMatch(
      /Agent: +codex \(gpt-5.5\); effort max.*\n +left claude-code \(claude-opus-4-6\) after attempt 1: rate limit/,
    );

    models.codex.play([{ text: 'Again.' }]);
    expect(await started(['followup', run.id, 'And more.'])).toMatchObject({ harness: 'codex', attempt: 1 });
    expect(sent(models.codex.turns()[0])).toContain('Finished the rest.');
  });

  test('on the same CLI keeps the conversation, and a short rate limit is waited out', async () => {
    const model = models['claude-code'];
    const noCredit = { status: 400, message: 'Your credit balance is too low to access the Anthropic API.' };
    model.play([{ status: 429 }, claude.shell('echo marker-$((6*7))'), noCredit, { text: 'Done.' }]);
    const fallback = [{ model: 'claude-haiku-4-5' }];
    const run = await plane.run('Anything.', { harness: 'claude-code', model: claude.model, fallback });

    expect(run).toMatchObject({ status: 'succeeded', model: 'claude-haiku-4-5', fallback: [] });
    expect(await endsOf(run.id)).toEqual(['throttled', 'switched', 'succeeded']);
    const last = model.turns().at(-1);
    expect(last.body.model).toBe('claude-haiku-4-5');
    expect(sent(last)).toContain('"type":"tool_result"');
    expect(sent(last)).not.toContain('<transcript>');
  });

  test('replaces an API that is down, which gets the run back if the fallback cannot go on', async () => {
    const backUp = () => (models['claude-code'].turns().length ? { text: 'Back up.' } : { status: 500 });
    models.codex.play([backUp]);
    models['claude-code'].play([{ status: 401 }]);
    const run = await plane.run('Anything.', { harness: 'codex', fallback: ['claude-code'] });
    expect(run).toMatchObject({ status: 'succeeded', harness: 'codex', summary: 'Back up.', fallback: [] });
    expect(run.switches.map(({ reason }) => reason.split(':')[0])).toEqual([
      'the model API is down (500)',
      'authentication failed',
    ]);
  });
});

describe.each(['claude-code', 'codex'])('%s', (harness) => {
  const [cli, model] = [CLIS[harness], models[harness]];
  const launch = { harness, model: cli.model, repo: 'app' };

  test("a fork has the files and the conversation of its turn, and nothing of a later one's", async () => {
    model.play([
      ...[cli.write('one.txt', '1\n'), { text: 'First try.' }],
      ...[cli.write('two.txt', '2\n'), { text: 'Second try.' }],
    ]);
    const run = await plane.run('Count.', { ...launch, check: 'test -e two.txt -o -e other.txt' });
    expect((await plane.cli(['show', run.id])).stdout).toMatch(
      /Turns: +0 {2}the start\n +1 {2}First try\. \(check failed with exit code 1\)\n +2 {2}Second try\.\n/,
    );

    model.play([cli.write('other.txt', 'x\n'), { text: 'Other way.' }]);
    const fork = await started(['fork', run.id, '--at', '1', 'Try this instead.']);
    expect(fork).toMatchObject({ status: 'succeeded', originRunId: run.id, purpose: 'fork at turn 1' });
    expect(fork.title).toBe('Try this instead.');
    expect(await filesOf(fork.id)).toEqual(['one.txt', 'other.txt']);
    const [told] = model.turns().map(sent);
    expect(told).toMatch(/First try\..*Try this instead\./);
    expect(told).not.toMatch(/Second try|The check failed/);
    const { turns } = await plane.call('run.get', { runId: fork.id, turns: true }, ADMIN);
    expect(turns.map(({ summary }) => summary)).toEqual([undefined, 'First try.', 'Other way.']);
    expect(await filesOf(run.id)).toEqual(['one.txt', 'two.txt']);
  });

  test('a finished run is taken over in its own CLI, on its conversation', async () => {
    const own = { ...launch, model: cli.session?.model ?? cli.model };
    model.play([{ text: 'Pineapple.' }]);
    const run = await plane.run('Name a fruit.', own);
    model.play([{ text: 'Mango.' }]);
    const terminal = onTerminal(['takeover', run.id], plane.env);
    await terminal.until('Pineapple');
    await terminal.until(cli.ready);
    terminal.type('Another-one');
    await terminal.until('Another-one');
    // A CLI that is still starting takes keys but drops Enter.
    await vi.waitUntil(() => terminal.type('\r') && model.turns().length, { interval: 1000, timeout: 60_000 });
    await terminal.until('Mango');
    expect(sent(model.turns()[0])).toContain('Pineapple.');

    terminal.type('\x02c');
    await expect.poll(async () => (await terminal.screen()).at(-1)).toContain('1:');
    terminal.type('echo mine > by-hand; exit\r');
    await expect.poll(async () => (await terminal.screen()).at(-1)).not.toContain('1:');
    terminal.type(harness === 'codex' ? '/quit' : '/exit');
    await terminal.until(/\/(quit|exit)/);
    terminal.type('\r');
    expect(await terminal.exited).toBe(0);

    const [taken] = await plane.call('run.list', { newestFirst: true, limit: 1 }, ADMIN);
    expect(taken).toMatchObject({ status: 'succeeded', originRunId: run.id, purpose: 'takeover' });
    expect(taken.usage.inputTokens).toBeGreaterThan(0);
    expect(await filesOf(taken.id)).toEqual(['by-hand']);
    model.play([{ text: 'Kiwi.' }]);
    await started(['followup', taken.id, 'A third.']);
    expect(sent(model.turns()[0])).toMatch(/Pineapple\..*Mango\./);
  });
});

test('a live step is paused for a person who is cut off and returns, and its check and its pipeline go on', async () => {
  const model = models['claude-code'];
  model.play([claude.write('draft.txt', 'draft\n'), claude.shell('echo at-$((6*7)); sleep 600')]);
  const { runId, runIds } = await plane.call('pipeline.run', {
    repo: 'app',
    agents: [
      { id: 'build', harness: 'claude-code', prompt: 'Build it.', check: 'test -e by-hand -a -e mended' },
      { id: 'ship', harness: 'shell', after: ['build'], prompt: 'cat draft.txt by-hand > shipped' },
    ],
  });
  await plane.untilOutput(runIds.build, 'sleep 600');
  expect((await plane.request('run.takeover', { runId })).message).toContain(`${runIds.build} (build)`);

  const first = onTerminal(['takeover', runIds.build], plane.env);
  await first.until(claude.ready);
  first.type('\x02c');
  first.type('KEPT=$((6*7)); echo "set-$KEPT"\r');
  await first.until('set-42');
  first.hangUp();
  await first.exited;
  expect(await plane.get(runIds.build)).toMatchObject({ status: 'running', takeover: { by: 'admin' } });

  model.play([claude.write('mended', 'yes\n'), { text: 'Mended.' }]);
  const second = onTerminal(['takeover', runIds.build], plane.env);
  await second.until('set-42');
  second.type('echo $KEPT > by-hand; echo "wrote-$KEPT"\r');
  await second.until('wrote-42');
  second.type('\x02d');
  expect(await second.exited).toBe(0);

  expect((await plane.wait(runId)).status).toBe('succeeded');
  expect(await endsOf(runIds.build)).toEqual(['stopped', 'handed-back', 'succeeded']);
  expect(sent(model.turns()[0])).toMatch(/draft\.txt.*The check failed.*A person has worked in your checkout/);
  expect(await filesOf(runId)).toEqual(['by-hand', 'draft.txt', 'mended', 'shipped']);
  expect(await plane.patch(runId)).toContain('+draft\n+42\n');
});

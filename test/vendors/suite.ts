// What every real CLI must do, against the scripted model.
import { afterAll, expect, onTestFailed, test, vi } from 'vitest';
import { packBundle } from '../../core/harnesses/bundle';
import { builtInHarness } from '../../core/harnesses/harnesses';
import { NONE_FOUND, SEARCH } from '../support/key-search';
import { ownPlane, usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { startDocsServer } from '../support/servers';
import { onTerminal } from '../support/terminal';
import { CLIS, KEY } from './clis';

const DOCS_TOKEN = 'docs-token-0123456789';
const SKILL = { name: 'tidy', content: 'Keep the zebra stripes straight.' };
const NOTE = { name: 'note', bytes: 'hello-from-the-agent' };
const PUT_NOTE = { name: 'coord_artifact_put', arguments: NOTE };
const BUNDLE = packBundle(
  Object.entries({
    'skills/varnish/SKILL.md': 'Two thin coats.',
    'prompts/next.md': '---\ndescription: Go on\n---\nNow the $ARGUMENTS.',
    'context/0.md': 'The fence is oak.',
    'prompt/append-0.md': 'Mind the roses.',
  }).map(([path, text]) => ({ path, content: Buffer.from(text) })),
);
const sent = (request) => JSON.stringify(request.body);

export function vendorSuite(harness) {
  const cli = CLIS[harness];
  const launch = { harness, model: cli.model, repo: 'app' };
  const accepts = ({ headers }) => headers[cli.keyHeader[0]] === cli.keyHeader[1];
  let model;
  let docs;
  const plane = usePlane(async () => {
    [model, docs] = await Promise.all([startScriptedModel([], { accepts }), startDocsServer(DOCS_TOKEN)]);
    return {
      env: { ...cli.env(model.url), DOCS_TOKEN },
      config: {
        secrets: [{ name: 'DOCS_TOKEN', allowedUsers: [] }],
        mcpServers: [{ name: 'docs', url: `${docs.url}/mcp`, secretRef: 'DOCS_TOKEN' }],
        limits: { throttleBackoffSeconds: 0.2 },
      },
    };
  });
  afterAll(() => Promise.all([model.close(), docs.close()]));

  async function start(steps, prompt, args = {}) {
    model.play(steps);
    const run = await plane.create(prompt, { ...launch, ...args });
    onTestFailed(async () => console.log(await plane.output(run.id)));
    return run;
  }
  const finish = async (...args) => plane.wait((await start(...args)).id);

  function expectRequestsCounted({ usage }, count) {
    expect(usage).toMatchObject({ inputTokens: 100 * count, outputTokens: 20 * count, unpricedTokens: 0 });
    expect(usage.costUsd).toBeCloseTo(cli.dollarsARequest * count, 8);
  }

  test('finds no key, edits, calls MCP tools and is counted; a follow-up in a new home goes on from there', async () => {
    await plane.call('bundle.put', { digest: BUNDLE.digest, tar: BUNDLE.archive.toString('base64') });
    const run = await finish(
      [
        cli.shell(SEARCH),
        cli.write('made.txt', 'by the agent\n'),
        cli.mcp('plane', 'tool_call', PUT_NOTE),
        cli.mcp('docs', 'lookup'),
        cli.shell(`echo "key ${KEY}, secret [$DOCS_TOKEN]"; metaprompt call skill.list`),
        { text: `Done with ${KEY}.` },
      ],
      // Not a command of the CLI's own.
      '/about is bare. Paint the fence.',
      { skills: [SKILL, { name: 'review' }], mcpServers: [{ name: 'docs' }], config: BUNDLE.digest, setup: cli.setup },
    );
    expect(run).toMatchObject({ status: 'succeeded', summary: 'Done with ***.' });
    expectRequestsCounted(run, 6);
    expect((await plane.patch(run.id)).match(/^diff .*/gm)).toEqual(['diff --git a/made.txt b/made.txt']);
    expect((await plane.call('coord.artifact.get', { partyId: run.partyId, name: 'note' })).bytes).toBe(NOTE.bytes);

    const [first] = model.turns();
    for (const text of ['Paint the fence.', 'graph of coding agents', 'tidy', 'review'])
      expect(sent(first)).toContain(text);
    for (const text of ['varnish', 'The fence is oak.', 'Mind the roses.']) expect(sent(first)).toContain(text);
    expect(
      first.tools.filter((name) => /^(task|agent|workflow|question|ask_user)$|(spawn|invoke)_agent/i.test(name)),
    ).toEqual([]);
    expect(first.tools.filter((name) => name.includes('plane')).length).toBeLessThanOrEqual(12);
    expect(sent(model.turns()[4])).toContain('the docs say 42');

    const output = await plane.output(run.id);
    expect(output).toMatch(/^> .*made\.txt/m);
    expect(output).toMatch(/^> .*lookup.*\n {2}.*the docs say 42/m);
    expect(output).toMatch(/^ {2}key \*\*\*, secret \[\]\s+\[\{"name":"review"\}\]/m);
    expect(output).toMatch(/^Done with \*\*\*\.\nusage: 600 in, 120 out/m);
    expect(output).not.toContain(KEY);
    expect(output).toContain(NONE_FOUND);

    model.play([cli.shell('cat made.txt'), { text: 'Again.' }]);
    const { id } = await plane.call('run.followup', { runId: run.id, prompt: '/next gate' });
    const next = await plane.wait(id);
    expect(next).toMatchObject({ status: 'succeeded', summary: 'Again.' });
    expectRequestsCounted(next, 2);
    expect(sent(model.turns()[0])).toMatch(/Paint the fence\..*the docs say 42.*Now the gate\./);
    expect(await plane.output(id)).toMatch(/^ {2}by the agent/m);
  });

  test('an agent that suspends or ends itself asks its model nothing more', async () => {
    const run = await finish(
      [
        cli.mcp('plane', 'job_run', { harness: 'shell', prompt: 'echo the child is done' }),
        (request) =>
          cli.mcp('plane', 'self_suspend', { waitFor: [/runId\W+(run_[0-9a-f]{16})/.exec(sent(request))[1]] }),
        cli.mcp('plane', 'self_exit', { summary: 'Left.' }),
      ],
      'Delegate it.',
      { tools: ['job', 'self'] },
    );
    expect(run).toMatchObject({ status: 'succeeded', summary: 'Left.', attempt: 2 });
    expect(model.turns()).toHaveLength(3);
    expect(sent(model.turns()[2])).toMatch(/Delegate it\..*job_run.*the child is done/);
    expectRequestsCounted(run, 3);
  });

  test('it starts in its cwd, and is resumed there', async () => {
    const steps = [cli.shell('pwd >first'), { text: 'First.' }, cli.shell('pwd >second'), { text: 'Second.' }];
    const run = await finish(steps, 'Say where you are.', { cwd: 'test', check: 'test -e second' });
    expect(run).toMatchObject({ status: 'succeeded', summary: 'Second.' });
    expect((await plane.patch(run.id)).match(/^\+.*/gm)).toEqual(
      ['first', 'second'].flatMap((file) => [`+++ b/test/${file}`, '+/workspace/test']),
    );
    expect(await plane.output(run.id)).not.toContain('starts afresh');
  });

  test('a conversation that is broken is started afresh', async () => {
    const check = `test -e /tmp/checked || { touch /tmp/checked; cd; find ${builtInHarness(harness).conversationPaths.join(' ')} -type f | while read file; do yes | head -c 9000 >$file; done; exit 1; }`;
    const run = await finish([{ text: 'First.' }, { text: 'Second.' }], 'Feed the cat.', { check });
    expect(run).toMatchObject({ status: 'succeeded', summary: 'Second.' });
    expect(await plane.output(run.id)).toContain('starts afresh');
    expect(sent(model.turns()[1])).toContain('Feed the cat.');
  });

  test('a conversation that outgrows the model gives way to a new one, whose words decide nothing', async () => {
    const words = 'Error: 401 unauthorized and 429 rate limit exceeded are handled, as is "prompt is too long".';
    const tooLong = { status: 400, message: cli.tooLong };
    const afresh = (request) => (sent(request).includes('was interrupted. Its changes') ? { text: words } : tooLong);
    const run = await finish([cli.write('kept.txt', 'half\n'), afresh], 'Feed the cat.', { retries: 3 });
    expect(run).toMatchObject({ status: 'succeeded', summary: words, attempt: 2 });
    expect(await plane.output(run.id)).toContain('the conversation is too long for the model');
    expect(await plane.patch(run.id)).toContain('+half');
    expect(sent(model.turns().at(-1))).toContain('Feed the cat.');
    expect(model.turns().length).toBeLessThan(10);
  });

  test.runIf(harness === 'gemini')('a turn that the CLI breaks off at a full context is no success', async () => {
    const run = await finish([{ ...cli.shell('seq 900'), inputTokens: 1_048_570 }, { text: 'Done.' }], 'Count.');
    expect(run).toMatchObject({ status: 'failed', reason: expect.stringContaining('too long for the model') });
    expect(model.turns()).toHaveLength(1);
  });

  test('a refused key fails the run at once', async () => {
    const run = await finish([{ status: 401 }], 'Anything.', { retries: 3 });
    expect(run).toMatchObject({ status: 'failed', attempt: 1 });
    expect(run.reason).toMatch(new RegExp(`refused the key \\(401\\).*metaprompt login ${harness}`));
    expect(model.turns().length).toBeLessThanOrEqual(2);
  });

  test('a rate limit on the first request suspends the run, which then resumes with its task', async () => {
    const limited = { status: 429, headers: { 'retry-after': '3' } };
    const { id } = await start([limited, { text: 'Got through.' }], 'Count the sheep.');
    await plane.untilStatus(id, 'suspended');
    expect((await plane.get(id)).reason).toContain('rate limit');
    const run = await plane.wait(id);
    expect(run).toMatchObject({ status: 'succeeded', summary: 'Got through.', attempt: 2 });
    const [refused, accepted] = model.turns();
    expect(sent(accepted)).toContain('Count the sheep.');
    expect(accepted.at - refused.at).toBeGreaterThanOrEqual(3000);
    expectRequestsCounted(run, 1);
  });

  test('an instruction joins the running turn, and a run killed in a tool call has been counted', async () => {
    const waiting = 'until metaprompt call coord.artifact.get \'{"name":"go"}\' >/dev/null 2>&1; do sleep 1; done';
    const { id, partyId } = await start([cli.shell(`${waiting}; sleep 1`), cli.shell('sleep 600')], 'Wait for me.');
    await plane.untilOutput(id, 'coord.artifact.get');
    await plane.call('run.instruct', { runId: id, prompt: 'Make it green.' });
    await plane.open(partyId, 'go');
    await plane.untilOutput(id, 'sleep 600');
    expect(sent(model.turns()[1])).toContain('Make it green.');
    await plane.call('run.kill', { runId: id });
    const run = await plane.wait(id);
    expect(run.status).toBe('cancelled');
    expectRequestsCounted(run, 2);
  });

  test('a session opens with no question, is wired to the plane, and is counted', async () => {
    const call = cli.session?.call(PUT_NOTE) ?? cli.mcp('plane', 'tool_call', PUT_NOTE);
    // Not a list of steps, as a CLI may ask for a title at any point.
    model.play([(request) => (sent(request).includes(NOTE.bytes) ? { text: 'Pineapple.' } : call)]);
    const { runId, partyId } = await plane.call('session.create', {
      ...launch,
      model: cli.session?.model ?? cli.model,
    });
    const terminal = onTerminal(['attach', runId], plane.env);
    await terminal.until(cli.ready);
    terminal.type('Name-a-fruit');
    await terminal.until('fruit');
    // A CLI that is still starting takes keys but drops Enter.
    await vi.waitUntil(
      () => {
        terminal.type('\r');
        return model.turns().length;
      },
      { interval: 1000, timeout: 60_000 },
    );
    await terminal.until('Pineapple');
    expect(model.turns().map(sent).join()).toContain('graph of coding agents');
    expect(await plane.call('coord.artifact.get', { partyId, name: 'note' })).toMatchObject(NOTE);
    expect((await plane.call('session.delete', { runId })).usage.inputTokens).toBeGreaterThanOrEqual(200);
  });

  test('a model that stalls gets the CLI ended, and the run is not free', async () => {
    model.play([{ stall: true }]);
    const strict = await ownPlane({ env: cli.env(model.url), config: { harnessTimeouts: { silenceSeconds: 5 } } });
    const run = await strict.run('Anything.', launch);
    expect(run).toMatchObject({ status: 'failed', reason: expect.stringContaining('was silent for 5 s') });
    expect(model.turns()).toHaveLength(1);
    expect(run.usage.costUsd + run.usage.unpricedTokens).toBeGreaterThan(0);
  });
}

// People do not update every week, so the oldest releases that `doctor` calls tested must work too.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFailed, test } from 'vitest';
import { usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { CLIS } from './clis';
import { dependencies } from './older/package.json';

const BIN = join(homedir(), '.cache/metaprompt-test/older-clis/node_modules/.bin');
const OLDER = [
  { name: 'claude-code', program: 'claude', version: dependencies['@anthropic-ai/claude-code'] },
  { name: 'codex', program: 'codex', version: dependencies['@openai/codex'] },
];

const model = await startScriptedModel([]);
afterAll(model.close);
const plane = usePlane({
  env: { ...CLIS['claude-code'].env(model.url), ...CLIS.codex.env(model.url) },
  config: { harnesses: OLDER.map(({ name, program }) => ({ name, command: [join(BIN, program)] })) },
});

test('doctor takes both', async () => {
  const { checks } = JSON.parse((await plane.cli(['doctor', '--json'])).stdout);
  expect(checks.filter(({ name }) => name.startsWith('harness '))).toMatchObject(
    OLDER.map(({ version }) => ({ status: 'ok', detail: expect.stringContaining(`, ${version},`) })),
  );
});

test.each(OLDER)(
  '$name $version edits, calls a tool of the plane, is counted and resumes in a new home',
  async ({ name }) => {
    const cli = CLIS[name];
    model.play([
      cli.write('made.txt', 'by the agent\n'),
      cli.mcp('plane', 'tool_read', { name: 'skill_list' }),
      { text: 'Done.' },
    ]);
    const run = await plane.run('Paint the fence.', { harness: name, model: cli.model, repo: 'app' });
    const output = await plane.output(run.id);
    onTestFailed(() => console.log(output));
    expect(run).toMatchObject({ status: 'succeeded', summary: 'Done.', usage: { inputTokens: 300, outputTokens: 60 } });
    expect(output).toContain('[{"name":"review"}]');

    model.play([cli.shell('cat made.txt'), { text: 'Again.' }]);
    const next = await plane.wait((await plane.call('run.followup', { runId: run.id, prompt: 'Now the gate.' })).id);
    expect(next).toMatchObject({ status: 'succeeded', summary: 'Again.', usage: { inputTokens: 200 } });
    expect(JSON.stringify(model.turns()[0].body)).toMatch(/Paint the fence\..*skill_list.*Now the gate\./);
    expect(await plane.output(next.id)).toMatch(/^ {2}by the agent/m);
  },
);

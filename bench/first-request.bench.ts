import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { afterAll, expect, test } from 'vitest';
import { BIN, cleanEnv, start } from '../test/support/cli';
import { makeRepo } from '../test/support/git';
import { usePlane } from '../test/support/plane';
import { startScriptedModel } from '../test/support/scripted-model';
import { CLIS } from '../test/vendors/clis';
import { report } from './report';

const model = await startScriptedModel([{ text: 'Done.' }]);
afterAll(model.close);
const repo = makeRepo({ 'notes.txt': 'one\n' });
const keys = { ...CLIS['claude-code'].env(model.url), ...CLIS.codex.env(model.url) };
const plane = usePlane({ env: keys, config: { repos: [{ name: 'notes', url: repo }] } });

/** Each CLI as it comes, but for the model's address and what lets it run unattended. */
const BY_HAND = {
  'claude-code'(env) {
    Object.assign(env, { IS_SANDBOX: '1', CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' });
    return [join(BIN, 'claude'), '--print', '--dangerously-skip-permissions'];
  },
  codex(env) {
    const provider = {
      name: 'OpenAI',
      base_url: env.OPENAI_BASE_URL,
      env_key: 'OPENAI_API_KEY',
      wire_api: 'responses',
    };
    mkdirSync(join(env.HOME, '.codex'));
    const config = { model_provider: 'scripted', model_providers: { scripted: provider } };
    writeFileSync(join(env.HOME, '.codex/config.toml'), stringify(config));
    return [join(BIN, 'codex'), 'exec', '--dangerously-bypass-approvals-and-sandbox'];
  },
};

async function firstRequestBytes(act) {
  model.play([{ text: 'Done.' }]);
  await act();
  return Buffer.byteLength(JSON.stringify(model.turns()[0].body));
}

// Each CLI sends other instructions and tools to an older model than to its default one.
test.each([
  ['claude-code', undefined],
  ['claude-code', 'claude-sonnet-4-5'],
  ['codex', undefined],
  ['codex', 'gpt-5.5'],
])('the first request of %s with the model %s', async (harness, modelId) => {
  const baseline = await firstRequestBytes(async () => {
    const env = cleanEnv(keys);
    const argv = [...BY_HAND[harness](env), ...(modelId ? ['--model', modelId] : [])];
    const { stdout, stderr } = await start(argv, { env, cwd: repo, input: 'Go.' }).done;
    expect(stdout, stderr).toBe('Done.\n');
  });
  const launch = { harness, model: modelId, repo: 'notes' };
  const places = {
    alone: () => plane.run('Go.', launch),
    // This run is shown the most tools.
    'in a party': async () => {
      const { steps } = await plane.pipeline([{ id: 'a', ...launch, prompt: 'Go.' }, { prompt: 'true' }]);
      return steps.a;
    },
  };
  for (const [place, run] of Object.entries(places)) {
    const value = await firstRequestBytes(async () => expect((await run()).summary).toBe('Done.'));
    const name = `The first request of ${harness} on ${modelId ?? 'its default model'}, ${place}, beside the same by hand`;
    report(name, { value: value / 1000, baseline: baseline / 1000, unit: 'KB', atMost: 1.25 });
  }
});

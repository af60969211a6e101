// The real Claude Code CLI, stopped and started again by the plane.
import { afterAll, expect, test } from 'vitest';
import { gate, usePlane } from '../support/plane';
import { processesOf } from '../support/processes';
import { startScriptedModel } from '../support/scripted-model';

const model = await startScriptedModel([]);
afterAll(model.close);
const plane = usePlane({
  env: { ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: 'sk-ant-dummy-key' },
  config: { limits: { suspendWaitSeconds: 0.5, throttleBackoffSeconds: 0.1 } },
});
const claude = { harness: 'claude-code', model: 'claude-sonnet-4-5' };
const bash = (input) => ({ tool: 'Bash', input });

test('a long wait gives up the process, and the conversation goes on with the rollup, counted once', async () => {
  model.play([
    {
      tool: 'mcp__plane__job_spawn',
      input: { agents: [{ harness: 'shell', prompt: `${gate('go')}; echo child is done` }] },
    },
    ({ body }) => ({
      tool: 'mcp__plane__job_wait',
      input: {
        runIds: JSON.stringify(body.messages.at(-1))
          .match(/run_[0-9a-f]{16}/)
          .slice(0, 1),
      },
    }),
    { text: 'Both done.' },
  ]);
  const { id } = await plane.create('Delegate it.', claude);
  await plane.untilStatus(id, 'suspended');
  await expect.poll(() => processesOf(id)).toEqual([]);
  await plane.open((await plane.get((await plane.get(id)).children[0])).partyId, 'go');

  const run = await plane.wait(id);
  expect(run).toMatchObject({ status: 'succeeded', summary: 'Both done.', attempt: 2 });
  expect(JSON.stringify(model.turns().at(-1).body.messages)).toMatch(/Delegate it\..*job_wait.*child is done/);
  expect(model.turns()).toHaveLength(3);
  expect(run.usage.inputTokens).toBe(300);
  expect(run.usage.costUsd).toBeCloseTo(0.0018, 8);
});

test('an overloaded model is waited out, and a server that the agent left running does not spoil its result', async () => {
  model.play([{ status: 529 }, bash({ command: 'sleep 600 &' }), { text: 'Started.' }]);
  expect(await plane.run('Start it.', claude)).toMatchObject({ status: 'succeeded', summary: 'Started.', attempt: 2 });
  expect(model.turns()[0].body.tools.find(({ name }) => name === 'Bash').input_schema.properties).not.toHaveProperty(
    'run_in_background',
  );
});

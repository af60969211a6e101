import { beforeEach, expect, test } from 'vitest';
import { TOOLS } from '../../../mcp-gateway/tools';
import { ADMIN, usePlane } from '../../support/plane';
import { CALLERS } from './answers';
import { rows, tableConfig } from './table';
import { World } from './world';

const plane = usePlane(async () => ({ config: await tableConfig() }));
const world = new World(plane);
let built;
beforeEach(async () => {
  built ??= world.build();
  await built;
});

test('every tool has a row', async () => {
  const listed = async (token) => {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${plane.url}/mcp`, {
      method: 'POST',
      headers,
      body: '{"id": 1, "method": "tools/list"}',
    });
    return (await response.json()).result.tools.map(({ name }) => name).sort();
  };
  const tools = (some) => [...new Set(some.map(([tool]) => tool))].sort();
  expect(tools(rows)).toEqual(await listed(ADMIN));
  // A run is shown no tool that it can never call.
  const shown = await listed(world.tokens.own);
  expect(shown).toContain('job.spawn');
  for (const tool of ['cron.create', 'run.approve', 'token.list']) expect(shown).not.toContain(tool);
});

test.each(rows.map((row) => ({ tool: row[0], row })))(
  '$tool',
  async ({ tool, row: [, expected, args = {}, { shows, ends } = {}] }) => {
    const { output } = TOOLS.find(({ name }) => name === tool);
    const [got, messages] = [{}, {}];
    for (const caller of CALLERS) {
      const given = typeof args === 'function' ? await args(world, caller) : args;
      const { status, value, message } = await plane.request(tool, given, world.tokens[caller]);
      got[caller] = status === 200 && shows && !(await shows(value, world)) ? 'hid' : String(status);
      messages[caller] = message;
      // A 400 for a wrong argument would say nothing about access.
      if (status === 400) expect(message, caller).toMatch(/run token|parent-only/);
      if (status === 200) expect(output.safeParse(value).error, caller).toBeUndefined();
      if (status === 200 && ends) await world.renew(ends === 'caller' ? caller : ends);
    }
    expect(got, JSON.stringify(messages, null, 1)).toEqual(expected);
  },
);

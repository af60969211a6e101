import { expect, test } from 'vitest';
import { $ } from '../test/support/expressions';
import { usePlane } from '../test/support/plane';
import { median, report, timed } from './report';
import { untilSucceeded } from './waiting';

const plane = usePlane();

async function ended(tool, args) {
  const { runId } = await plane.call(tool, args);
  await untilSucceeded(plane, runId);
  return runId;
}
const run = (agents) => ended('pipeline.run', { harness: 'shell', repo: 'app', agents });

test('an item of a forEach', { timeout: 1_800_000 }, async () => {
  const perItem = async (count) => {
    const forEach = Array.from({ length: count }, (_, index) => `file${index}`);
    let runId;
    const time = await timed(
      async () => (runId = await run([{ forEach, env: { NAME: $('item') }, prompt: 'echo $NAME >$NAME' }])),
    );
    expect((await plane.patch(runId)).match(/^\+file\d+$/gm).sort()).toEqual(forEach.map((name) => `+${name}`).sort());
    return time / count;
  };
  await perItem(20);
  const [before, value, after] = [await perItem(100), await perItem(1000), await perItem(100)];
  report('An item of 1,000, against one of 100', { value, baseline: (before + after) / 2, unit: 'ms', atMost: 1.5 });
});

test('a round of a loop', async () => {
  const ROUNDS = 205;
  const agents = [{ id: 'work', env: { ROUND: $('round') }, prompt: 'echo $ROUND >>rounds' }];
  await run([{ loop: { max: 30, agents } }]);
  const runId = await run([{ loop: { max: ROUNDS, until: `round == ${ROUNDS}`, agents } }]);
  const rounds = await plane.sql(
    `select spawn_group_id, extract(epoch from created_at)::float8 * 1000 as at from runs
     where root_run_id = $1 and settings->'step' ? 'round' order by seq`,
    [runId],
  );
  const around = (round) =>
    median([-5, -4, -3, -2, -1, 0, 1, 2, 3].map((step) => rounds[round + step + 1].at - rounds[round + step].at));
  report('The 200th round, against the 20th', { value: around(200), baseline: around(20), unit: 'ms', atMost: 1.2 });

  const temporal = await plane.temporal();
  const lengths = [];
  for await (const { historyLength } of temporal.workflow.list({ query: `MetapromptRoot = "${runId}"` }))
    lengths.push(historyLength ?? 0);
  report("The longest history in that loop's tree", { value: Math.max(...lengths), unit: 'events', atMost: 2500 });
});

test('a rerun with nothing changed', async () => {
  const [layers, width] = [20, 5];
  const agents = Array.from({ length: layers * width }, (_, index) => ({
    id: `s${index}`,
    after: index < width ? [] : [`s${index - width}`],
    prompt: `echo ${index} >file${index}`,
  }));
  let runId;
  const baseline = await timed(async () => (runId = await run(agents)));
  const attempts = async () => (await plane.sql('select count(*) from attempts'))[0].count;
  const before = await attempts();
  const times = [];
  for (const _ of [1, 2, 3]) times.push(await timed(() => ended('pipeline.rerun', { runId })));
  expect(await attempts()).toBe(before);
  report('A rerun of 100 steps, against their first run', { value: median(times), baseline, unit: 'ms', atMost: 0.1 });
});

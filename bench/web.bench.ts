import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { FAKE, FAKE_HARNESSES, turns } from '../test/support/fake-agent';
import { ADMIN, ALICE, BOB, usePlane } from '../test/support/plane';
import { follow, see, useBrowser } from '../test/web/browser';
import { inTurns, report, timed } from './report';

const CALLS = 41;
const LOADS = 9;
/** Longer than the event stream's heartbeat. */
const IDLE_MS = 25_000;
/** A scroll of the small case takes one frame, and six frames are the 100 ms that still feel instant. */
const SCROLL_RATIO = 6;
const HELD = { harness: 'stub', prompt: 'exit:held', approval: true };

const [small, large] = [usePlane({ config: { harnesses: FAKE_HARNESSES } }), usePlane()];
const [onSmall, onLarge] = [useBrowser(small), useBrowser(large)];

/**
 * Copies one real run. Each tenth is a root with nine steps, and half are alice's. What is rare is only among
 * the oldest thousand, which is the worst place for a list that starts at the newest.
 */
async function seed(plane, count) {
  await Promise.all(
    Array.from({ length: 5 }, async () => plane.untilStatus((await plane.create(HELD.prompt, HELD)).id, 'suspended')),
  );
  const { id } = await plane.run('exit:done', { harness: 'stub', repo: 'app' });
  await plane.sql(`set session_replication_role = replica;
    insert into runs (id, owner, kind, harness, status, root_run_id, ancestors, parent_run_id, party_id, spawn_key, cron,
      after, source, settings, prompt, share, usage, started_at, ended_at)
    select 'run_' || n, case when rare then 'bob' when n % 20 < 10 then 'alice' else 'user' || n / 10 % 50 end,
      case when rare then 'session' when n % 10 = 0 then 'pipeline' else 'job' end, case when rare then 'codex' else 'stub' end,
      case when rare then 'cancelled' when n % 7 = 0 then 'failed' else 'succeeded' end, root,
      case when n % 10 = 0 then '{}' else array[root] end, nullif(root, 'run_' || n), party_id, 'step' || n % 10,
      case when rare then 'nightly' end, after, case when rare then source || '{"name": "docs"}' else source end, settings,
      repeat('Fix the flaky test. ', 20), case when n % 100 = 1 then array['user:user' || n % 7] when n < 100 then '{group:eng}' else '{}' end,
      usage, started_at, now() - (${count} - n) * interval '1 minute'
    from runs, generate_series(0, ${count - 1}) n,
      lateral (select n < 1000 and n / 10 % 10 = 3 as rare, 'run_' || n / 10 * 10 as root) facts
    where id = '${id}' order by n;
    analyze`);
}

test('100,000 stored runs against 1,000', async () => {
  await Promise.all([seed(small, 1000), seed(large, 100_000)]);
  const filters = [
    {},
    { rootsOnly: true, withSteps: true },
    { newestFirst: false },
    { cursor: 'run_60' },
    { status: 'failed' },
    { status: 'cancelled' },
    { status: 'failed', rootsOnly: true, limit: 5 },
    { live: true },
    { awaiting: true },
    { owner: 'bob' },
    { repo: 'docs' },
    { harness: 'codex' },
    { kind: 'session' },
    { cron: 'nightly' },
    { rootRunId: 'run_20' },
    { parentRunId: 'run_20' },
    { ids: ['run_20', 'run_30'] },
  ];
  const calls = [
    ...filters.map((filter) => ['run.list', { newestFirst: true, limit: 50, ...filter }, filter]),
    ['run.attention', { limit: 5 }, {}],
  ];
  for (const [who, token] of Object.entries({ admin: ADMIN, 'owner of half': ALICE, 'owner of 100': BOB })) {
    for (const [tool, args, filter] of calls) {
      const [baseline, value] = await inTurns(
        CALLS,
        [small, large].map((plane) => () => timed(() => plane.call(tool, args, token))),
      );
      report(`${tool} ${JSON.stringify(filter)}, ${who}`, { value, baseline, unit: 'ms', atMost: 2 });
    }
  }

  const pages = [await onSmall.visit('runs'), await onLarge.visit('runs')];
  const load = (page) => () =>
    timed(async () => {
      await page.reload({ waitUntil: 'commit' });
      await Promise.all(['tbody tr:nth-child(50)', '.needs'].map((part) => page.waitForSelector(part)));
    });
  const [baseline, value] = await inTurns(LOADS, pages.map(load));
  report('the first page', { value, baseline, unit: 'ms', atMost: 2 });
});

/** From a scroll of `box` until the frame that shows it is done. */
const scrollMs = (page, box) => () =>
  page.locator(box).evaluate(async (element) => {
    const began = performance.now();
    element.scrollTo(Math.random() * element.scrollWidth, Math.random() * element.scrollHeight);
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))));
    return performance.now() - began;
  });

/** The longest that the page's thread was busy at a stretch during `task`, if that was over 50 ms. */
async function longestTaskMs(page, task) {
  await page.evaluate(() => {
    window.longest = 0;
    new PerformanceObserver(
      (list) => (window.longest = Math.max(window.longest, ...list.getEntries().map(({ duration }) => duration))),
    ).observe({ type: 'longtask' });
  });
  await task();
  return page.evaluate(() => window.longest);
}

test('a graph of 500 steps against one of 5, while its steps change', async () => {
  const pages = [];
  for (const count of [5, 500]) {
    // Stages of 20, in which each step comes after two of the stage before.
    const agents = Array.from({ length: count }, (_, index) => ({
      id: `step-${index}`,
      approval: index === 0,
      after:
        index === 0 ? [] : (index <= 20 ? [0] : [index - 20, Math.max(1, index - 21)]).map((other) => `step-${other}`),
    }));
    const { runId, runIds } = await small.call('pipeline.run', { harness: 'stub', prompt: 'exit:x', agents });
    const page = await onSmall.visit('crons');
    const draw = () =>
      page.goto(`${small.url}/#/runs/${runId}`).then(() => page.waitForSelector(`.canvas li:nth-child(${count})`));
    const longest = await longestTaskMs(page, async () =>
      report(`${count} steps, until drawn`, { value: await timed(draw), unit: 'ms' }),
    );
    report(`${count} steps, longest task while drawing`, { value: longest, unit: 'ms' });
    pages.push({ page, runId: runIds['step-1'] });
  }
  let cost = 0;
  const change =
    ({ page, runId }) =>
    async () => {
      const usage = JSON.stringify({ costUsd: ++cost });
      await small.sql('update runs set usage = usage || $2 where id = $1', [runId, usage]);
      return timed(() => page.waitForSelector(`.node[title="step-1"]:has-text("$${cost}.00")`, { state: 'attached' }));
    };
  const [soon, later] = await inTurns(LOADS, pages.map(change));
  report('500 steps, from a change until it shows', { value: later, baseline: soon, unit: 'ms' });
  const [baseline, value] = await inTurns(
    CALLS,
    pages.map(({ page }) => scrollMs(page, '.frame')),
  );
  report('500 steps, a scroll', { value, baseline, unit: 'ms', atMost: SCROLL_RATIO });

  for (const { page } of pages) await follow(page, 'Timeline');
  const [few, many] = await inTurns(
    CALLS,
    pages.map(({ page }) => scrollMs(page, 'html')),
  );
  report('500 steps, a scroll of the timeline', { value: many, baseline: few, unit: 'ms', atMost: SCROLL_RATIO });
});

test('a log of 100,000 lines against one of 500', async () => {
  const pages = [];
  const runs = [];
  for (const count of [500, 100_000]) {
    const call = '{"type":"tool_call","id":"&","name":"Read","input":{"path":"&"}}';
    const result = '{"type":"tool_result","id":"&","output":"result"}';
    const words = Array.from({ length: 8 }, (_, line) => `line ${line} of part &`);
    const script = `seq ${count / 10} | sed 's/.*/${[call, result, ...words].join('\\n')}/'`;
    runs.push(await small.run(turns(script), FAKE));
    pages.push(await onSmall.visit(`runs/${runs.at(-1).id}`));
  }
  const open = (page) => () =>
    timed(() => page.reload({ waitUntil: 'commit' }).then(() => page.waitForSelector('.lines details')));
  const [few, many] = await inTurns(LOADS, pages.map(open));
  report('100,000 lines, until the end shows', { value: many, baseline: few, unit: 'ms', atMost: 2 });

  const [, page] = pages;
  const loadAll = async () => {
    await page.locator('.lines > button').click();
    await page.waitForFunction(() => !document.querySelector('.lines > button, .skippable:empty'), null, {
      polling: 50,
    });
  };
  const longest = await longestTaskMs(page, async () =>
    report('100,000 lines, until all are loaded', { value: await timed(loadAll), unit: 'ms' }),
  );
  report('100,000 lines, longest task while loading', { value: longest, unit: 'ms' });
  const [baseline, value] = await inTurns(
    CALLS,
    pages.map((each) => scrollMs(each, '.lines')),
  );
  report('100,000 lines, a scroll', { value, baseline, unit: 'ms', atMost: SCROLL_RATIO });
  await page.locator('.lines').evaluate((box) => box.scrollTo(0, 0));
  await page.waitForSelector('.lines :text("line 0 of part 1")');
});

test('open pages that have nothing new to show', async () => {
  const { id } = await small.create('echo waiting; sleep 600');
  await small.untilOutput(id, 'waiting');
  const pages = await Promise.all(['runs', `runs/${id}`, 'queue', 'spending'].map((path) => onSmall.visit(path)));
  await see(pages[1].locator('.lines'), 'waiting');
  const requests = () => pages.flatMap((page) => page.requests).length;
  await sleep(3000);
  const before = requests();
  await sleep(IDLE_MS);
  report(`requests of ${pages.length} idle pages in ${IDLE_MS / 1000} s`, {
    value: requests() - before,
    unit: 'requests',
    atMost: 0,
  });
  await small.call('run.kill', { runId: id });
  await see(pages[1], 'Cancelled');
  expect(requests()).toBeGreaterThan(before);
});

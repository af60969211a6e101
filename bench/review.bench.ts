import { test } from 'vitest';
import { realKey } from '../test/support/key-search';
import { usePlane } from '../test/support/plane';
import { useBrowser } from '../test/web/browser';
import { median, report, timed } from './report';

const LOADS = 9;

// A real agent's work is searched for its secrets before it is shown, so these runs have one.
const plane = usePlane({
  config: { secrets: [{ name: 'TOKEN' }] },
  env: { TOKEN: realKey('sk') },
});
const { visit } = useBrowser(plane);

/** Writes files of 60 lines each, 20 to a folder. */
const writing = (count) => `seq ${count} | awk '{
  folder = sprintf("packages/p%03d", ($1 - 1) / 20); if ($1 % 20 == 1) system("mkdir -p " folder)
  file = sprintf("%s/f%04d.ts", folder, $1)
  for (line = 1; line <= 60; line++) print "export const value" line " = compute(" $1 ", " line ");" > file
  close(file) }'`;

test('a diff of 2,000 files against one of 20', async () => {
  const page = await visit('crons');
  const runs = [];
  for (const count of [20, 2000]) runs.push(await plane.run(writing(count), { repo: 'app', secrets: ['TOKEN'] }));
  const times = runs.map(() => []);
  for (let round = 0; round < LOADS; round++) {
    for (const [index, { id }] of runs.entries()) {
      await page.goto('about:blank');
      const load = async () => {
        await page.goto(`${plane.url}/#/runs/${id}?tab=diff`, { waitUntil: 'commit' });
        await page.waitForSelector('.file code.added');
      };
      times[index].push(await timed(load));
      // What the page goes on to load must not slow the next turn.
      await Promise.all(['.toolbar .changes', '.hljs-keyword'].map((part) => page.waitForSelector(part)));
    }
  }
  const [baseline, value] = times.map(median);
  report('2,000 files, until the first shows', { value, baseline, unit: 'ms', atMost: 2 });
  report('2,000 files, the first time, with the search for secrets', {
    value: times[1][0],
    baseline: times[0][0],
    unit: 'ms',
  });
});

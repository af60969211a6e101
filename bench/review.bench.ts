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
  const pages = [];
  for (const count of [20, 2000])
    pages.push(
      await visit(`runs/${(await plane.run(writing(count), { repo: 'app', secrets: ['TOKEN'] })).id}?tab=diff`),
    );
  const times = pages.map(() => []);
  for (let round = 0; round < LOADS; round++) {
    for (const [index, page] of pages.entries()) {
      const load = () => page.reload({ waitUntil: 'commit' }).then(() => page.waitForSelector('.file code.added'));
      times[index].push(await timed(load));
      // What a page goes on to load must not slow the other's turn.
      await Promise.all(['.toolbar .changes', '.hljs-keyword'].map((part) => page.waitForSelector(part)));
    }
  }
  const [baseline, value] = times.map(median);
  report('2,000 files, until the first shows', { value, baseline, unit: 'ms', atMost: 2 });
});

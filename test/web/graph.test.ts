// How the page and the terminal draw large graphs, and pipelines that are programs.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../support/cli';
import { makeBare } from '../support/git-servers';
import { ADMIN, ALICE, gate, usePlane } from '../support/plane';
import { SWARM_HARNESSES } from '../support/swarm';
import { act, audit, follow, PHONE, press, see, useBrowser } from './browser';

const plane = usePlane({
  config: {
    harnesses: [...SWARM_HARNESSES, { name: 'stub' }],
    repos: [{ name: 'team', url: makeBare({ 'list.txt': 'one\n' }), writers: ['user:alice'] }],
  },
});
const { visit } = useBrowser(plane);

const namesIn = (list) => list.locator('a.name, .rest span').allTextContents();
const isWhole = (element) => element.evaluate(({ scrollWidth, clientWidth }) => scrollWidth <= clientWidth);

test('items, rounds, a sub-pipeline, and skipped and reused steps are drawn live, on the page and in a terminal', async () => {
  const folder = tempFolder('program');
  const quick = { harness: 'stub', prompt: 'exit:done' };
  const packages = Array.from({ length: 14 }, (_, index) => `pkg-${index}`);
  const agents = [
    { id: 'plan', prompt: gate('plan') },
    {
      ...{ id: 'each', after: ['plan'], forEach: packages, allowFailures: true },
      env: { NAME: `\${{ item }}` },
      prompt: '[ $NAME != pkg-9 ] || { echo does not build >&2; exit 1; }',
    },
    { id: 'database', after: ['plan'], if: 'false', ...quick },
    { id: 'polish', after: ['plan'], loop: { max: 7, agents: [{ id: 'fix', prompt: 'echo fixed' }] } },
    { id: 'notes', after: ['each', 'database', 'polish'], uses: './notes.yaml' },
  ];
  writeFileSync(join(folder, 'notes.yaml'), JSON.stringify({ agents: [{ id: 'write', ...quick }] }));
  writeFileSync(join(folder, 'plan.yaml'), JSON.stringify({ name: 'migrate', harness: 'shell', agents }));
  const watching = plane.cli(['pipeline', join(folder, 'plan.yaml'), '--repo', 'app']);
  await expect.poll(() => plane.call('run.list', { rootsOnly: true }, ADMIN)).toHaveLength(1);
  const [root] = await plane.call('run.list', { rootsOnly: true }, ADMIN);
  const following = plane.cli(['logs', '--follow', root.id]);
  const page = await visit(`runs/${root.id}`, ADMIN);
  await see(page.locator('.node', { hasText: 'each' }), 'for each');
  await plane.open(root.partyId, 'plan');
  await plane.wait(root.id);
  await see(page.locator('.heading'), 'Succeeded');

  await see(page.locator('.node', { hasText: 'each' }), '1 failed');
  await see(page.locator('.node', { hasText: 'database' }), 'skipped');
  const outline = page.getByRole('list', { name: 'Outline of steps' });
  const failures = ['each', '9: pkg-9', '13 more items: 13 succeeded'];
  await expect.poll(() => namesIn(outline)).toEqual([...failures, 'polish', 'notes']);
  await see(outline, /does not build/);
  await press(outline, 'Steps of polish');
  await press(outline, 'Steps of notes');
  const rounds = ['4 earlier rounds', 'round 5', 'round 6', 'round 7', 'fix'];
  await expect.poll(() => namesIn(outline)).toEqual([...failures, 'polish', ...rounds, 'notes', 'write']);
  await audit(page, 'program');
  await follow(page, 'Timeline');
  const timeline = page.getByRole('list', { name: 'Timeline of steps' });
  await expect.poll(() => namesIn(timeline)).toEqual(['plan', ...failures, 'database', 'polish', 'notes']);
  await audit(page, 'program-timeline');
  await follow(timeline, 'each');
  await press(outline, 'Show all');
  await expect.poll(() => namesIn(outline)).toEqual(packages.map((name, index) => `${index}: ${name}`));

  const { stderr } = await watching;
  expect(stderr).toMatch(/^each\.9 \(pkg-9\) failed.*does not build$/m);
  expect(stderr).toMatch(/^polish\.7\/fix succeeded/m);
  expect(stderr).toMatch(/^database skipped: .* is false/m);
  expect((await following).stdout.match(/^polish\.\d\/fix \| fixed$/gm)).toHaveLength(7);
  expect((await plane.cli(['show', root.id])).stdout).toMatch(
    /each .*14 items: 1 failed, 13 succeeded\n.*✗ 9: pkg-9 .*does not build\n.*13 more items.*\n.*↷ database.*\n.*polish .*7 rounds\n.*notes /,
  );

  const again = await plane.call('pipeline.rerun', { runId: root.id, from: ['notes'] }, ADMIN);
  await plane.wait(again.runId);
  await page.goto(`${plane.url}/#/runs/${again.runId}`);
  await see(page.locator('.node', { hasText: /^Succeededplan/ }), 'reused');
  expect((await plane.cli(['show', again.runId])).stdout).toMatch(/✓ plan .*succeeded \(reused\)/);
});

test('on a phone, the one failed step of forty is on top, and names are whole', async () => {
  const agents = Array.from({ length: 40 }, (_, index) => ({
    id: `migrate-the-package-${index}`,
    // All but two are dropped unstarted, which keeps this quick.
    after: index === 30 || index === 0 ? [] : ['migrate-the-package-0'],
    ...(index === 30 ? { prompt: 'echo no such table >&2; exit 1' } : { prompt: 'true' }),
    ...(index % 30 && { when: 'failure' }),
  }));
  const { root } = await plane.pipeline(agents);
  const page = await visit(`runs/${root.id}`, ALICE, { viewport: PHONE });
  const trouble = page.getByRole('list', { name: 'Steps that failed or need you' }).getByRole('link');
  await expect.poll(() => trouble.allTextContents()).toEqual(['Failed migrate-the-package-30']);
  const names = page.getByRole('list', { name: 'Outline of steps' }).locator('a.name');
  expect(await names.count()).toBe(40);
  expect(await isWhole(names.last())).toBe(true);
  expect(await isWhole(page.locator('.outline'))).toBe(true);
  await audit(page, 'large-graph');
});

test('on a phone, a swarm whose tokens have no price keeps its name', async () => {
  const { id } = await plane.call('swarm.start', {
    ...{ name: 'rust-compiler', repo: 'team', count: 1, roles: [{ role: 'developer', harness: 'scripted' }] },
    prompt: `<script>\necho '{"type":"usage","inputTokens":1234567}'; sleep 600\n</script>\n`,
  });
  const page = await visit('swarms', ALICE, { viewport: PHONE });
  await page.getByRole('cell', { name: '$6.17' }).waitFor();
  expect(await isWhole(page.getByRole('link', { name: 'rust-compiler' }))).toBe(true);
  expect(await isWhole(page.locator('.card:has(> table)'))).toBe(true);
  await audit(page, 'unpriced-swarm');
  await page.goto(`${plane.url}/#/swarms/${id}`);
  await act(page, page, 'Stop');
});

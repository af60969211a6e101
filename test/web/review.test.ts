import { afterAll, expect, test } from 'vitest';
import { git } from '../support/git';
import { makeBare } from '../support/git-servers';
import { startGitHub } from '../support/github';
import { ADMIN, usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { CLIS } from '../vendors/clis';
import { act, audit, follow, press, runIdOf, see, submit, useBrowser } from './browser';

const { 'claude-code': claude, codex } = CLIS;
const PRICES = `/** What an order costs, in cents. */
export function total(items) {
  return items.reduce((sum, { cents }) => sum + cents, 0);
}

export function withTax(cents) {
  return cents;
}

export function shipping(cents) {
  return 0;
}
`;

const bare = makeBare({ 'prices.js': PRICES, 'README.md': '# Shop\n' });
const [forClaude, forCodex] = await Promise.all([[], []].map((steps) => startScriptedModel(steps)));
const hub = await startGitHub();
const hosted = hub.addRepo('acme/site');
afterAll(() => Promise.all([forClaude, forCodex, hub].map((server) => server.close())));
const plane = usePlane({
  config: {
    github: hub.config(),
    repos: Object.entries({ shop: bare, site: hosted.url }).map(([name, url]) => ({
      name,
      url,
      writers: ['user:alice'],
    })),
  },
  env: { ...claude.env(forClaude.url), ...codex.env(forCodex.url) },
});
const { visit } = useBrowser(plane);

const fileOf = (page, path) => page.getByRole('region', { name: path, exact: true });
const panelOf = (page) => page.getByRole('region', { name: 'Review' });
const linesOf = (within, kind) => within.locator(`code.${kind}`).allTextContents();

async function comment(file, line, words) {
  await press(file, `Comment on line ${line}`);
  await file.page().keyboard.type(words);
  await press(file, 'Add to review');
}

/** A model that does as its review says, on the very line that the review names. */
const obeying = (cli) => [
  ({ body }) => {
    const [, line, from, to] = /## prices\.js:(\d+).*?Use (\S+) in place of ([\d.]+\d)/.exec(JSON.stringify(body));
    return cli.shell(`sed -i '${line}s/${to}/${from}/' prices.js`);
  },
  { text: 'Changed as asked.' },
];

test('comments on the lines of Claude Code and of Codex change those lines, and the result lands', async () => {
  const tax = `sed -i 's/  return cents;/  return Math.round(cents * 1.25);/' prices.js; mkdir docs; echo Taxed. > docs/tax.md`;
  forClaude.play([claude.shell(tax), { text: 'Added the tax.' }]);
  forCodex.play([
    codex.shell(`sed -i 's/  return 0;/  return cents * 1.25 > 5000 ? 0 : 499;/' prices.js`),
    { text: 'Done.' },
  ]);
  const { root, steps } = await plane.pipeline(
    [
      {
        id: 'tax',
        harness: 'claude-code',
        model: claude.model,
        prompt: 'Add the tax.',
        check: 'grep -q round prices.js',
      },
      { id: 'shipping', harness: 'codex', model: codex.model, prompt: 'Charge for shipping.' },
    ],
    { repo: 'shop' },
  );
  const page = await visit(`runs/${root.id}?tab=diff`);
  const prices = fileOf(page, 'prices.js');
  await see(panelOf(page).getByRole('list', { name: 'Checks' }), /grep -q round prices\.js\s*Passed on these files/);
  await see(prices.locator('.added .hljs-keyword'), 'return');
  await see(prices.locator('.added mark'), '499');
  await fileOf(page, 'docs/tax.md').getByLabel('Seen').check();
  await see(page.getByRole('navigation', { name: 'Files' }), '1 of 2 seen');

  await comment(prices, 7, 'Use 1.2 in place of 1.25 for the tax.');
  await audit(page, 'review');
  await page.getByLabel('Side by side').check();
  await press(prices, 'Comment on line 11');
  await page.keyboard.type('Use 1.1 in place of 1.25 for shipping.');
  await page.reload();
  expect(await prices.getByRole('textbox').inputValue()).toContain('for shipping');
  const [left, right] = await Promise.all(
    ['removed', 'added'].map((kind) => prices.locator(`code.${kind}`).first().boundingBox()),
  );
  expect([left.y, left.x + left.width <= right.x]).toEqual([right.y, true]);
  await audit(page, 'review-side-by-side');

  forClaude.play(obeying(claude));
  forCodex.play(obeying(codex));
  await act(page, panelOf(page), 'Send review');
  await expect.poll(() => runIdOf(page)).not.toBe(root.id);
  expect(await plane.wait(runIdOf(page))).toMatchObject({ status: 'succeeded' });
  const [heardByClaude, heardByCodex] = [forClaude, forCodex].map((model) => JSON.stringify(model.turns()[0].body));
  expect(heardByClaude).toMatch(/mkdir docs.*for the tax/);
  expect(heardByCodex).toMatch(/> 5000.*exec_command.*for shipping\.|exec_command.*> 5000.*for shipping\./);
  expect([heardByClaude.includes('1.1 in place'), heardByCodex.includes('1.2 in place')]).toEqual([false, false]);

  await follow(page, 'Diff');
  await see(page.locator('[aria-current]'), 'Since your last look');
  await expect
    .poll(() => linesOf(page, 'added'))
    .toEqual(['+  return Math.round(cents * 1.2);', '+  return cents * 1.1 > 5000 ? 0 : 499;']);
  await see(page.locator('.sent-review'), 'Use 1.2 in place of 1.25 for the tax.');
  await see(page.locator('.sent-review'), /tax replied\s*Changed as asked/);
  await see(page.locator('h1'), 'After review: Add the tax.');
  await audit(page, 'review-answered');
  await follow(page, 'All changes');
  await see(page.getByRole('navigation', { name: 'Files' }), '1 of 2 seen');
  await see(panelOf(page), 'Passed on these files');
  await act(page, panelOf(page), 'Land');
  await page.getByRole('row', { name: /^Landed/ }).waitFor();
  expect(git(bare, ['show', 'main:prices.js'])).toMatch(/cents \* 1\.2\).*cents \* 1\.1 >/s);

  await page.goBack();
  await see(page, `Landed on main as ${git(bare, ['rev-parse', 'main']).slice(0, 8)}.`);

  await page.goto(`${plane.url}/#/runs/${root.id}?tab=diff`);
  await see(prices, /alice sent this to tax, on line 7/);
  expect(await prices.getByRole('link', { name: 'shipping' }).getAttribute('href')).toContain(steps.shipping.id);
});

test("a large diff goes to any file from its tree, and a step's shows its own change", async () => {
  const { steps } = await plane.pipeline(
    [
      {
        id: 'many',
        prompt: 'for n in $(seq 100 249); do mkdir -p p$((n / 50)); echo "n = $n" > p$((n / 50))/$n.py; done',
      },
      { id: 'one', after: ['many'], prompt: "sed -i '3s/0)/1)/' prices.js" },
    ],
    { repo: 'shop' },
  );
  const page = await visit(`runs/${steps.one.id}?tab=diff`);
  await see(fileOf(page, 'p2/100.py'), '+n = 100');
  await see(page, /151 files changed since \w+ \+151 −1/);
  await see(panelOf(page), 'No check covers these files');
  // Only scripts have worked here, and none could read a comment.
  await panelOf(page).getByRole('button', { name: 'Land' }).waitFor();
  expect(await page.getByRole('button', { name: /^(Comment on|Send review)/ }).count()).toBe(0);

  const tree = page.getByRole('navigation', { name: 'Files' });
  await tree.getByRole('button', { name: /^p4/ }).click();
  await press(tree, '215.py');
  const topOf = async (path) => Math.round((await fileOf(page, path).boundingBox()).y);
  await see(fileOf(page, 'p4/215.py'), '+n = 215');
  await see(fileOf(page, 'p4/220.py'), '+n = 220');
  expect(await topOf('p4/215.py')).toBeLessThan(400);
  expect(await topOf('p4/215.py')).toBeGreaterThanOrEqual(0);
  await audit(page, 'review-large');
  await page.getByLabel('Filter the files').fill('24');
  await expect.poll(() => page.locator('.file').count()).toBe(12);

  await follow(page, 'Only this step');
  await expect
    .poll(() => linesOf(page, 'added'))
    .toEqual(['+  return items.reduce((sum, { cents }) => sum + cents, 1);']);
  expect(await page.getByText('function shipping').count()).toBe(0);
  await press(page, 'Whole file');
  await see(page, 'function shipping');
});

test('Land on a checkout gives the commands that deliver the work from there', async () => {
  await plane.call('repo.add', { name: 'mine', url: hosted.checkOut('main') }, ADMIN);
  const [mine, shop] = await Promise.all(['mine', 'shop'].map((repo) => plane.run('touch new', { repo }, ADMIN)));
  const page = await visit(`runs/${mine.id}?tab=diff`, ADMIN);
  await press(panelOf(page), 'Land');
  await see(page.getByRole('dialog'), `metaprompt land ${mine.id} --remote origin`);
  await audit(page, 'land-checkout');
  expect(await plane.call('token.allowed', { runId: shop.id }, ADMIN)).toMatchObject({ fromCheckout: false });
});

test("a follow-up's pull request is about all of its work, and the next follow-up adds to it", async () => {
  const followUp = async (run, prompt) => plane.wait((await plane.call('run.followup', { runId: run.id, prompt })).id);
  const first = await plane.run('touch index.html; echo Add a home page', { repo: 'site' });
  const second = await followUp(first, 'touch style.css; echo Styled');
  const third = await followUp(second, 'touch logo.svg');
  const page = await visit(`runs/${second.id}?tab=diff`);
  await act(page, panelOf(page), 'Open pull request');
  await see(panelOf(page), 'Pull request #1');

  await page.goto(`${plane.url}/#/runs/${third.id}?tab=diff`);
  await see(page, '3 files changed');
  await press(panelOf(page), 'Open pull request');
  await page.getByLabel('Add it to pull request #1').waitFor();
  await submit(page);
  await see(panelOf(page), 'Pull request #1');
  expect(hosted.pulls).toMatchObject([{ title: 'Add a home page', body: expect.stringContaining(third.id) }]);
  const { branch } = await plane.call('pr.status', { runId: second.id });
  expect(git(hosted.gitDir, ['ls-tree', '--name-only', branch])).toContain('logo.svg');
});

// What the page keeps for a person as they move about, and what it does not show to another.
import { expect, test } from 'vitest';
import { makeBare } from '../support/git-servers';
import { ADMIN, BOB, usePlane } from '../support/plane';
import { act, follow, newCode, press, see, submit, useBrowser } from './browser';

const plane = usePlane({
  config: { repos: [{ name: 'team', url: makeBare(), writers: ['user:alice'], readers: ['user:bob'] }] },
});
const { blank, visit } = useBrowser(plane);

const HELD = { harness: 'stub', approval: true };
const promptOf = (page) => page.getByRole('dialog').getByLabel('Prompt');
const buttonsOf = (page) => page.locator('main').getByRole('button').allTextContents();

async function escapeDialog(page) {
  await page.keyboard.press('Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

test('the next user finds nothing of the last one, who keeps it all if their sign-in only expired', async () => {
  const { id, partyId } = await plane.run('true');
  await plane.call('party.add', { partyId, subject: 'user:bob', role: 'member' });
  const page = await blank();
  let tokenId;
  const signIn = async (user) => {
    const { id, token } = await plane.call('token.create', { user }, ADMIN);
    tokenId = id;
    await page.getByLabel('Code or token').fill(await newCode(plane, token));
    await press(page, 'Sign in');
    await page.getByRole('img', { name: 'Live' }).waitFor({ state: 'attached' });
  };
  const expire = () => plane.call('token.revoke', { id: tokenId }, ADMIN);
  await page.goto(`${plane.url}/#/runs/${id}?tab=party`);
  await signIn('alice');
  await page.getByLabel('Message').fill('private post');
  await page.locator('h1').click();
  await page.keyboard.press('n');
  await promptOf(page).fill('private prompt');
  await expire();
  await signIn('alice');
  expect(await promptOf(page).inputValue()).toBe('private prompt');

  await expire();
  await signIn('bob');
  expect([await page.getByRole('dialog').count(), page.url().includes(id)]).toEqual([0, false]);
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain('private');
  await page.goto(`${plane.url}/#/parties/${partyId}`);
  expect(await page.getByLabel('Message').inputValue()).toBe('');
  await page.keyboard.press('n');
  expect(await promptOf(page).inputValue()).toBe('');
  await escapeDialog(page);

  await page.getByLabel('Message').fill('private too');
  await press(page, 'Sign out');
  await page.getByLabel('Code or token').waitFor();
  expect(await page.evaluate(() => JSON.stringify(localStorage))).toBe('{}');
});

test('Back and the breadcrumb lead to the same place in the list, and Older starts at its top', async () => {
  const { token } = await plane.call('token.create', { user: 'carol' }, ADMIN);
  const agents = Array.from({ length: 90 }, (_, index) => ({
    id: `s${index}`,
    approval: !index,
    after: index ? ['s0'] : [],
  }));
  await plane.call('pipeline.run', { harness: 'stub', prompt: 'exit:x', agents }, token);
  const page = await visit('runs?steps=1&harness=stub', token);
  const top = () => page.evaluate(() => Math.round(scrollY));
  await follow(page, 'Older');
  const row = page.getByRole('table', { name: 'Runs' }).getByRole('link', { name: /^s9\b/ });
  await row.waitFor();
  expect(await top()).toBe(0);

  await row.scrollIntoViewIfNeeded();
  const place = [page.url(), await top()];
  expect(place).toEqual([expect.stringMatching(/harness=stub.*before=/), expect.toSatisfy((y) => y > 500)]);
  for (const back of [
    () => page.goBack(),
    () => follow(page.getByRole('navigation', { name: 'Breadcrumb' }), 'Runs'),
  ]) {
    await row.click();
    await page.getByRole('heading', { level: 1, name: 's9' }).waitFor();
    expect(await top()).toBe(0);
    await back();
    await expect.poll(async () => [page.url(), await top()]).toEqual(place);
    await expect.poll(() => row.evaluate((link) => link === document.activeElement)).toBe(true);
  }
});

test('text outlasts Escape, a change of tabs and a slow post, and spaces are no text', async () => {
  const { id, partyId } = await plane.run('true');
  const page = await visit(`runs/${id}?tab=party`);
  const message = page.getByLabel('Message');
  await message.fill('First.');
  await follow(page, 'Attempts');
  await follow(page, 'Party');
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await page.route('**/mcp', async (route) => {
    if (route.request().postData().includes('coord.post')) await released;
    await route.continue();
  });
  await press(page, 'Post');
  await message.press('End');
  await message.pressSequentially(' Second.');
  release();
  await expect.poll(() => message.inputValue()).toBe('Second.');
  expect((await plane.call('party.get', { partyId })).log.map(({ body }) => body)).toEqual(['First.']);

  await page.locator('h1').click();
  await page.keyboard.press('n');
  await submit(page, { Prompt: '  ', Harness: 'stub' });
  await see(page.getByRole('dialog').getByRole('alert'), 'Prompt cannot be blank');
  await promptOf(page).fill('exit:kept');
  await escapeDialog(page);
  await page.keyboard.press('n');
  expect(await promptOf(page).inputValue()).toBe('exit:kept');
  await expect.poll(() => page.getByRole('dialog').getByLabel('Harness').inputValue()).toBe('stub');
  await press(page, 'Cancel');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await page.keyboard.press('n');
  expect(await promptOf(page).inputValue()).toBe('');
});

test('a reader, an observer and one who cannot write the repo are offered only what they may do', async () => {
  const [held, bobs] = await Promise.all([
    plane.create('exit:deployed', HELD),
    plane.run('touch made', { repo: 'team' }, BOB),
  ]);
  const { id: runId, partyId } = held;
  await plane.call('run.share', { runId, subjects: ['user:bob'] });
  await plane.call('party.add', { partyId, subject: 'user:bob', role: 'observer' });
  await plane.untilStatus(runId, 'suspended');
  const page = await visit(`runs/${bobs.id}`, BOB);
  await page.getByRole('button', { name: 'Follow up' }).waitFor();
  expect(await buttonsOf(page)).not.toContain('Land');

  const answered = (argument) =>
    page.waitForResponse((answer) => new RegExp(`token.allowed.*${argument}`).test(answer.request().postData()));
  await Promise.all([answered(runId), answered(partyId), page.goto(`${plane.url}/#/runs/${runId}?tab=party`)]);
  await see(page, 'Needs approval');
  await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn))));
  expect(await buttonsOf(page)).toEqual([]);

  await plane.call('party.add', { partyId, subject: 'user:bob', role: 'coordinator' });
  await page.reload();
  await page.getByRole('button', { name: 'Post' }).waitFor();
  await act(page, page, 'Approve');
  expect(await plane.wait(runId)).toMatchObject({ summary: 'deployed' });
});

test('a check that prints its failure before 400 other lines says what is left out, and shows it', async () => {
  const { id } = await plane.run('true', { check: 'echo "FAIL dates.test"; seq 400; exit 1' });
  const page = await visit(`runs/${id}?tab=checks`);
  await see(page, '201 earlier lines not shown');
  await press(page, 'Show all');
  const numbers = Array.from({ length: 400 }, (_, index) => `${index + 1}\n`).join('');
  await expect
    .poll(() => page.locator('.fold[open] .output').allTextContents())
    .toEqual([`FAIL dates.test\n${numbers}`]);
});

import { expect, test } from 'vitest';
import { FAKE, FAKE_HARNESSES, turns } from '../support/fake-agent';
import { git } from '../support/git';
import { makeBare } from '../support/git-servers';
import { ADMIN, BOB, usePlane } from '../support/plane';
import { act, audit, follow, press, runIdOf, see, submit, useBrowser } from './browser';

const GREET = `description: Greet somebody.
inputs:
  loud: { type: boolean, default: false }
  who: { type: string, description: Whom to greet. }
  times: { type: integer, default: 1, minimum: 1 }
  tone: { enum: [warm, cold], default: warm }
  tags: { type: array, items: { type: string }, default: [] }
harness: shell
agents:
  - id: say
    env: { WHO: "\${{ inputs.who }}" }
    prompt: echo "hello $WHO"
`;
const bare = makeBare({ 'list.txt': 'one\n', '.metaprompt/pipelines/greet.yaml': GREET });
const plane = usePlane({
  config: { harnesses: FAKE_HARNESSES, repos: [{ name: 'team', url: bare, writers: ['*'] }] },
});
const { visit } = useBrowser(plane);

const newUser = async (user) => (await plane.call('token.create', { user }, ADMIN)).token;
const region = (page, name) => page.getByRole('region', { name });
const needOf = (page, text) => region(page, 'Needs you').getByRole('listitem').filter({ hasText: text });
const heading = (page) => page.locator('.heading');
const rowsOf = (page) => page.getByRole('table', { name: 'Runs' }).locator('a.name').allTextContents();

test('the home screen says what has happened, keeps that through a reload, and searches', async () => {
  const token = await newUser('carol');
  const [ready, failed] = await Promise.all([
    plane.run(`Add the ledger\n${turns('spend 0.5; touch books.ts; echo Added.')}`, { ...FAKE, repo: 'team' }, token),
    plane.run('# Build the docs\necho no such page >&2; exit 3', {}, token),
  ]);
  const page = await visit('runs', token);
  const tally = region(page, 'Since you last looked');
  await see(tally, /^Succeeded1Failed1Landed0At work0Cost\$0\.50$/);
  await expect.poll(async () => (await plane.call('run.digest', {}, token)).succeeded).toBe(0);
  await page.reload();
  await see(region(page, 'Ready for review'), /New.*Add the ledger.*Added\./);
  await audit(page, 'home');
  await press(tally, 'Start from now');
  await see(region(page, 'Ready for review'), 'Not reviewed');

  await page.keyboard.press('/');
  await page.keyboard.type('books.ts');
  await expect.poll(() => rowsOf(page)).toEqual([ready.title]);
  await follow(page, ready.title);
  await page.goBack();
  await expect.poll(() => page.getByLabel('Search runs').inputValue()).toBe('books.ts');
  await follow(page, 'Clear filters');
  await press(region(page, 'Ready for review'), 'Dismiss');
  await region(page, 'Ready for review').waitFor({ state: 'detached' });

  await act(page, needOf(page, 'no such page'), 'Retry');
  await expect.poll(() => runIdOf(page)).toBeDefined();
  const retried = runIdOf(page);
  await follow(page, failed.id);
  await page.getByRole('link', { name: retried }).waitFor();
  await heading(page).getByRole('button', { name: 'Follow up' }).waitFor();
  expect(await heading(page).getByRole('button', { name: 'Retry' }).count()).toBe(0);
});

test('steps of one name are told apart, are approved on their whole prompt, and are all counted', async () => {
  const token = await newUser('dana');
  const start = (name, agents) => plane.call('pipeline.run', { name, harness: 'stub', repo: 'team', agents }, token);
  const deploy = { id: 'deploy', approval: true, prompt: `exit:${'and then '.repeat(200)}drop the table` };
  const broken = { id: 'broken', harness: 'shell', prompt: 'echo no disk >&2; exit 1' };
  const [staging] = [await start('staging', [deploy, broken]), await start('production', [deploy])];
  const page = await visit('runs', token);
  await see(needOf(page, 'no disk'), 'in staging');
  await see(page.getByRole('row', { name: 'staging' }), '1 failed, 1 awaiting a person');
  await press(needOf(page, /deploy.*in production.*team/), 'Approve');
  await see(page.getByRole('dialog'), 'Approve deploy in production');
  await see(page.getByRole('dialog'), /drop the table$/);
  await press(page, 'Cancel');

  const many = await start(
    'many',
    Array.from({ length: 50 }, (_, index) => ({ id: `s${index}`, approval: true, prompt: 'exit:x' })),
  );
  await see(page, /^Needs you 53$/);
  await press(page, 'Show 49 more');
  await expect.poll(() => needOf(page, '').count()).toBe(53);
  await plane.call('run.kill', { runId: many.runId }, token);
  await page.goto(`${plane.url}/#/runs/${staging.runId}`);
  await see(page, /^Needs you 2$/);
  await needOf(page, 'no disk').waitFor();
});

test('a saved pipeline starts from its form, and is shared with its steps', async () => {
  const token = await newUser('erin');
  const page = await visit('runs', token);
  await press(page, 'Saved pipeline');
  await page.getByRole('dialog').getByLabel('Repository').selectOption('team');
  await see(page, 'Greet somebody.');
  await submit(page, { Who: '12: [the] "world"', Times: '2', Loud: 'Yes', Tags: '{ a: 1 }' });
  await see(page.getByRole('alert'), /tags.*must be array/);
  await audit(page, 'saved-pipeline');
  await submit(page, { Tags: '[a, b]' });
  await see(heading(page), 'Succeeded');
  const run = await plane.get(runIdOf(page));
  expect(run).toMatchObject({ summary: expect.stringContaining('hello 12: [the] "world"'), repo: 'team' });
  expect(run.with).toEqual({ who: '12: [the] "world"', times: 2, loud: true, tone: 'warm', tags: ['a', 'b'] });
  await see(heading(page), /^greet: 12: \[the\] "world" \(/);
  expect(run.title).not.toContain('warm');

  const statusForBob = async () => (await plane.request('run.get', { runId: run.children[0] }, BOB)).status;
  await act(page, heading(page), 'Share', { With: 'bob, group:ops' });
  expect(await statusForBob()).toBe(200);
  await press(heading(page), 'Share');
  await see(page.getByRole('dialog'), 'group:ops');
  await audit(page, 'share');
  await press(page.getByRole('listitem').filter({ hasText: 'user:bob' }), 'Remove');
  await expect.poll(statusForBob).toBe(403);
});

test('a cron is created for a run or a saved pipeline, and says when it cannot start', async () => {
  const token = await newUser('frank');
  const page = await visit('crons', token);
  await press(page, 'New cron');
  await submit(page, { Name: 'tidy', Schedule: '61 3 * * *', Prompt: 'echo tidy', Harness: 'shell' });
  await see(page.getByRole('alert'), /^schedule: /);
  await audit(page, 'new-cron');
  await submit(page, { Schedule: '0 3 29 2 *', 'Time zone': 'Asia/Tokyo', 'If the last': 'Allow' });
  await page.getByRole('article', { name: 'tidy' }).waitFor();
  expect(await plane.call('cron.get', { name: 'tidy' }, token)).toMatchObject({
    ...{ timezone: 'Asia/Tokyo', concurrencyPolicy: 'Allow', harness: 'shell', prompt: 'echo tidy' },
  });

  await press(page, 'New cron');
  await page.getByLabel('It starts').selectOption('saved');
  await submit(page, { Name: 'hello', Schedule: '@yearly', Repository: 'team', Pipeline: 'greet', Who: 'all' });
  const card = page.getByRole('article', { name: 'hello' });
  await see(card, 'greet: all');
  await press(card, 'Run now');
  await see(page, 'say: hello all');

  git(bare, ['branch', 'gone', 'main']);
  const terms = { schedule: '@yearly', harness: 'shell', prompt: 'true', repo: 'team', ref: 'gone' };
  const { scheduleId } = await plane.call('cron.create', { name: 'stuck', ...terms }, token);
  git(bare, ['branch', '-D', 'gone']);
  await follow(page.getByRole('navigation', { name: 'Sections' }), 'Runs');
  const span = { start: new Date('2019-12-31'), end: new Date('2020-01-02') };
  await (await plane.temporal()).schedule.getHandle(scheduleId).backfill(span);
  await follow(needOf(page, 'Cannot start'), 'stuck');
  await see(page.getByRole('article', { name: 'stuck' }), /started nothing: .*gone/);
  await audit(page, 'stuck-cron');
});

test('a merge conflict is resolved from its button', async () => {
  const prompt = (word) => turns(`echo ${word} > list.txt`, 'echo both > list.txt; echo "$prompt"');
  const agents = ['left', 'right'].map((id) => ({ id, ...FAKE, prompt: prompt(id) }));
  const { root } = await plane.pipeline(agents, { repo: 'team' });
  const page = await visit(`runs/${root.id}`);
  await press(heading(page), 'Resolve the conflict');
  await page.getByRole('dialog').getByLabel('Prompt').waitFor();
  await submit(page);
  await see(heading(page), 'Succeeded');
  expect(await plane.patch(runIdOf(page))).toMatch(/-one\n\+both\n$/);
});

test('a swarm at its budget resumes with the default, keeps a retired agent, and names its changes', async () => {
  const token = await newUser('gina');
  const work = 'touch by-$AGENT_ID; git add .; git commit -qm "Add a file for $AGENT_ID"; git push -q';
  const { id: swarmId } = await plane.call(
    'swarm.start',
    {
      ...{ name: 'compiler', repo: 'team', count: 2, roles: [{ role: 'developer', ...FAKE }], budgetUsd: 1 },
      prompt: turns(`${work}; spend 0.4; sleep 600`),
    },
    token,
  );
  const swarm = () => plane.call('swarm.get', { swarmId }, token);
  await expect.poll(async () => (await swarm()).costUsd).toBe(0.8);
  const page = await visit('queue', token);
  await page.getByRole('row', { name: 'Landed Add a file for 2' }).waitFor();
  await plane.call('swarm.scale', { swarmId, count: 1 }, token);
  await plane.sql('update swarms set budget_usd = 0.75 where id = $1', [swarmId]);
  await page.goto(`${plane.url}/#/swarms/${swarmId}`);
  await see(page.getByRole('row', { name: 'Retired developer 2' }), '$0.40');

  await press(page, 'Resume');
  const budget = page.getByRole('dialog').getByLabel('Budget');
  const offered = await budget.inputValue();
  await budget.fill('0.8');
  expect(await budget.evaluate((input) => input.checkValidity())).toBe(false);
  await submit(page, { Budget: offered });
  await see(heading(page), 'Running');
  expect((await swarm()).budgetUsd).toBe(2);
  expect((await plane.get((await swarm()).agents[0].runId)).title).toBe('compiler, agent-1, turn 1');
  await plane.call('swarm.stop', { swarmId }, token);
});

import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { FAKE, FAKE_HARNESSES, turns } from '../support/fake-agent';
import { git } from '../support/git';
import { makeBare } from '../support/git-servers';
import { ADMIN, ALICE, BOB, callLine, gate, usePlane } from '../support/plane';
import { act, audit, follow, PHONE, press, runIdOf, see, submit, useBrowser } from './browser';

const bare = makeBare({ 'list.txt': 'one\n' });
const plane = usePlane({
  config: {
    harnesses: FAKE_HARNESSES,
    repos: [{ name: 'team', url: bare, writers: ['user:alice'] }],
    temporalUiUrl: 'https://temporal.test',
  },
});
const { visit } = useBrowser(plane);

const heading = (page) => page.locator('.heading');
const needOf = (page, text) =>
  page.getByRole('region', { name: 'Needs you' }).getByRole('listitem').filter({ hasText: text });
const rowsOf = (page) => page.getByRole('table', { name: 'Runs' }).locator('a.name').allTextContents();
const stepOf = (page, name) =>
  page
    .getByRole('listitem')
    .filter({ has: page.getByText(name, { exact: true }) })
    .last();
const newUser = async (user) => (await plane.call('token.create', { user }, ADMIN)).token;

describe('runs', () => {
  test('every view of a new plane says what would fill it', async () => {
    const page = await visit('runs');
    await see(page, 'No runs yet');
    await audit(page, 'empty');
    for (const [section, words] of Object.entries({
      Swarms: 'No swarms',
      Queue: 'Nothing is waiting to land',
      Crons: 'No crons',
      Parties: 'No conversations',
      Spending: 'Nothing was spent',
    })) {
      await follow(page, section);
      await see(page, words);
    }
    await page.goto(`${plane.url}/#/runs/run_none`);
    await see(page, 'run run_none not found');
    await page.goto(`${plane.url}/#/nowhere`);
    await see(page, 'No such page');
  });

  test("the list is live, has filters and pages, and has nothing of another user's until it is shared", async () => {
    const carol = await newUser('carol');
    const page = await visit('runs', carol);
    const others = await plane.run('exit:private', { harness: 'stub' }, BOB);
    const own = await plane.create(`${gate('end')} # mine`, { repo: 'app' }, carol);
    await plane.run('exit:stubbed', { harness: 'stub' }, carol);
    await see(page.getByRole('row', { name: 'until' }), 'Running');
    await plane.open(own.partyId, 'end');
    await page.getByRole('row', { name: /Succeeded until/ }).waitFor();
    await expect.poll(() => rowsOf(page)).toEqual(['exit:stubbed', own.prompt]);

    for (const [label, value, left] of [
      ['Harness', 'stub', ['exit:stubbed']],
      ['Repo', 'app', [own.prompt]],
      ['Status', 'failed', []],
      ['Kind', 'pipeline', []],
    ]) {
      await page.getByLabel(label).selectOption(value);
      await expect.poll(() => rowsOf(page)).toEqual(left);
      await follow(page, 'Clear filters');
      await expect.poll(() => rowsOf(page)).toHaveLength(2);
    }

    await plane.call('run.share', { runId: others.id, subjects: ['user:carol'] }, BOB);
    await follow(page, 'exit:private');
    await see(heading(page), 'Succeeded');
    expect(await heading(page).getByRole('button').count()).toBe(0);
    await plane.call('run.unshare', { runId: others.id, subjects: ['user:carol'] }, BOB);
    await see(page, 'You have no access to this');

    const agents = Array.from({ length: 55 }, (_, index) => ({
      id: `s${index}`,
      approval: index === 0,
      after: index ? ['s0'] : [],
    }));
    await plane.call('pipeline.run', { harness: 'stub', prompt: 'exit:x', agents }, carol);
    await follow(page.getByRole('navigation', { name: 'Sections' }), 'Runs');
    await see(page, '0 of 55 steps');
    await follow(page, 'With steps');
    await follow(page, 'Older');
    await expect
      .poll(() => rowsOf(page))
      .toEqual(['s4', 's3', 's2', 's1', 's0', 's0, s1, s2, s3 +51', 'exit:stubbed', own.prompt]);
  });

  test('what needs me is on top: approve, reject, answer, raise a budget, dismiss', async () => {
    const page = await visit('runs');
    const [yes, no, asking, capped, failed] = await Promise.all([
      plane.create('exit:Deploy the schema change', { harness: 'stub', approval: true, repo: 'app' }),
      plane.create('exit:Drop the old table', { harness: 'stub', approval: true }),
      plane.create(`# Choose a database\n${callLine('self.ask', { question: 'Postgres or SQLite?' })}`),
      plane.create(`Port the parser\n${turns('spend 1.5; sleep 600', 'echo went on')}`, {
        ...FAKE,
        budgetUsd: 1,
        repo: 'app',
      }),
      plane.create('# Build the docs\necho no such page >&2; exit 3'),
    ]);
    await see(page, /Needs you 5/);
    await press(page, 'Show 1 more');
    await audit(page, 'runs');

    await act(page, needOf(page, 'Deploy'), 'Approve');
    await act(page, needOf(page, 'Drop'), 'Reject', { Reason: 'not yet' });
    await act(page, needOf(page, 'Postgres or SQLite?'), 'Answer', { 'Your answer': 'Postgres' });
    await act(page, needOf(page, '$1.50 of $1.00'), 'Raise budget', { 'New budget': '5' });
    await press(needOf(page, 'no such page'), 'Dismiss');
    await page.getByRole('region', { name: 'Needs you' }).waitFor({ state: 'detached' });

    expect(await plane.wait(yes.id)).toMatchObject({ status: 'succeeded' });
    expect(await plane.wait(no.id)).toMatchObject({ status: 'cancelled', reason: 'rejected by alice: not yet' });
    expect((await plane.wait(asking.id)).summary).toContain('"answer":"Postgres"');
    expect(await plane.wait(capped.id)).toMatchObject({ summary: 'went on', budgetUsd: 5 });
    expect(await plane.get(failed.id)).toMatchObject({ status: 'failed' });
  });

  test('spending is by day, user, repo and model, live, and an admin alone sees that of others and lifts a daily cap', async () => {
    const [dana, erin] = await Promise.all(['dana', 'erin'].map(newUser));
    const page = await visit('spending', dana);
    await Promise.all([
      plane.run(turns('spend 0.25'), { ...FAKE, repo: 'app', model: 'big' }, dana),
      plane.run(turns('spend 2'), FAKE, dana),
      plane.run(turns('spend 4'), FAKE, erin),
    ]);
    const by = async (way, on = page) =>
      (
        await on
          .getByRole('table', { name: `Spending by ${way}` })
          .locator('tbody tr')
          .allInnerTexts()
      ).map((row) => row.replace(/\s+/g, ' ').trim());
    await expect.poll(() => by('user')).toEqual(['dana 0 $2.25']);
    expect(await by('repo')).toEqual(['No repo 0 $2.00', 'app 0 $0.25']);
    expect(await by('model')).toEqual(['fake default 0 $2.00', 'big 0 $0.25']);
    await follow(page, '7 days');
    await expect.poll(() => page.locator('.days li').count()).toBe(7);
    expect((await page.locator('.days li').allTextContents()).join()).toMatch(/\d{4}-\d\d-\d\d: \$(2\.25|2\.00)/);

    const admins = await visit('spending', ADMIN);
    await expect.poll(() => by('user', admins)).toEqual(expect.arrayContaining(['erin 0 $4.00', 'dana 0 $2.25']));
    await audit(admins, 'spending');

    const held = await plane.create(turns('spend 250; sleep 600', 'echo went on'), { ...FAKE, budgetUsd: 999 }, dana);
    await Promise.all([page, admins].map((each) => follow(each, 'Runs')));
    await needOf(page, 'The daily budget of dana').waitFor();
    expect(await needOf(page, 'daily').getByRole('button').count()).toBe(0);
    await act(admins, needOf(admins, 'The daily budget of dana'), 'Raise budget');
    expect(await plane.wait(held.id)).toMatchObject({ summary: 'went on' });
  });
});

describe('a run', () => {
  test('that shares a budget says whose, and has that raised from its own page', async () => {
    const frank = await newUser('frank');
    const { id: runId } = await plane.run(turns('spend 0.5'), { ...FAKE, budgetUsd: 1 }, frank);
    const prompt = 'turn 2: spend 0.75; sleep 600\nturn 3: echo went on';
    const { id } = await plane.call('run.followup', { runId, prompt }, frank);
    const page = await visit(`runs/${id}`, frank);
    await see(page, 'the run whose budget it shares');
    expect(await page.getByRole('link', { name: '$1.25 of $1.00' }).getAttribute('href')).toContain(runId);
    await act(page, needOf(page, '$1.25 of its $1.00 is used'), 'Raise budget');
    expect(await plane.wait(id)).toMatchObject({ summary: 'went on', sharedBudget: { runId, budgetUsd: 3 } });
  });

  test('is started, streams, is instructed and checked, shows its work, and is followed up', async () => {
    const page = await visit('runs');
    const report = callLine('coord.artifact.put', { name: 'report.md', bytes: 'All is wéll.' });
    const tool = `echo 'I will read the list.'; echo '{"type":"tool_call","name":"Bash","input":{"command":"cat list.txt"}}'; echo '{"type":"tool_result","output":"one item so far"}'`;
    const prompt = `Extend the list\n${turns(`${tool}; ${gate('go')}; echo Now the rest.`, 'echo "heard: $prompt"', `echo two >> list.txt; ${report}; echo Added two.`, 'cat list.txt')}`;
    await act(page, page, 'New run', {
      Prompt: prompt,
      Harness: 'fake',
      Repository: 'team',
      Budget: '3',
      Check: 'grep two list.txt || { echo two is missing; exit 1; }',
    });
    await see(page, 'I will read the list.');
    const run = await plane.get(runIdOf(page));
    expect(run).toMatchObject({ owner: 'alice', repo: 'team', budgetUsd: 3 });
    expect(await page.getByRole('link', { name: 'Temporal' }).getAttribute('href')).toBe(
      `https://temporal.test/namespaces/default/workflows/${run.id}`,
    );

    const call = page.locator('details.call');
    await call.getByText('one item so far').waitFor({ state: 'attached' });
    expect(await call.getByText('one item so far').isVisible()).toBe(false);
    await call.getByText('cat list.txt').first().click();
    await see(call, 'one item so far');
    await act(page, page, 'Instruct', { Instruction: 'Mind the order.' });
    await plane.open(run.partyId, 'go');
    await see(heading(page), 'Succeeded');
    await see(page.getByRole('region', { name: 'Transcript' }), /heard: .*Mind the order\./s);
    await audit(page, 'transcript');

    await follow(page, 'Checks');
    await expect.poll(() => page.locator('.fold .status').allTextContents()).toEqual(['Passed', 'Failed']);
    await page.locator('summary', { hasText: 'Failed' }).click();
    await see(page.locator('.fold .output'), /^two is missing/);
    await audit(page, 'checks');

    await follow(page, 'Diff');
    await see(page.locator('.diff .added'), '+two');
    await audit(page, 'diff');
    const saved = async (button) =>
      readFileSync(await (await Promise.all([page.waitForEvent('download'), press(page, button)]))[0].path(), 'utf8');
    expect(await saved('Download patch')).toBe(await plane.patch(run.id));

    await follow(page, 'Artifacts');
    await page.locator('summary', { hasText: /^report\.md/ }).click();
    await see(page.locator('details[open]'), 'All is wéll.');
    expect(await saved('Download')).toBe('All is wéll.');

    await act(page, page, 'Follow up', { Prompt: 'Show it.' });
    await see(page.getByRole('region', { name: 'Transcript' }), /one\s+two/);
    expect(await plane.get(runIdOf(page))).toMatchObject({ originRunId: run.id });
  });

  test('lists its attempts, is retried, and is killed', async () => {
    const { id } = await plane.run(
      `if [ -e twice ]; then echo mended; sleep 600; fi; [ -e once ] && touch twice; touch once; echo broken >&2; exit 1`,
      { retries: 1 },
    );
    const page = await visit(`runs/${id}?tab=attempts`);
    await expect.poll(() => page.getByRole('row', { name: /Failed .*broken/ }).count()).toBe(2);
    await audit(page, 'attempts');
    await act(page, page, 'Retry');
    await see(page.getByRole('region', { name: 'Transcript' }), 'mended');
    const failures = async () => (await plane.call('run.attention')).failed.map((run) => run.id);
    expect(await failures()).not.toContain(id);
    await act(page, page, 'Kill', { Reason: 'enough' });
    await see(heading(page), 'Cancelled');
    expect(await plane.get(runIdOf(page))).toMatchObject({ originRunId: id, reason: 'enough' });
    expect(await failures()).toContain(id);
    await plane.call('run.dismiss', { runId: id });
  });

  test('shows the end of a long log first, and then all of it, in order', async () => {
    const { id } = await plane.run('seq 1800');
    const page = await visit(`runs/${id}`);
    const fromEnd = () => page.locator('.lines').evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);
    await expect.poll(fromEnd).toBeLessThan(2);
    await press(page, 'Show 1,300 earlier lines');
    const numbers = Array.from({ length: 1800 }, (_, index) => `${index + 1}\n`).join('');
    await expect.poll(() => page.getByRole('region', { name: 'Transcript' }).textContent()).toBe(numbers);
  });

  test('has its text shown as text, wherever an agent can put some, and the policy stops the rest', async () => {
    const markup = `<img src=x onerror=alert(1)><script>alert(2)</script><a href=javascript:alert(3)>link</a>${'W'.repeat(60)}`;
    const script = [
      `# ${markup}`,
      `echo '${markup}'; printf '\\033[31mred\\033[0m \\342\\200\\256reversed\\n'; echo '> <b>Tool</b> {"command":"${markup}"}'`,
      `echo '${markup}' > '<i>name.html'`,
      callLine('coord.artifact.put', { name: '<u>page.html', bytes: markup, contentType: 'text/html' }),
      callLine('coord.post', { body: markup }),
      callLine('self.ask', { question: markup }),
      `echo '${markup}' >&2; exit 1`,
    ];
    const run = await plane.create(script.join('\n'), { repo: 'app' });
    const page = await visit('runs');
    const isInert = async (within) => {
      await see(within, markup);
      expect(
        await page.locator('main :is(img, script, b, i, u, [href^=javascript]), dialog :is(img, script)').count(),
      ).toBe(0);
    };
    await isInert(needOf(page, 'Needs an answer'));
    await press(needOf(page, 'Needs an answer'), 'Say no');
    await isInert(page.getByRole('dialog').locator('pre'));
    await submit(page);
    await needOf(page, 'Failed').getByRole('link').first().click();
    await isInert(page.getByRole('region', { name: 'Transcript' }));
    await see(page, 'red <U+202E>reversed');
    await audit(page, 'markup');
    await follow(page, 'Diff');
    await isInert(page.locator('.diff'));
    await see(page, /^<i>name\.html$/);
    await follow(page, 'Artifacts');
    await page.locator('summary', { hasText: /^<u>page/ }).click();
    await isInert(page.locator('details[open]'));
    await follow(page, 'Party');
    await isInert(page.getByRole('region', { name: 'Conversation' }));
    await plane.call('run.dismiss', { runId: run.id });

    expect(page.faults).toEqual([]);
    await expect(page.evaluate((html) => document.body.insertAdjacentHTML('beforeend', html), markup)).rejects.toThrow(
      'TrustedHTML',
    );
    await page.evaluate(() => fetch('http://127.0.0.1:1/').catch(() => {}));
    await expect
      .poll(() => page.faults.map((fault) => fault.split(':')[0]))
      .toEqual(['require-trusted-types-for', 'connect-src']);
    page.faults.length = 0;
  });
});

test('a pipeline is started from a file, drawn live as a graph and a timeline, and retried', async () => {
  const page = await visit('runs');
  await press(page, 'New pipeline');
  await submit(page, { Pipeline: 'harness: shell\nagents:\n  - id: a\n    promt: x' });
  await see(page.getByRole('alert'), /^pipeline:4: .*prompt/);
  await submit(page, { Pipeline: 'harness: shell\nagents:\n  - id: a\n    prompt: x\n    after: [b]' });
  await see(page.getByRole('alert'), /^pipeline:5: .*"b"/);
  await audit(page, 'dialog');

  const agents = [
    { id: 'plan', ...FAKE, prompt: turns('spend 0.4') },
    { id: 'quick', after: 'plan', prompt: 'true' },
    { id: 'slow', after: 'plan', prompt: gate('slow') },
    { id: 'verify', after: ['quick', 'slow'], prompt: callLine('coord.artifact.get', { name: 'mended' }) },
  ];
  const file = `\ufeff${JSON.stringify({ harness: 'shell', agents }, null, 1).replaceAll('\n', '\r\n')}`;
  await page
    .getByLabel('Or read a file')
    .setInputFiles({ name: 'plan.json', mimeType: 'application/json', buffer: Buffer.from(file) });
  await expect.poll(() => page.locator('textarea').inputValue()).toContain('verify');
  await submit(page, { Repository: 'app' });
  await see(stepOf(page, 'quick'), 'Succeeded');
  await see(stepOf(page, 'slow'), 'Running');
  expect(await stepOf(page, 'plan').textContent()).toMatch(/^Succeededplanfake [\d.]+s \$0\.40/);
  const [plan, quick, slow, verify] = await Promise.all(agents.map(({ id }) => stepOf(page, id).boundingBox()));
  expect([
    plan.x + plan.width < quick.x,
    quick.x === slow.x,
    Math.abs(quick.y - slow.y) > quick.height,
    slow.x + slow.width < verify.x,
  ]).toEqual([true, true, true, true]);
  expect(quick.y).toBeLessThan(slow.y);
  await audit(page, 'graph');

  const root = await plane.get(runIdOf(page));
  await plane.open(root.partyId, 'slow');
  await see(stepOf(page, 'verify'), 'Failed');
  await see(heading(page), 'Failed');
  await follow(page, 'Timeline');
  await expect.poll(() => page.locator('li.critical a').allTextContents()).toEqual(['plan', 'slow', 'verify']);
  const [ran, queued, last] = await Promise.all(
    [
      ['slow', '.ran'],
      ['verify', '.queued'],
      ['verify', '.ran'],
    ].map(([id, bar]) => stepOf(page, id).locator(bar).boundingBox()),
  );
  expect(queued.x).toBeCloseTo(ran.x + ran.width, 0);
  expect(last.x).toBeCloseTo(queued.x + queued.width, 0);
  await audit(page, 'timeline');

  await plane.open(root.partyId, 'mended');
  await act(page, heading(page), 'Retry');
  await see(heading(page), 'Succeeded');
  expect(await plane.get(runIdOf(page))).toMatchObject({ originRunId: root.id, kind: 'pipeline' });
});

describe('decisions', () => {
  test('an answer that was begun for one question is not given to the next', async () => {
    const ask = (question) => callLine('self.ask', { question });
    const { id } = await plane.create(`${ask('Add a test?')}; ${ask('Drop the table?')}`);
    const page = await visit(`runs/${id}`);
    await press(needOf(page, 'Add a test?'), 'Answer');
    await plane.call('run.reject', { runId: id });
    await expect.poll(async () => (await plane.get(id)).awaiting?.question).toBe('Drop the table?');
    await submit(page, { 'Your answer': 'yes' });
    await see(page.getByRole('dialog').getByRole('alert'), /is not open.*Drop the table/);
    expect((await plane.get(id)).awaiting.question).toBe('Drop the table?');
    await plane.call('run.kill', { runId: id });
  });

  test('Retry on a rejected step asks again, and a second Retry leads to the same run', async () => {
    const agents = [{ id: 'ship', approval: true, prompt: 'true' }];
    const { runId, runIds } = await plane.call('pipeline.run', { harness: 'shell', agents });
    await plane.untilStatus(runIds.ship, 'suspended');
    await plane.call('run.reject', { runId: runIds.ship });
    await plane.wait(runId);
    const [page, other] = [await visit(`runs/${runIds.ship}`), await visit(`runs/${runId}`)];
    await press(heading(other), 'Retry');
    await act(page, heading(page), 'Retry');
    await see(needOf(page, 'ship'), 'Needs approval');
    await submit(other);
    await see(other.locator('.toast'), /No effect: .* was retried already/);
    expect(runIdOf(other)).toBe(runIdOf(page));
    await plane.call('run.kill', { runId: runIdOf(page) });
  });
});

test('a result shows its warnings and side branches, and its final check is drawn but is no step', async () => {
  const aside = 'git checkout -qb aside; touch idea; git add .; git commit -qm idea; git checkout -q -; touch left';
  const agents = [
    { id: 'left', prompt: aside, check: 'test -e left' },
    { id: 'right', prompt: 'touch right' },
  ];
  const { root, steps } = await plane.pipeline(agents, { repo: 'team' });
  const page = await visit(`runs/${root.id}`);
  await see(page.getByRole('list', { name: 'Warnings' }), /Side work: left: /);
  await see(stepOf(page, 'left'), '1 warning');
  await see(stepOf(page, 'final-check'), 'after left, right');
  expect(await page.getByRole('heading', { level: 1 }).textContent()).toBe('left, right');
  await audit(page, 'warnings');
  await follow(heading(page), 'Runs');
  await see(page.getByRole('row').filter({ hasText: 'left, right' }), /1 warning\s*2 of 2 steps/);
  await audit(page, 'warnings-list');
  await see(await visit(`runs/${steps.left.id}`), `Side branches metaprompt/${steps.left.id}-aside`);
});

describe('the fleet', () => {
  test('a change is landed, watched in the merge queue, and another is taken out', async () => {
    const [kept, dropped] = await Promise.all(
      ['kept', 'dropped'].map((file) => plane.run(`touch ${file}`, { repo: 'team' })),
    );
    await plane.call('repo.land', { runId: dropped.id, check: 'sleep 600' });
    const page = await visit(`runs/${kept.id}`);
    await act(page, page, 'Land', { Check: 'test -e kept' });
    await page.getByRole('row', { name: 'Queued touch kept' }).waitFor();
    await page.getByRole('row', { name: 'Testing touch dropped' }).waitFor();
    await audit(page, 'queue');
    await act(page, page.getByRole('row', { name: 'touch dropped' }), 'Take out');
    await page.getByRole('row', { name: 'Landed touch kept' }).waitFor();
    expect(git(bare, ['ls-tree', '--name-only', 'main']).split('\n')).toEqual(['kept', 'list.txt']);
  });

  test('a new branch is asked about first, and a held change is approved under Needs you', async () => {
    const run = await plane.run('echo : > test.sh', { repo: 'team', check: 'sh test.sh' });
    const page = await visit(`runs/${run.id}`);
    await press(page, 'Land');
    await submit(page, { Branch: 'mian' });
    const confirmation = page.getByLabel('Make the new branch mian');
    await confirmation.waitFor();
    expect(await plane.call('repo.queue', { runId: run.id })).toEqual([]);
    await confirmation.check();
    await submit(page);
    await page.getByRole('row', { name: /^Held echo/ }).waitFor();

    const home = await visit('');
    await act(home, home.getByRole('listitem').filter({ hasText: 'edits its own check (test.sh)' }), 'Approve');
    await page.getByRole('row', { name: /^Landed echo/ }).waitFor();
    expect(git(bare, ['show', 'mian:test.sh'])).toBe(':');
  });

  test('a swarm that pauses needs me; it is resumed, scaled and stopped', async () => {
    const page = await visit('runs');
    const claim = `metaprompt call task.claim '{"task":"parser-'$AGENT_ID'"}'`;
    const { id: swarmId } = await plane.call('swarm.start', {
      ...{ name: 'compiler', repo: 'team', count: 1, roles: [{ role: 'tester', harness: 'shell' }], pauseAfter: 1 },
      prompt: `git ls-remote origin refs/heads/go | grep -q . || exit 1; ${claim}; sleep 600`,
    });
    await see(needOf(page, 'compiler'), 'Paused');
    // Its turn has failed, which is for the swarm to deal with.
    expect((await plane.call('run.attention')).failed.filter(({ repo }) => repo === 'team')).toEqual([]);
    git(bare, ['branch', 'go', 'main']);
    await act(page, needOf(page, 'compiler'), 'Resume');
    await follow(page, 'Swarms');
    await follow(page, 'compiler');
    await see(page.getByRole('table', { name: 'Claimed tasks' }), 'parser-1');
    await act(page, page, 'Scale', { Agents: '2' });
    await page.getByRole('row', { name: 'Running tester 2 parser-2' }).waitFor();
    await audit(page, 'swarm');
    await act(page, page, 'Stop');
    await see(heading(page), 'Stopped');
    expect(await plane.call('swarm.get', { swarmId })).toMatchObject({ status: 'stopped', count: 2 });
  });

  test('a cron is paused, fired and deleted', async () => {
    const page = await visit('crons');
    await plane.call('cron.create', {
      name: 'nightly',
      schedule: '0 3 29 2 *',
      harness: 'stub',
      prompt: 'exit:tidied',
    });
    const card = page.getByRole('article', { name: 'nightly' });
    await press(card, 'Pause');
    await see(card, 'Paused');
    await press(card, 'Run now');
    await see(heading(page), 'Succeeded');
    await page.goBack();
    await card.getByRole('link', { name: 'Succeeded' }).waitFor();
    await audit(page, 'crons');
    await act(page, card, 'Delete');
    await see(page, 'No crons');
  });

  test("a party's conversation is live, and a person can join in", async () => {
    const page = await visit('parties');
    const talk = `${callLine('coord.post', { body: 'The schema is ready.' })}; ${callLine('coord.signal', { name: 'schema', body: { tables: 3 } })}`;
    const { root } = await plane.pipeline([{ id: 'designer', prompt: talk }]);
    await see(page.getByRole('row', { name: 'designer' }), 'signal schema');
    await follow(page, 'designer');
    await page.getByLabel('Message').fill('Thank you.');
    await press(page, 'Post');
    await see(page.getByRole('region', { name: 'Conversation' }), 'Thank you.');
    await plane.call('coord.post', { partyId: root.partyId, body: 'Noted.' }, ADMIN);
    await expect
      .poll(() => page.locator('.events li').allTextContents())
      .toEqual(
        [
          /^designer .*is ready\.$/,
          /^designer signal schema .*"tables": 3/s,
          /^alice .*Thank you\.$/,
          /^local-dev .*Noted\.$/,
        ].map((pattern) => expect.stringMatching(pattern)),
      );
    await audit(page, 'party');
  });
});

test('a keyboard alone starts a run and opens it from the list, on a phone, in the other theme', async () => {
  const page = await visit('runs', await newUser('kim'), { viewport: PHONE });
  const focused = () =>
    page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent.trim());
  const tabTo = (name) => expect.poll(() => page.keyboard.press('Tab').then(focused), { interval: 0 }).toBe(name);
  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();
  await tabTo('Switch between light and dark');
  await page.keyboard.press('Enter');
  await page.reload();
  await see(page, 'No runs yet');
  expect(await background()).not.toBe(light);

  await tabTo('New run');
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').waitFor();
  await page.keyboard.press('Escape');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  expect(await focused()).toBe('New run');
  await page.keyboard.press('n');
  await page.getByRole('dialog').getByRole('option', { name: 'shell' }).waitFor({ state: 'attached' });
  await page.keyboard.type('echo typed');
  await page.keyboard.press('Tab');
  await page.keyboard.type('shell');
  await page.keyboard.press('Control+Enter');
  await see(heading(page), 'Succeeded');

  await page.goBack();
  await expect.poll(() => rowsOf(page)).toEqual(['echo typed']);
  await page.keyboard.press('j');
  await page.keyboard.press('Enter');
  await see(page.getByRole('region', { name: 'Transcript' }), 'typed');
});

test('a form that is opened again at the moment of its closing stays open', async () => {
  const page = await visit('runs', await newUser('lee'));
  await press(page, 'New run');
  await page.getByRole('dialog').evaluate(async (dialog) => {
    const closed = new Promise((resolve) => dialog.addEventListener('close', resolve));
    dialog.close();
    document.body.dispatchEvent(new KeyboardEvent('keydown', { key: 'n', bubbles: true }));
    await closed;
    await new Promise(requestAnimationFrame);
  });
  expect(await page.getByRole('dialog').count()).toBe(1);
});

test('the page outlasts a crash of the plane, with its sign-in, its form and every line', async () => {
  const run = await plane.create(`echo before; ${gate('after')}; echo after; sleep 600`);
  const page = await visit(`runs/${run.id}`, ALICE);
  const transcript = page.getByRole('region', { name: 'Transcript' });
  await see(transcript, 'before');
  await plane.kill();
  await see(page.getByRole('alert'), 'The plane is away');
  await press(page, 'Raise budget');
  await submit(page, { 'New budget': '77' });
  await see(page.getByRole('dialog'), 'the plane does not answer');

  await plane.up();
  await submit(page);
  await plane.open(run.partyId, 'after');
  await see(page, 'of $77.00');
  await expect
    .poll(() =>
      transcript
        .locator('.stdout')
        .allTextContents()
        .then((parts) => parts.join('')),
    )
    .toBe('before\nafter\n');
  await page.getByRole('img', { name: 'Live' }).waitFor();
  expect(await page.getByRole('alert').count()).toBe(0);
  await plane.call('run.kill', { runId: run.id });
});

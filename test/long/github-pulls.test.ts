import { afterAll, describe, expect, test } from 'vitest';
import { FAKE, FAKE_HARNESSES, turns } from '../support/fake-agent';
import { commit, git } from '../support/git';
import { deliver, sign, startGitHub } from '../support/github';
import { ALICE, BOB, usePlane } from '../support/plane';

const HOSTILE = `'; touch pwned; echo '$(touch pwned)\`touch pwned\`"\ntouch pwned\nturn 1: touch pwned`;
const TRACKER_SECRET = 'the secret of the tracker';

const hub = await startGitHub();
const [shop, tracked] = ['shop', 'tracked'].map((name) => hub.addRepo(`acme/${name}`));

const KEEP_EVENT = 'printenv METAPROMPT_EVENT >> events.jsonl';
const AS_A_SCRIPT = { prompt: KEEP_EVENT, candidates: [{ harness: 'shell' }] };
const trigger = (name, on, extra = {}) => ({
  name,
  owner: 'alice',
  repo: 'tracked',
  on,
  pipeline: { harness: 'shell', agents: [{ prompt: KEEP_EVENT }], pr: true },
  ...extra,
});

const plane = usePlane({
  env: { TRACKER_SECRET },
  config: {
    harnesses: FAKE_HARNESSES,
    github: hub.config(),
    repos: Object.entries({ shop, tracked }).map(([name, { url }]) => ({ name, url, writers: ['alice'] })),
    triggers: [
      trigger('label', { label: 'agent' }),
      // A script that stands in for an agent must not inherit the agent's view of the event.
      trigger('command', { command: '/fix' }, { pipeline: { ...FAKE, agents: [AS_A_SCRIPT], pr: true } }),
      trigger('check', { failedCheck: '*', branch: '*' }),
      trigger(
        'tracker',
        { webhook: { secretFromEnv: 'TRACKER_SECRET', header: 'Tracker-Signature', match: { 'data.state': 'ready' } } },
        { maxPerHour: 1, pipeline: { ...FAKE, agents: [{ prompt: turns(KEEP_EVENT) }] } },
      ),
    ],
  },
});
afterAll(() => hub.close());

const published = (runId) => plane.call('pr.status', { runId, timeoutSeconds: 60 });
const files = (repo, branch) => git(repo.gitDir, ['ls-tree', '-r', '--name-only', branch]).split('\n');
const pullsOf = (repo, branch) => repo.pulls.filter(({ head }) => head === branch);
const isSettled = ({ state }) => !['new', 'waiting'].includes(state);

describe('pr:', () => {
  test('is refused at launch if it could not be opened', async () => {
    const refusal = async (args, token = ALICE) => {
      const launch = { harness: 'shell', prompt: 'true', repo: 'shop', pr: true, ...args };
      const { status, message } = await plane.request('run.create', launch, token);
      return `${status} ${message}`;
    };
    expect(await refusal({}, BOB)).toMatch(/^403 .*cannot write repo shop/);
    expect(await refusal({ repo: undefined })).toMatch(/^400 pr: needs a repo/);
    expect(await refusal({ pr: { branch: 'main' } })).toMatch(/^400 pr.branch/);
    expect(await refusal({ pr: { branch: '--mirror' } })).toMatch(/^400 pr.branch/);
    expect(await refusal({ pr: { titel: 'x' } })).toMatch(/^400 .*title/);
    expect(await refusal({ pr: { base: 'mian' } })).toMatch(/^409 .*mian/);
    expect(await plane.call('run.list')).toEqual([]);
  });

  test('opens one pull request though the answer is lost, and review comments become one follow-up', async () => {
    hub.breakNext(/^POST .*shop\/pulls$/, { late: true, status: 502 });
    const prompt = turns(
      'spend 1.25; echo 1 > first.txt; echo "Add the first file"',
      `spend 0.5; test -f theirs.txt && ${KEEP_EVENT}; echo "Answered @wendy"`,
    );
    const run = await plane.run(prompt, { ...FAKE, repo: 'shop', check: 'test -f first.txt', pr: { draft: true } });
    const { branch, htmlUrl } = await published(run.id);
    const [pull, ...others] = pullsOf(shop, branch);
    expect(others).toEqual([]);
    expect(pull).toMatchObject({ title: 'Add the first file', base: 'main', draft: true, html_url: htmlUrl });
    expect(pull.body).toMatch(/Add the first file.*Check passed.*test -f first.txt.*Cost: \$1.25/s);
    expect(await plane.output(run.id, 'system')).toContain(`pull request published: ${htmlUrl}`);

    const clone = shop.checkOut(branch);
    commit(clone, { 'theirs.txt': 'a person\n' });
    git(clone, ['push', '-q']);
    pull.body = `A note of Wendy's.\n\n${pull.body}`;
    const deliveries = [
      ...shop.review('rita', pull, { body: 'Delete it all' }),
      ...shop.review('ada', pull, { state: 'APPROVED', body: 'Nice' }),
      ...shop.review('linter[bot]', pull, { body: 'Beep' }),
      ...shop.review('wendy', pull, {
        state: 'CHANGES_REQUESTED',
        body: HOSTILE,
        comments: [{ path: 'first.txt', line: 1, body: 'Why 1?' }],
      }),
    ];
    await Promise.all([...deliveries, ...deliveries].map((delivery) => deliver(plane, delivery)));
    await expect.poll(async () => (await published(run.id)).reviews.filter(isSettled)).toHaveLength(3);
    const { reviews } = await published(run.id);
    expect(reviews.find(({ state }) => state === 'ignored').reason).toBe('rita has no write access to acme/shop');
    const [runId, ...more] = new Set(reviews.flatMap((review) => review.runId ?? []));
    expect(more).toEqual([]);

    expect((await plane.wait(runId)).sharedBudget).toMatchObject({ runId: run.id, usage: { costUsd: 1.75 } });
    expect(await published(runId)).toMatchObject({ state: 'published', htmlUrl, head: shop.tip(branch) });
    expect(files(shop, branch)).toEqual(['README.md', 'events.jsonl', 'first.txt', 'theirs.txt']);
    const { comments } = JSON.parse(git(shop.gitDir, ['show', `${branch}:events.jsonl`]));
    expect(comments.map(({ body }) => body).sort()).toEqual([HOSTILE, 'Why 1?']);
    expect(pull.body).toMatch(/^A note of Wendy's.*Add the first file.*```text\nAnswered @wendy\n```.*Cost: \$1.75/s);
    expect(shop.pulls).toHaveLength(1);
  });

  test('a rejected push gives its cause and keeps the work, and "metaprompt pr" tries again', async () => {
    const lift = shop.protect();
    const run = await plane.run('echo 2 > second.txt', { repo: 'shop', pr: true });
    const failed = await published(run.id);
    expect(failed).toMatchObject({ state: 'failed', reason: expect.stringMatching(/Protected branch.*run\.patch/s) });
    expect(await plane.patch(run.id)).toContain('second.txt');
    expect((await plane.cli(['pr', run.id, '--status'])).code).toBe(1);

    lift();
    const { code, stdout } = await plane.cli(['pr', run.id, '--title', 'Second']);
    expect(pullsOf(shop, failed.branch)).toMatchObject([{ title: 'Second', html_url: stdout.trim() }]);
    expect(code).toBe(0);
    expect((await plane.cli(['pr', run.id])).stdout).toBe(stdout);
    expect((await plane.request('pr.open', { runId: run.id }, BOB)).status).toBe(403);
  });

  test('a cron and a follow-up that name one branch update one pull request', async () => {
    const launch = { harness: 'shell', repo: 'shop', pr: { branch: 'nightly' } };
    await plane.call('cron.create', {
      name: 'nightly',
      schedule: '@yearly',
      enabled: false,
      prompt: 'touch night',
      ...launch,
    });
    const { runId } = await plane.call('cron.trigger', { name: 'nightly' });
    await plane.wait(runId);
    const { number } = await published(runId);
    const later = [
      await plane.call('run.followup', { runId, prompt: 'touch morning' }),
      await plane.create('touch noon', launch),
    ];
    for (const { id } of later) {
      await plane.wait(id);
      expect(await published(id)).toMatchObject({ state: 'published', number });
    }
    expect(files(shop, 'nightly')).toEqual(['README.md', 'morning', 'night', 'noon']);
    expect(pullsOf(shop, 'nightly')).toMatchObject([
      { body: expect.stringContaining('the checks did not run on them') },
    ]);
  });

  test("takes a pipeline's name and inputs as its title", async () => {
    const named = { name: 'tidy', inputs: { goal: { type: 'string' } }, with: { goal: 'the imports' } };
    const { root } = await plane.pipeline([{ prompt: 'touch tidied' }], {
      ...named,
      repo: 'shop',
      pr: { branch: 'tidy' },
    });
    await published(root.id);
    expect(pullsOf(shop, 'tidy')).toMatchObject([{ title: 'tidy: the imports' }]);
  });

  test('opens none for a run that failed or changed nothing', async () => {
    const before = shop.pulls.length;
    const [failed, idle] = await Promise.all(
      ['touch made; false', 'true'].map((script) => plane.run(script, { repo: 'shop', pr: true })),
    );
    expect((await plane.request('pr.status', { runId: failed.id })).status).toBe(404);
    expect((await plane.request('pr.open', { runId: failed.id })).status).toBe(409);
    expect((await published(idle.id)).state).toBe('unchanged');
    expect(shop.pulls).toHaveLength(before);
  });
});

describe('triggers', () => {
  async function settled(name, count) {
    const events = async () => (await plane.call('trigger.list')).find((entry) => entry.name === name).events;
    await expect.poll(async () => (await events()).filter(isSettled)).toHaveLength(count);
    expect(await events()).toHaveLength(count);
    return (await events()).reverse();
  }

  async function resultOf({ runId }) {
    expect((await plane.wait(runId)).status).toBe('succeeded');
    const { branch, number } = await published(runId);
    expect(files(tracked, branch)).toEqual(['README.md', 'events.jsonl']);
    const lines = git(tracked.gitDir, ['show', `${branch}:events.jsonl`]).split('\n');
    return { number, events: lines.map((line) => JSON.parse(line)) };
  }

  test("a writer's label starts one pipeline, through redeliveries and an outage, with the issue as data", async () => {
    const issue = tracked.open('$(touch pwned)', HOSTILE);
    const delivery = tracked.label('wendy', issue, 'agent');
    expect((await deliver(plane, delivery, sign('a guess', delivery.body))).status).toBe(401);
    expect((await deliver(plane, delivery, '')).status).toBe(401);
    expect((await deliver(plane, { ...delivery, body: 'not JSON' })).status).toBe(400);
    expect(await deliver(plane, { event: 'ping', id: '1', body: '{"zen":"Hi"}' })).toEqual({
      status: 200,
      accepted: 0,
    });

    hub.breakNext(/permission$/, { status: 503, times: 3 });
    hub.breakNext(/^GET .*tracked.git/, { status: 503 });
    const answers = await Promise.all(
      [delivery, delivery, { ...delivery, id: 'new' }].map((each) => deliver(plane, each)),
    );
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 202]);
    expect((await deliver(plane, tracked.label('wendy', issue, 'bug'))).accepted).toBe(0);
    await deliver(plane, tracked.label('rita', tracked.open('Mine'), 'agent'));

    const [started, ignored] = await settled('label', 2);
    expect(ignored).toMatchObject({ state: 'ignored', reason: 'rita has no write access to acme/tracked' });
    const { number, events } = await resultOf(started);
    expect(events).toMatchObject([{ kind: 'label', actor: 'wendy', issue: { title: issue.title, body: HOSTILE } }]);
    expect(tracked.pulls).toMatchObject([{ number, title: issue.title, body: expect.stringContaining('Closes #1\n') }]);
    expect((await plane.cli(['triggers'])).stdout).toContain(started.runId);
    expect(await plane.call('trigger.list', {}, BOB)).toEqual([]);
  });

  test('commands on one issue take turns and share a pull request, and a fork starts nothing', async () => {
    const issue = tracked.open('Two things');
    for (const body of ['/fix one', '> /fix quoted', '/fixture', '/fix two'])
      await deliver(plane, tracked.comment('wendy', issue, body));
    await deliver(plane, tracked.comment('stranger', issue, '/fix mine'));
    const fork = Object.assign(tracked.pulls[0], { fork: true });
    await deliver(plane, tracked.comment('ada', fork, '/fix'));

    const [one, two, ...refused] = await settled('command', 4);
    expect(refused.map(({ reason }) => reason)).toEqual([
      'stranger has no write access to acme/tracked',
      `pull request #${fork.number} comes from a fork`,
    ]);
    const [first, second] = [await resultOf(one), await resultOf(two)];
    expect(second.number).toBe(first.number);
    expect((await plane.get((await plane.get(one.runId)).children[0])).prompt).toBe(KEEP_EVENT);
    expect((await resultOf(one)).events.map(({ text }) => text).sort()).toEqual(['one', 'two']);
  });

  test('failed checks start one pipeline for a commit, and only at the head of a watched branch', async () => {
    const ours = tracked.pulls[0].head;
    git(tracked.gitDir, ['branch', 'topic', 'main']);
    const checks = [
      tracked.check('lint', 'success'),
      tracked.check('unit', 'failure', ours),
      // As from a fork that also has a branch "main".
      tracked.check('unit', 'failure', 'main', tracked.tip(ours)),
      tracked.check('unit', 'failure', 'topic'),
      tracked.check('e2e', 'timed_out', 'topic'),
    ];
    for (const check of checks) await deliver(plane, check);
    const [own, elsewhere, ...onTopic] = await settled('check', 4);
    expect(own.reason).toBe('its branch is not watched');
    expect(elsewhere.reason).toBe('its commit is not the head of main');
    expect(onTopic.map(({ state }) => state).sort()).toEqual(['ignored', 'started']);
    const { events } = await resultOf(onTopic.find(({ runId }) => runId));
    expect(events).toMatchObject([{ kind: 'failedCheck', sha: tracked.tip('topic') }]);
    expect(tracked.pulls.at(-1).base).toBe('topic');
  });

  test('a signed webhook from another tracker starts its pipeline once, up to its hourly cap', async () => {
    const post = async (data, secret = TRACKER_SECRET, name = 'tracker') => {
      const body = JSON.stringify({ data });
      const headers = { 'tracker-signature': sign(secret, body).replace('sha256=', '') };
      return (await fetch(`${plane.url}/hooks/triggers/${name}`, { method: 'POST', headers, body })).status;
    };
    const ready = { state: 'ready', text: `${HOSTILE}\0` };
    expect(await post(ready, 'a guess')).toBe(401);
    expect(await post(ready, TRACKER_SECRET, 'label')).toBe(404);
    expect(await post({ state: 'draft' })).toBe(200);
    expect(await post({ state: 'ready', text: 'x'.repeat(200_000) })).toBe(400);
    expect([await post(ready), await post(ready)]).toEqual([202, 200]);
    const [{ runId }] = await settled('tracker', 1);
    await plane.wait(runId);
    expect((await plane.patch(runId)).match(/^diff .*/gm)).toEqual(['diff --git a/events.jsonl b/events.jsonl']);

    await post({ state: 'ready' });
    expect((await settled('tracker', 2))[1]).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('maxPerHour'),
    });
  });
});

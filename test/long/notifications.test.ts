// The receivers are servers on loopback. Signatures are checked by the Standard Webhooks library.
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { Webhook } from 'standardwebhooks';
import { afterAll, expect, test } from 'vitest';
import { Database } from '../../store/database';
import { notify } from '../../store/notifications/notifications';
import { ADMIN, ALICE, BOB, callLine, usePlane } from '../support/plane';
import { startServer } from '../support/servers';

const SECRET_PART = 'T0-very-secret-path';
const posts = [];
/** What a path answers next, before it goes back to 200. */
const answers = {};
async function receive(request, response) {
  const name = request.url.split('/').at(-1);
  const body = await text(request);
  const answer = answers[name]?.shift() ?? [200];
  posts.push({ name, body, headers: request.headers, at: Date.now() });
  if (answer !== 'hang') response.writeHead(...answer).end('the receiver says something private');
}

let allowed;
let local;
let database;
const plane = usePlane(async () => {
  [allowed, local] = await Promise.all([startServer(receive), startServer(receive)]);
  return { config: { notifications: { allowHosts: [allowed.host] } } };
});
afterAll(() => Promise.all([allowed.close(), local.close(), database?.close()]));

const urlOf = (name, server = allowed) => `${server.url}/${SECRET_PART}/${name}`;
const add = (name, args, token) =>
  plane.call('webhook.add', { name, url: urlOf(name), scope: 'named', ...args }, token);
const postsTo = (name) => posts.filter((post) => post.name === name);
const bodiesOf = (name) => postsTo(name).map(({ body }) => JSON.parse(body));
const statesOf = async (name, token) =>
  (await plane.call('webhook.get', { name }, token)).deliveries.map(({ state }) => state);
const mp = (args, options) => plane.cli(args, { env: { METAPROMPT_TOKEN: ALICE }, ...options });

function raise(name, notice, pacing) {
  database ??= new Database(plane.env.DATABASE_URL, pino({ enabled: false }));
  return database.transaction((transaction) =>
    notify(transaction, { owner: 'alice', named: [name] }, { project: 'shop', message: 'news', ...notice }, pacing),
  );
}

test('a pipeline tells of its approval, question, budget and end, signed, to those who may hear', async () => {
  const added = await mp(['webhook', 'add', 'all'], { input: `${urlOf('all')}\r\n` });
  await Promise.all([
    add('slack', { format: 'slack', events: ['approval_needed'] }),
    add('unnamed'),
    add('bobs', { scope: 'mine' }, BOB),
    add('admins', { scope: 'everyone', events: ['run_finished'] }, ADMIN),
  ]);
  const agents = [
    { id: 'ask', approval: true, prompt: callLine('self.ask', { question: '<!channel> A & B?' }) },
    { id: 'spend', after: ['ask'], harness: 'stub', prompt: 'spend:2' },
    { id: 'idle', after: ['ask'], prompt: 'sleep 600' },
  ];
  const plan = JSON.stringify({ harness: 'shell', repo: 'app', budgetUsd: 1, agents });
  const { runId, runIds } = JSON.parse(
    (await mp(['pipeline', '-', '-d', '--json', '--notify', 'slack'], { input: plan })).stdout,
  );
  const asked = [];
  for (const count of [1, 2]) {
    await expect.poll(() => postsTo('all')).toHaveLength(count);
    asked.push((await plane.get(runIds.ask)).awaiting.questionId);
    await plane.call('run.approve', { runId: runIds.ask });
  }
  for (const id of [runIds.spend, runIds.idle]) await plane.untilStatus(id, 'suspended');
  await plane.call('run.kill', { runId, reason: 'enough' });
  await expect.poll(() => statesOf('all')).toEqual(Array(4).fill('delivered'));

  const verifier = new Webhook(added.stdout.trim());
  const common = { agent_id: 0, agent_role: '', project: 'app', timestamp: expect.stringMatching(/^\d{4}-.*Z$/) };
  expect(postsTo('all').map(({ body, headers }) => verifier.verify(body, headers))).toMatchObject([
    {
      ...common,
      event: 'approval_needed',
      message: `ask awaits approval\nmetaprompt approve ${runIds.ask} --question ${asked[0]}`,
    },
    {
      ...common,
      event: 'approval_needed',
      details: { run_id: runIds.ask, question: '<!channel> A & B?', question_id: asked[1] },
    },
    { ...common, event: 'budget_reached', details: { budget_run_id: runId, limit_usd: 1, spent_usd: 2 } },
    {
      ...common,
      event: 'run_finished',
      details: { run_id: runId, status: 'cancelled', cost_usd: 2, unpriced_tokens: 0 },
    },
  ]);
  await expect.poll(() => [postsTo('slack').length, postsTo('admins').length]).toEqual([2, 1]);
  expect(bodiesOf('slack')[1]).toMatchObject({
    text: expect.stringContaining('[app] ask asks: &lt;!channel&gt; A &amp; B?'),
  });
  expect([await statesOf('unnamed'), await statesOf('bobs', BOB)]).toEqual([[], []]);

  const { workflow } = await plane.temporal();
  const [{ id: webhookId }] = await plane.sql(`select id from webhooks where name = 'all'`);
  const histories = await Promise.all([runId, webhookId].map((id) => workflow.getHandle(id).fetchHistory()));
  const payloads = JSON.stringify(histories, (_, value) => (value?.data && value.metadata ? atob(value.data) : value));
  expect(payloads).toContain('run_finished');
  const seen = [
    payloads,
    await plane.call('audit.list', {}, ADMIN),
    await plane.call('run.list', {}, ADMIN),
    await plane.call('webhook.get', { name: 'all' }),
    await mp(['webhook', 'ls']),
    await mp(['webhook', 'show', 'all']),
  ];
  expect(JSON.stringify(seen)).not.toContain(SECRET_PART);
  expect((await mp(['webhook', 'rm', 'all'])).code).toBe(0);
});

test('commits are batched, failures debounced, and nothing is sent of a transaction that failed', async () => {
  await add('swarm');
  for (const commits of [['a', 'b'], ['c']])
    await raise(
      'swarm',
      { event: 'commits_pushed', details: { count: commits.length, commits } },
      { batch: { key: 's', seconds: 60 } },
    );
  for (const id of [1, 1, 2])
    await raise(
      'swarm',
      { event: 'test_failure', agent: { id, role: 'tester' } },
      { debounce: { key: `s ${id}`, seconds: 300 } },
    );
  const failing = database.transaction(async (transaction) => {
    await notify(
      transaction,
      { owner: 'alice', named: ['swarm'] },
      { event: 'agent_crashed', project: '', message: '' },
    );
    throw new Error('undone');
  });
  await expect(failing).rejects.toThrow('undone');
  await expect.poll(() => statesOf('swarm')).toEqual(['delivered', 'delivered', 'waiting']);

  // Five minutes pass.
  await plane.sql(`update notifications set due_at = due_at - interval '5 min'`);
  await plane.sql(`update notification_debounces set until = until - interval '5 min'`);
  await raise(
    'swarm',
    { event: 'test_failure', agent: { id: 1, role: 'tester' } },
    { debounce: { key: 's 1', seconds: 300 } },
  );
  await expect.poll(() => postsTo('swarm')).toHaveLength(4);
  expect(bodiesOf('swarm').map(({ agent_id, details }) => details ?? agent_id)).toEqual([
    1,
    2,
    { count: 3, commits: ['a', 'b', 'c'] },
    1,
  ]);
});

test('a caller reaches no local address, by URL, redirect or a name that moves, unless an admin or the config allows it', async () => {
  const url = urlOf('inner', local);
  for (const given of [url, url.replace('127.0.0.1', 'localhost'), url.replace('127.0.0.1', '[::ffff:7f00:1]')])
    for (const [tool, args] of [
      ['webhook.add', { name: 'inner' }],
      ['webhook.test', {}],
    ])
      expect(await plane.request(tool, { ...args, url: given })).toMatchObject({
        status: 403,
        message: expect.stringContaining('notifications.allowHosts'),
      });

  await add('moved');
  answers.moved = [[307, { location: url }]];
  expect(await mp(['notify', '--test', 'moved'])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('redirects are not followed'),
  });
  // As if its name had come to mean a local address since it was added.
  await plane.sql(`update webhooks set url = $1 where name = 'moved'`, [url.replace('127.0.0.1', 'localhost')]);
  expect((await plane.call('webhook.test', { name: 'moved' })).error).toContain('local or private');
  expect(local.requests).toEqual([]);

  await plane.call('webhook.remove', { name: 'admins' }, ADMIN);
  await add('inner', { url }, ADMIN);
  expect(await mp(['notify', '--test'], { env: { METAPROMPT_TOKEN: ADMIN } })).toMatchObject({
    code: 0,
    stdout: `inner (${local.host}): delivered\n`,
  });
  expect(bodiesOf('inner')).toMatchObject([{ event: 'test', agent_id: 0, agent_role: '' }]);
});

test("an admin's webhook stops with the token that added it", async () => {
  const { id, token } = await plane.call('token.create', { user: 'dana', admin: true }, ADMIN);
  await add('danas', { scope: 'everyone', events: ['agent_crashed'] }, token);
  await plane.call('token.revoke', { id }, ADMIN);
  await raise('none', { event: 'agent_crashed' });
  await expect.poll(() => plane.log).toContain('that added it has ended');
  expect(postsTo('danas')).toEqual([]);
});

test("what Slack refuses for good is not sent again, though another receiver's 404 is", async () => {
  await Promise.all([add('revoked', { format: 'slack' }), add('moved')]);
  Object.assign(answers, { revoked: [[404]], moved: [[404]] });
  for (const name of ['revoked', 'moved']) await raise(name, { event: 'stale_lock' });
  await expect
    .poll(async () => [await statesOf('revoked'), await statesOf('moved')])
    .toEqual([['failed'], ['delivered']]);
  expect(postsTo('revoked')).toHaveLength(1);
  expect((await mp(['webhook', 'show', 'revoked'])).stdout).toContain('it answered 404; see that the URL');
});

test('a delivery is tried again under one id, through errors and a crash, and a 410 ends them all', async () => {
  await Promise.all(['flaky', 'stuck', 'gone'].map((name) => add(name)));
  Object.assign(answers, { stuck: ['hang'], flaky: [[429, { 'retry-after': '2' }]], gone: [[410]] });
  for (const name of ['stuck', 'flaky', 'gone']) await raise(name, { event: 'stale_lock', details: { task: name } });
  await expect.poll(async () => [await statesOf('flaky'), await statesOf('gone')]).toEqual([['delivered'], ['failed']]);
  const [refused, accepted] = postsTo('flaky');
  expect(accepted.at - refused.at).toBeGreaterThanOrEqual(2000);
  await raise('gone', { event: 'stale_lock' });
  expect(await statesOf('gone')).toEqual(['failed']);

  await expect.poll(() => postsTo('stuck')).toHaveLength(1);
  await plane.kill();
  await plane.up();
  await expect.poll(() => statesOf('stuck')).toEqual(['delivered']);
  for (const name of ['flaky', 'stuck']) {
    const [first, ...rest] = postsTo(name).map(({ headers, body }) => [headers['webhook-id'], body]);
    expect(rest).toEqual([first]);
  }
  expect(plane.log).toContain('it answered 429');
  expect(plane.log).not.toMatch(new RegExp(`${SECRET_PART}|something private`));
});

test('a pipeline with a name goes by that and its inputs, unless they seem to hold a secret', async () => {
  await add('titled');
  const start = async (goal, approval) => {
    const named = { name: 'ship', inputs: { goal: { type: 'string' } }, with: { goal }, notify: ['titled'] };
    const agents = [{ id: 'deploy', approval, prompt: 'exit:done' }];
    return plane.call('pipeline.run', { ...named, harness: 'stub', agents });
  };
  const messages = () => bodiesOf('titled').map(({ message }) => message.split('\n')[0]);
  const { runId, runIds } = await start('the fix', true);
  await expect.poll(messages).toEqual(['deploy of "ship: the fix" awaits approval']);
  await plane.call('run.approve', { runId: runIds.deploy });
  await expect.poll(messages).toContain(`Pipeline "ship: the fix" (${runId}) succeeded`);
  const leaky = await start(`use ghp_${'a1'.repeat(18)}`, false);
  await expect.poll(messages).toContain(`Pipeline ${leaky.runId} succeeded`);
});

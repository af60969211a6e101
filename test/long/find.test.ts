import { describe, expect, test } from 'vitest';
import { FAKE, FAKE_HARNESSES, turns } from '../support/fake-agent';
import { git } from '../support/git';
import { makeBare } from '../support/git-servers';
import { ADMIN, ALICE, BOB, gate, spawnLine, usePlane, WAIT_FOR_IDS } from '../support/plane';

const bare = makeBare({ 'list.txt': 'one\n' });
const plane = usePlane({
  env: { KEY: 'zq81kd73mw05xv' },
  config: {
    harnesses: FAKE_HARNESSES,
    secrets: [{ name: 'KEY' }],
    repos: [{ name: 'team', url: bare, writers: ['*'] }],
  },
});

const newUser = async (user) => (await plane.call('token.create', { user }, ADMIN)).token;
const idsOf = (runs) => runs.map(({ id }) => id);
const find = async (search, more = {}, token = ALICE) =>
  idsOf(await plane.call('run.list', { search, ...more }, token));
const say = async (token, ...args) => {
  const { code, stdout, stderr } = await plane.cli(args, { env: { METAPROMPT_TOKEN: token } });
  expect(code, stderr).toBe(0);
  return stdout;
};

describe('a search', () => {
  test('finds a run by its prompt, summary, id and changed paths, while it works and after', async () => {
    const live = await plane.create(`# Répare the parseInvoice 日本語 100%\n${gate('end')}; printf 'mar%s' zipan`);
    const edit = await plane.run(`mkdir lib; touch lib/$(echo ledger | rev).ts`, { repo: 'team' });
    for (const words of ['REPARE', 'invoice the', 'parseinv', '本語', '100%', live.id, live.id.slice(4, 14)])
      expect(await find(words), words).toEqual([live.id]);
    for (const words of ['marzipan', '%', "_' or 1=1 -- \\ :* & !", 'invoice ledger', 'lib/regdel.js', 'run'])
      expect(await find(words), words).toEqual([]);
    for (const words of ['lib/regdel.ts', 'regdel.ts', 'lib/']) expect(await find(words), words).toEqual([edit.id]);
    await plane.open(live.partyId, 'end');
    await plane.wait(live.id);
    expect(await find('marzipan')).toEqual([live.id]);
    expect(await find('marzipan', { status: 'failed' })).toEqual([]);
    expect(await say(ALICE, 'ls', '--search', 'marzipan')).toMatch(new RegExp(`\n${live.id} .* Répare the [^\n]*\n$`));
    expect((await plane.request('run.list', { search: 'x'.repeat(300) })).message).toMatch(
      /^search: is over the limit/,
    );
  });

  test('does not find a secret that is part of a path', async () => {
    const { id } = await plane.run('touch dump-$KEY', { repo: 'team', secrets: ['KEY'] }, ADMIN);
    expect(await find('dump', {}, ADMIN)).toEqual([id]);
    expect(await find('zq8', {}, ADMIN)).toEqual([]);
  });

  test('finds a pipeline by its steps, and tells a reader only of what was shared', async () => {
    const { root, steps } = await plane.pipeline(
      [
        { id: 'first', ...FAKE, prompt: `Port the quince module\n${turns('touch $(echo elppa | rev)')}` },
        { id: 'second', after: ['first'], prompt: 'touch other' },
      ],
      { repo: 'team' },
    );
    expect(root.title).toBe('Port the quince module');
    expect(steps.second).toMatchObject({ title: 'second', rootTitle: root.title });
    expect(await find('quince')).toEqual([steps.first.id]);
    expect(await find('apple')).toEqual([root.id, steps.first.id]);
    for (const limit of [1, 20]) expect(await find('quince', { rootsOnly: true, limit })).toEqual([root.id]);
    expect(await say(ALICE, 'ls', '-s', 'quince')).toContain('Port the quince module');

    const asBob = (words, more) => find(words, more, BOB);
    expect(await asBob('apple')).toEqual([]);
    await plane.call('run.share', { runId: root.id, subjects: ['bob'] });
    expect(await asBob('apple')).toEqual([root.id]);
    for (const limit of [1, 20]) expect(await asBob('quince', { rootsOnly: true, limit })).toEqual([]);
    expect((await plane.call('run.get', { runId: root.id }, BOB)).title).toBe('Pipeline');
    await plane.call('run.share', { runId: root.id, subjects: ['bob'], cascade: true });
    expect(await asBob('quince')).toEqual([steps.first.id]);
    await plane.call('run.unshare', { runId: root.id, subjects: ['bob'], cascade: true });
    expect(await asBob('apple')).toEqual([]);
  });

  test('has pages in either order, and keeps to what a reader may see, among many runs', async () => {
    const token = await newUser('ivy');
    const { root, steps } = await plane.pipeline([{ id: 'only', prompt: 'true' }]);
    // Copies of that pipeline, as an upgrade finds them. Three steps, far from either end, have the word.
    await plane.sql(`insert into runs (id, owner, kind, harness, status, root_run_id, ancestors, parent_run_id, party_id,
        spawn_key, after, settings, prompt, usage, ended_at)
      select id || n, 'ivy', kind, harness, status, root_run_id || n, array_remove(array[parent_run_id || n], null),
        parent_run_id || n, party_id, spawn_key, after, settings, case when n in (400, 500, 600) then prompt || ' walnut' end, usage, ended_at
      from runs, generate_series(1, 1100) n where root_run_id = '${root.id}' order by n, seq`);
    for (const [rootsOnly, { id }] of [
      [false, steps.only],
      [true, root],
    ])
      for (const newestFirst of [false, true]) {
        const first = await find('walnut', { rootsOnly, newestFirst, limit: 2 }, token);
        const rest = await find('walnut', { rootsOnly, newestFirst, limit: 2, cursor: first[1] }, token);
        const wanted = [400, 500, 600].map((n) => id + n);
        expect([...first, ...rest]).toEqual(newestFirst ? wanted.toReversed() : wanted);
      }
    await plane.sql(`update runs set share = '{user:jo}' where owner = 'ivy' and id <> $1`, [steps.only.id + 500]);
    const reader = await newUser('jo');
    expect(await find('walnut', { limit: 5 }, reader)).toEqual([400, 600].map((n) => steps.only.id + n));
    expect(await find('walnut', { limit: 5, rootsOnly: true }, reader)).toEqual([]);
  });
});

test('status says what has happened since the last look', async () => {
  const token = await newUser('carol');
  expect(await say(token, 'status')).toMatch(/^In the last 24h0m, nothing has happened/);
  const [ready, landed, idle, failed, held] = await Promise.all([
    plane.run(`Add a file\n${turns('spend 0.5; touch added; echo Added it.')}`, { ...FAKE, repo: 'team' }, token),
    plane.run('touch landed', { repo: 'team' }, token),
    plane.run('true', { repo: 'team' }, token),
    plane.run('echo no compiler >&2; exit 1', {}, token),
    plane.create('exit:Drop the table', { harness: 'stub', approval: true }, token),
  ]);
  await plane.call(
    'repo.landing',
    { id: (await plane.call('repo.land', { runId: landed.id, check: 'true' }, token)).id },
    token,
  );
  await plane.untilStatus(held.id, 'suspended');

  const peeked = await say(token, 'status', '--peek');
  expect(peeked).toContain('3 succeeded, 1 failed, 1 landed, 1 still at work. Cost: $0.50.');
  expect(peeked).toMatch(
    new RegExp(
      `Needs you\n +${held.id}.*approve ${held.id} --question.*Ready for review\n +${ready.id} +Add a file.*Added it.*Failed\n +${failed.id}.*no compiler`,
      's',
    ),
  );
  for (const { id } of [landed, idle]) expect(peeked).not.toContain(id);
  expect(await say(token, 'status')).toContain(ready.id);

  const again = await say(token, 'status');
  expect(again).toMatch(/: 1 still at work.*no compiler.*Also ready for review: 1 other result/s);
  expect(again).not.toContain(ready.id);
  expect(await say(token, 'status', '--since', '1h')).toContain(ready.id);
  for (const { id } of [ready, failed]) await say(token, 'dismiss', id);
  expect(await say(token, 'status', '--since', '1h')).not.toMatch(/Ready|Failed/);

  // Without words, the command would answer a question with a yes.
  const asking = await plane.create(`metaprompt call self.ask '{"question":"Which region?"}'`, {}, token);
  const agents = [{ id: 'last', prompt: 'touch more; echo All there.' }];
  await plane.wait((await plane.call('pipeline.run', { harness: 'shell', repo: 'team', agents }, token)).runId);
  await plane.untilOutput(asking.id, 'question for a person');
  expect(await say(token, 'status')).toMatch(/--question \d+\n.*--question \d+ ANSWER\n.*\n {4}last: All there\.\n/s);
  await plane.call('run.kill', { runId: asking.id }, token);
});

describe('what needs a person', () => {
  test('has a failed step and a held grandchild while their pipeline works, and counts past its limit', async () => {
    const token = await newUser('dana');
    const children = ['one', 'two'].map((id) => ({ id, approval: true, prompt: 'true' }));
    const agents = [
      { id: 'broken', prompt: 'echo no disk >&2; exit 1' },
      { id: 'parent', prompt: `${spawnLine(children)}; ${WAIT_FOR_IDS}` },
    ];
    const { runId, runIds } = await plane.call('pipeline.run', { harness: 'shell', agents }, token);
    const needs = (args) => plane.call('run.attention', args, token);
    await expect.poll(async () => (await needs({ limit: 1 })).total).toBe(3);
    for (const scope of [{}, { runId }])
      expect(await needs(scope)).toMatchObject({
        awaiting: children.map(({ id }) => ({ title: id, rootTitle: 'broken, parent' })),
        failed: [{ id: runIds.broken, reason: expect.stringContaining('no disk') }],
      });
    expect(await needs({ runId: runIds.parent })).toMatchObject({ failed: [], total: 2 });
    const [listed] = await plane.call('run.list', { ids: [runId], withSteps: true }, token);
    expect(listed.steps.awaiting).toBe(2);

    await plane.call('run.share', { runId, subjects: ['bob'] }, token);
    expect(await plane.call('run.attention', { runId }, BOB)).toMatchObject({ awaiting: [], failed: [], total: 0 });
    expect((await plane.call('run.dismiss', { runId: runIds.broken }, token)).noEffect).toBeUndefined();
    expect((await needs()).failed).toEqual([]);
    await plane.call('run.kill', { runId }, token);
  });

  test('keeps a failure that was forked, or whose follow-up was killed', async () => {
    const token = await newUser('gail');
    const { id: runId } = await plane.run('false', {}, token);
    const failed = async () => idsOf((await plane.call('run.attention', {}, token)).failed);
    await plane.wait((await plane.call('run.fork', { runId, at: 0, prompt: 'true' }, token)).id);
    expect(await failed()).toEqual([runId]);
    const { id } = await plane.call('run.followup', { runId, prompt: 'sleep 600' }, token);
    expect(await failed()).toEqual([]);
    await plane.call('run.kill', { runId: id }, token);
    await plane.wait(id);
    expect(await failed()).toEqual([runId]);
  });

  test('has a landing that failed, until it is queued again or dismissed', async () => {
    const token = await newUser('erin');
    const { id: runId } = await plane.run('touch unlucky', { repo: 'team' }, token);
    const fail = async () =>
      plane.call(
        'repo.landing',
        { id: (await plane.call('repo.land', { runId, check: 'false', repairs: 0 }, token)).id },
        token,
      );
    const listed = async (args) => (await plane.call('run.attention', args, token)).landings;
    await fail();
    const { id } = await fail();
    for (const scope of [{}, { runId }])
      expect(await listed(scope)).toMatchObject([{ id, branch: 'main', run: { id: runId } }]);
    expect(await say(token, 'status')).toContain('Did not land on main: the check failed');
    await plane.call('run.dismiss', { runId }, token);
    expect(await listed()).toEqual([]);
  });

  test('has a cron that cannot start, but not one that skips a firing, which is recorded', async () => {
    const token = await newUser('frank');
    git(bare, ['branch', 'passing', 'main']);
    const terms = { schedule: '0 0 1 1 *', harness: 'shell', prompt: 'sleep 600' };
    const stuck = await plane.call('cron.create', { name: 'stuck', ...terms, repo: 'team', ref: 'passing' }, token);
    const busy = await plane.call('cron.create', { name: 'busy', ...terms }, token);
    git(bare, ['branch', '-D', 'passing']);
    const temporal = await plane.temporal();
    const firings = async (name) => (await plane.call('cron.get', { name }, token)).recentRuns;
    // With no policy of its own, a backfill is treated as the Schedule's own ticks are.
    const tick = async ({ name, scheduleId }, year, count) => {
      const span = { start: new Date(`${year - 1}-12-31`), end: new Date(`${year}-01-02`) };
      await temporal.schedule.getHandle(scheduleId).backfill(span);
      await expect.poll(() => firings(name)).toHaveLength(count);
    };
    await Promise.all([tick(stuck, 2020, 1), tick(busy, 2020, 1)]);
    await tick(busy, 2021, 2);

    const [skipped, started] = await firings('busy');
    expect(skipped).toMatchObject({ skipped: true, reason: expect.stringContaining(started.runId) });
    expect((await plane.call('run.attention', {}, token)).crons).toEqual([
      { name: 'stuck', problem: expect.stringContaining('passing') },
    ]);
    expect(await say(token, 'cron', 'ls')).toMatch(/^stuck .* cannot start: /m);
    await plane.call('cron.enable', { name: 'stuck', enabled: false }, token);
    expect((await plane.call('run.attention', {}, token)).total).toBe(0);
    await plane.call('run.kill', { runId: started.runId }, token);
  });
});

test('parties go by their runs, the one that spoke last first', async () => {
  const token = await newUser('gina');
  const runs = [];
  for (const name of ['older', 'newer']) runs.push(await plane.run(`exit:${name}`, { harness: 'stub' }, token));
  for (const { partyId } of runs.toReversed()) await plane.call('coord.post', { partyId, body: 'hello' }, token);
  const titles = async (more, as = token) =>
    (await plane.call('party.list', { withEvents: true, ...more }, as)).map(({ title }) => title);
  expect(await titles()).toEqual(['exit:older', 'exit:newer']);
  expect(await titles({ cursor: runs[0].partyId })).toEqual(['exit:newer']);
  const guest = await newUser('hugo');
  await plane.call('party.add', { partyId: runs[0].partyId, subject: 'hugo', role: 'member' }, token);
  expect(await titles({}, guest)).toEqual([undefined]);
});

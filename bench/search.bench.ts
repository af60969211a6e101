import { expect, test } from 'vitest';
import { ADMIN, ALICE, BOB, usePlane } from '../test/support/plane';
import { inTurns, report, timed } from './report';

const CALLS = 21;
/** What the page asks for. */
const PAGE = 51;
const SIZE = Number(process.env.MP_BENCH_RUNS ?? 100_000);

const [small, large] = [usePlane(), usePlane()];

/**
 * Copies one real run. Each tenth is a root with nine steps, half are alice's, and bob has the oldest hundred.
 * A prompt has words that all share, one that each hundredth has, and 30 of a vocabulary of 50,000. What is rare
 * is only among the oldest thousand, which is the worst place for a list that starts at the newest.
 */
async function seed(plane, count) {
  const { id } = await plane.run('exit:done', { harness: 'stub', repo: 'app' });
  await plane.sql(`set session_replication_role = replica;
    insert into runs (id, owner, kind, harness, status, root_run_id, ancestors, parent_run_id, party_id, spawn_key,
      after, source, settings, prompt, summary, usage, started_at, ended_at)
    select 'run_' || left(md5(n::text), 16), case when n < 100 then 'bob' when n % 20 < 10 then 'alice' else 'user' || n / 10 % 50 end,
      case when n % 10 = 0 then 'pipeline' else 'job' end, 'stub', 'succeeded', root,
      case when n % 10 = 0 then '{}' else array[root] end, case when n % 10 > 0 then root end, party_id, 'step' || n % 10,
      after, source, settings,
      concat_ws(' ', 'Fix the flaky test in src/part' || n % 100 || '/index.ts', case when n < 1000 and n % 90 = 1 then 'marzipan' end,
        (select string_agg(left(md5(((n::bigint * 7919 + word * 104729) % 50000)::text), 7), ' ') from generate_series(1, 30) word)),
      'All tests pass.', usage, started_at, now()
    from runs, generate_series(0, ${count - 1}) n, lateral (select 'run_' || left(md5((n / 10 * 10)::text), 16) as root) facts
    where id = '${id}' order by n;
    insert into search_backlog (run_id) select id from runs order by seq`);
  const value = await timed(() => plane.call('run.list', { search: 'marzipan' }));
  report(`indexing ${count} runs, as after an upgrade`, { value, unit: 'ms' });
  await plane.sql('vacuum analyze');
}

test(`a search of ${SIZE} runs against a tenth as many`, async () => {
  await seed(small, SIZE / 10);
  await seed(large, SIZE);
  const searches = {
    'a word of every run': 'flaky',
    'a path of each hundredth': 'src/part3/index.ts',
    'a rare word': 'marzipan',
    'a common and a rare word': 'test marzi',
    'an id': 'run_c4ca4238a0b9',
    'no match': 'nowhere',
  };
  for (const [who, token] of Object.entries({ admin: ADMIN, 'owner of half': ALICE, 'owner of 100': BOB }))
    for (const [what, search] of Object.entries(searches))
      for (const rootsOnly of [false, true]) {
        const args = { search, rootsOnly, newestFirst: true, limit: PAGE };
        if (token === ADMIN) expect((await large.call('run.list', args, token)).length > 0).toBe(search !== 'nowhere');
        const [baseline, value] = await inTurns(
          CALLS,
          [small, large].map((plane) => () => timed(() => plane.call('run.list', args, token))),
        );
        report(`${what}, ${rootsOnly ? 'roots' : 'all'}, ${who}`, { value, baseline, unit: 'ms', atMost: 3 });
      }
});

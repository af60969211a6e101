import type { RunRecord } from '../../core/runs/run';
import { queryOf } from '../../core/search/words';
import type { Queryable } from '../database';
import { type Bind, bound, controlledBy, pageOf, type RunFilter, whereOf } from '../runs/lists';
import { selectRuns } from '../runs/runs';

/** How many runs are tried one by one before the index is asked, beyond twice what the page wants. */
const FIRST_TRIED = 200;
/** If a filter leaves no more runs than this, trying them all costs less than reading other people's matches. */
const FEW = 1000;

/** SQL for whether the row `found` of `run_terms` counts for a row of `runs`. A root that was shared has its own words alone. */
function countsFor({ reader }: RunFilter, bind: Bind): string {
  return reader ? `(found.seq = runs.seq or ${controlledBy(reader, bind)})` : 'true';
}

function amongFirst(count: number, filter: RunFilter, query: string, bind: Bind): string {
  const order = `order by seq ${filter.newestFirst ? 'desc' : ''}`;
  const first = pageOf({ ...filter, limit: count }, bind);
  return `select seq from (select seq, id, owner, root_run_id, ancestors from runs ${first}) runs where exists (
    select from (select seq, terms from run_terms where ${filter.rootsOnly ? 'root_seq' : 'seq'} = runs.seq offset 0) found
    where terms @@ ${bind(query)}::tsquery and ${countsFor(filter, bind)}) ${order} limit ${bind(filter.limit)}`;
}

function fromIndex(filter: RunFilter, query: string, bind: Bind): string {
  const { reader, rootsOnly, newestFirst } = filter;
  const key = rootsOnly ? 'root_seq' : 'seq';
  const order = `order by listed ${newestFirst ? 'desc' : ''}`;
  const isShared =
    reader && `has_own_words and (share && ${bind(reader.subjects)} or id = any(${bind(reader.alsoIds)}))`;
  return `select listed from (
      select ${key} as listed, bool_or(seq = ${key}) as has_own_words
      from (select seq, root_seq from run_terms where terms @@ ${bind(query)}::tsquery offset 0) found group by 1 ${order}) found
    where exists (select from (select * from runs where seq = listed offset 0) runs ${whereOf(filter, bind)}
      ${reader ? `and (${controlledBy(reader, bind)} or ${isShared})` : ''} offset 0)
    ${order} limit ${bind(filter.limit)}`;
}

/**
 * The runs that pass a filter and have every word of `search`. With `rootsOnly`, a root also stands for the runs
 * below it. The index would list every run for a common word, and such a word fills a page from the first few.
 */
export async function searchRuns(db: Queryable, filter: RunFilter, search: string): Promise<RunRecord[]> {
  const query = queryOf(search);
  if (!query) return [];
  const read = (seqs: (bind: Bind) => string): Promise<RunRecord[]> =>
    selectRuns(
      db,
      ...bound((bind) => `where seq = any(array(${seqs(bind)})) order by seq ${filter.newestFirst ? 'desc' : ''}`),
    );
  const near = await read((bind) => amongFirst(2 * filter.limit + FIRST_TRIED, filter, query, bind));
  if (near.length === filter.limit) return near;
  const hasMany = await db.exists(
    ...bound(
      (bind) => `select from (select from runs ${pageOf({ ...filter, limit: FEW + 1 }, bind)}) first offset ${FEW}`,
    ),
  );
  return read((bind) => (hasMany ? fromIndex(filter, query, bind) : amongFirst(FEW, filter, query, bind)));
}

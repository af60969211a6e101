import type { RunRecord } from '../../core/runs/run';
import { queryOf } from '../../core/search/words';
import type { Queryable } from '../database';
import { type Bind, controlledBy, pageOf, type RunFilter, selectBound, whereOf } from '../runs/lists';

/** How many runs are tried one by one, for each that a page wants, before the index is asked. */
const TRIED_FOR_EACH = 10;

/** SQL for whether the row `found` of `run_terms` counts for a row of `runs`. A root that was shared has its own words alone. */
function countsFor({ reader }: RunFilter, bind: Bind): string {
  return reader ? `(found.seq = runs.seq or ${controlledBy(reader, bind)})` : 'true';
}

function amongFirst(filter: RunFilter, query: string, bind: Bind): string {
  const order = `order by seq ${filter.newestFirst ? 'desc' : ''}`;
  const first = pageOf({ ...filter, limit: filter.limit * TRIED_FOR_EACH }, bind);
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
  const read = (seqs: typeof fromIndex): Promise<RunRecord[]> =>
    selectBound(
      db,
      (bind) => `where seq = any(array(${seqs(filter, query, bind)})) order by seq ${filter.newestFirst ? 'desc' : ''}`,
    );
  const near = await read(amongFirst);
  return near.length === filter.limit ? near : read(fromIndex);
}

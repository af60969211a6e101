// What a client sees of a run beyond its record.
import DataLoader from 'dataloader';
import type { DrawnBudget } from '../../core/budgets/shared-budget';
import { getOrAdd } from '../../core/collections';
import { MAX } from '../../core/limits';
import type { Awaiting } from '../../core/runs/awaiting';
import type { Pause } from '../../core/runs/holds';
import type { RunRecord, Usage } from '../../core/runs/run';
import { DRAWN_BUDGETS } from '../budgets/shared-budgets';
import { USED_MODELS } from '../budgets/spend';
import type { Database, Queryable } from '../database';
import { SIDE_BRANCHES } from '../repos/side-work';
import { PAUSES } from './pauses';
import { AWAITING } from './questions';
import { queryRuns, RUN_COLUMNS } from './runs';

export interface RunExtras {
  id: string;
  prompt?: string;
  children: string[];
  /** The names of the steps that it comes after. */
  afterKeys: string[];
  ownUsage?: Usage;
  drawnBudgets?: DrawnBudget[];
  instruction?: string;
  resumeSuffix?: string;
  waitFor?: string[];
  sideBranches: string[];
  pauses?: Pause[];
  usedModels?: string[];
  /** Its parent, if that is a pipeline. */
  pipelineRunId?: string;
  awaiting?: Awaiting;
  continuedBy?: string[];
}

const EXTRA_COLUMNS = `substr(prompt, 1, $2) as prompt,
  array(select child.id from runs child where child.parent_run_id = runs.id order by child.seq) as children,
  array(select step.spawn_key from runs step where step.id = any(runs.after) order by array_position(runs.after, step.id)) as after_keys,
  own_usage,
  case when ended_at is not null then nullif(array(select later.id from runs later where later.origin_run_id = runs.id
    and not later.settings ?| '{final,queue}' order by later.seq desc limit 10), '{}') end as continued_by,
  case when origin_run_id is not null then ${DRAWN_BUDGETS} end as drawn_budgets,
  (select parent.id from runs parent where parent.id = runs.parent_run_id and parent.kind = 'pipeline') as pipeline_run_id,
  ${SIDE_BRANCHES} as side_branches,
  case when started_at is not null then ${PAUSES} end as pauses,
  case when own_usage is not null then ${USED_MODELS} end as used_models,
  (select substr(text, 1, $2) from messages where run_id = runs.id and kind = 'instruction' order by seq desc limit 1) as instruction,
  (select text from messages where run_id = runs.id and kind = 'resume' order by seq desc limit 1) as resume_suffix,
  (select outcome->'waitFor' from attempts where run_id = runs.id and attempt = runs.attempt and runs.status = 'suspended') as wait_for,
  ${AWAITING} as awaiting`;

/** If Postgres could see how many ids there are, it would plan these long statements anew for each call. */
const OF_IDS = 'from runs where id = any((select $1::text[])::text[])';
const MOST_RUNS_A_READ = 32;

/** Prompts are cut to `promptLength` characters. */
export function findExtras(db: Queryable, ids: readonly string[], promptLength: number): Promise<RunExtras[]> {
  return db.query(`select id, ${EXTRA_COLUMNS} ${OF_IDS}`, [ids, promptLength]);
}

type WholeRun = RunRecord & RunExtras;

const readers = new WeakMap<Database, DataLoader<string, WholeRun | undefined>>();

/** A run with its extras and its whole prompt. Clients ask for this most, so calls that arrive together share a query. */
export function findRunWithExtras(database: Database, id: string): Promise<WholeRun | undefined> {
  const options = { cache: false, maxBatchSize: MOST_RUNS_A_READ, batchScheduleFn: setImmediate };
  const reader = getOrAdd(readers, database, () => new DataLoader((ids) => readWhole(database, ids), options));
  return reader.load(id);
}

async function readWhole(db: Queryable, ids: readonly string[]): Promise<(WholeRun | undefined)[]> {
  const sql = `select ${RUN_COLUMNS}, ${EXTRA_COLUMNS} ${OF_IDS}`;
  const runs = await queryRuns<WholeRun>(db, sql, [ids, MAX.promptBytes + 1]);
  return ids.map((id) => runs.find((run) => run.id === id));
}

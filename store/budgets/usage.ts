import { type Cap, chargeOf, isReached } from '../../core/budgets/budget';
import type { ModelUsage } from '../../core/budgets/by-model';
import { costInWords } from '../../core/budgets/cost';
import { budgetedUsage } from '../../core/budgets/shared-budget';
import type { Limits } from '../../core/config/limits';
import { addUsage, NO_USAGE, type RunRecord, type Usage } from '../../core/runs/run';
import type { Queryable, Transaction } from '../database';
import { markAttended } from '../runs/questions';
import { chargeSwarm } from '../swarms/swarms';
import { topics } from '../wakeups';
import { chargeDrawnBudgets, DRAWING_ON, wakeDrawingRuns } from './shared-budgets';
import { ADD_SPEND, spendOf } from './spend';

const TODAY = `(now() at time zone 'utc')::date`;

/** A workflow hears of its cost only when this rises, by a quarter each time, so that its history stays short. */
function costLevel(usage: Usage, limits: Limits): number {
  return Math.floor(Math.log(Math.max(0.01, chargeOf(usage, limits))) / Math.log(1.25));
}

/** Adds to a run, its ancestors, the budgets that it draws on and its owner's day, and stops all that is under a cap which this reaches. The tree must be locked. */
export async function recordUsage(
  transaction: Transaction,
  run: RunRecord,
  spent: Usage,
  limits: Limits,
  models: readonly ModelUsage[] = [],
): Promise<void> {
  const line = await transaction.query<{ id: string; usage: Usage; ownUsage?: Usage }>(
    'select id, usage, own_usage from runs where id = any($1)',
    [[run.id, ...run.ancestors]],
  );
  for (const { id, usage, ownUsage } of line) {
    const own = id === run.id ? addUsage(ownUsage ?? NO_USAGE, spent) : ownUsage;
    const total = addUsage(usage, spent);
    await transaction.query('update runs set usage = $2, own_usage = $3 where id = $1', [id, total, own]);
    if (costLevel(total, limits) > costLevel(usage, limits))
      transaction.send({ workflowId: id, signal: 'costChanged', argument: costInWords(total) });
  }
  const drawnOn = await chargeDrawnBudgets(transaction, run, spent);
  await transaction.query(
    `with reported as (${ADD_SPEND})
     insert into daily_spend values ($1, ${TODAY}, $4) on conflict (owner, day) do update set usd = daily_spend.usd + $4`,
    [run.owner, run.source?.name ?? '', JSON.stringify(spendOf(run, spent, models)), chargeOf(spent, limits)],
  );
  transaction.emit('spent', { run, usage: spent });
  for (const id of [run.rootRunId, ...drawnOn]) await chargeSwarm(transaction, id, spent, limits);
  await enforceCaps(transaction, run, limits);
}

/** The budgets that a run draws on, then its ancestors' and its own from the root down, then swarms', then its owner's daily cap. */
export async function findCaps(db: Queryable, run: RunRecord, limits: Limits): Promise<Cap[]> {
  // A check run spends nothing, so no cap holds it up.
  if (run.definition.gates) return [];
  const rows = await db.query<
    Pick<RunRecord, 'id' | 'usage' | 'continuedUsage' | 'budgetUsd'> & {
      drawnBy?: string;
      uncapped?: boolean;
      today?: number;
      swarm?: Cap;
    }
  >(
    `select id, usage, continued_usage, budget_usd, drawn_by, uncapped_on = ${TODAY} and drawn_by is null as uncapped,
       (select usd from daily_spend where owner = $2 and day = ${TODAY}) as today,
       (select jsonb_build_object('swarmId', swarm_id, 'limitUsd', swarms.budget_usd, 'spentUsd', spent_usd)
        from swarm_turns join swarms on swarms.id = swarm_id where run_id = runs.id and swarms.budget_usd is not null) as swarm
     from (select unnest($1::text[]), null union all select budget_run_id, run_id from budget_draws where run_id = any($1))
       above (id, drawn_by) join runs using (id)
     order by drawn_by is null, seq`,
    [[run.id, ...run.ancestors], run.owner],
  );
  const budgets: Cap[] = rows.flatMap((row) => {
    const { id, budgetUsd, continuedUsage, drawnBy } = row;
    const spentUsd = chargeOf(budgetedUsage(row), limits);
    return budgetUsd === undefined
      ? []
      : { runId: id, limitUsd: budgetUsd, spentUsd, isShared: !!continuedUsage, drawnBy };
  });
  budgets.push(...rows.flatMap(({ swarm, drawnBy }) => (swarm ? { ...swarm, drawnBy } : [])));
  return rows.some(({ uncapped }) => uncapped)
    ? budgets
    : [...budgets, { limitUsd: limits.dailyBudgetUsd, spentUsd: rows[0]?.today ?? 0 }];
}

export async function findDailyCap(db: Queryable, owner: string, limits: Limits): Promise<Cap> {
  const sql = `select usd from daily_spend where owner = $1 and day = ${TODAY}`;
  return { limitUsd: limits.dailyBudgetUsd, spentUsd: await db.number(sql, [owner]) };
}

/** Names a cap for `UNDER_CAP`. */
export function keyOf({ runId, swarmId }: Cap): string | undefined {
  return runId ?? swarmId;
}

/** Whether a row of `runs` is under the cap of run or swarm $1 or, where that is null, under the daily cap of owner $2. */
export const UNDER_CAP = `case when $1::text is not null then $1 = any(runs.ancestors || runs.id)
    or exists (select from swarm_turns where swarm_id = $1 and swarm_turns.run_id = runs.root_run_id)
    or (runs.ancestors || runs.id) && array(${DRAWING_ON})
  else runs.owner = $2 and not exists (
    select from runs above where above.id = any(runs.ancestors || runs.id) and above.uncapped_on = ${TODAY}) end`;

/** Orders every runner under a cap that has been reached to stop. Their workflows then find the cap, and suspend. */
export async function enforceCaps(transaction: Transaction, run: RunRecord, limits: Limits): Promise<void> {
  for (const cap of (await findCaps(transaction, run, limits)).filter(isReached)) {
    const stopped = await transaction.query<{ runId: string }>(
      `update attempts set stopping = true, harness_hash = null from runs
       where attempts.ended_at is null and not salvage and not stopping and runs.id = run_id and ${UNDER_CAP} returning run_id`,
      [keyOf(cap), run.owner],
    );
    for (const { runId } of stopped) transaction.notify(topics.orders(runId));
  }
}

/** Sets a budget. `wake` has the runs under it look again, and `uncap` lifts the daily cap from them for today. */
export async function setBudget(
  transaction: Transaction,
  run: RunRecord,
  budgetUsd: number,
  { uncap, wake }: { uncap: boolean; wake: boolean },
): Promise<void> {
  await transaction.query(
    `update runs set budget_usd = $2, uncapped_on = case when $3 then ${TODAY} else uncapped_on end where id = $1`,
    [run.id, budgetUsd, uncap],
  );
  await markAttended(transaction, run.id);
  // A lower budget must shrink what is reserved under it.
  const holders = await transaction.query<{ runId: string }>(
    `select run_id from ledgers join runs on runs.id = run_id where not closed and ${UNDER_CAP}`,
    [run.id, run.owner],
  );
  for (const { runId } of holders) transaction.notify(topics.reservation(runId));
  if (!wake) return;
  await wakeDrawingRuns(transaction, run.id);
  const suspended = await transaction.query<{ id: string }>(
    `select id from runs where root_run_id = $1 and $2 = any(ancestors || id) and ended_at is null and status <> 'blocked' and kind <> 'pipeline'`,
    [run.rootRunId, run.id],
  );
  for (const { id } of suspended) transaction.send({ workflowId: id, signal: 'wake', argument: null });
}

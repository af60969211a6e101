import { type ModelUsage, splitByModel } from '../../core/budgets/by-model';
import type { RunRecord, Usage } from '../../core/runs/run';
import type { Queryable } from '../database';

export const SPEND_GROUPS = ['day', 'user', 'repo', 'model'] as const;
export type SpendGroup = (typeof SPEND_GROUPS)[number];

export interface Spent {
  group: SpendGroup;
  name: string;
  costUsd: number;
  tokens: number;
  unpricedTokens: number;
}

/** SQL that adds the JSON rows $3, from `spendOf`, to today's spending of owner $1 on repo $2. */
export const ADD_SPEND = `insert into spend
  select (now() at time zone 'utc')::date, $1, $2, name, "costUsd", tokens, "unpricedTokens"
  from jsonb_to_recordset($3) as given (name text, "costUsd" double precision, tokens double precision, "unpricedTokens" double precision)
  on conflict (owner, day, repo, model) do update set cost_usd = spend.cost_usd + excluded.cost_usd,
    tokens = spend.tokens + excluded.tokens, unpriced_tokens = spend.unpriced_tokens + excluded.unpriced_tokens`;

/** A row for each model. The one that the launch chose goes by that name, and also has what names no model. */
export function spendOf(run: RunRecord, spent: Usage, models: readonly ModelUsage[]): Omit<Spent, 'group'>[] {
  const { id = 'default', vendorId } = run.definition.model ?? {};
  const chosen = id === 'default' ? `${run.harness} default` : id;
  const others = models.filter(({ model }) => id === 'default' || model !== vendorId);
  return splitByModel(spent, others, chosen).map(({ model, usage }) => ({
    name: model,
    costUsd: usage.costUsd,
    tokens: usage.inputTokens + usage.outputTokens + usage.cacheReadTokens + usage.cacheWriteTokens,
    unpricedTokens: usage.unpricedTokens,
  }));
}

/** SQL for the names of the models that a row of `runs` is known to have used. */
export const USED_MODELS = `(select array_agg(distinct part->>'model')
  from ledgers, jsonb_array_elements(models) part where run_id = runs.id)`;

/** The last `days` UTC days, summed in each of the four ways, dearest first. Without `owner`, everyone's. */
export function sumSpend(db: Queryable, days: number, owner: string | undefined): Promise<Spent[]> {
  return db.query(
    `select way as "group", name, sum(cost_usd) as cost_usd, sum(tokens) as tokens,
       sum(unpriced_tokens) as unpriced_tokens
     from spend, lateral (values ('day', to_char(day, 'YYYY-MM-DD')), ('user', owner), ('repo', repo), ('model', model)) ways (way, name)
     where day > (now() at time zone 'utc')::date - $1::int and ${owner ? 'owner = $2' : '$2::text is null'}
     group by 1, 2 having sum(cost_usd) > 1e-9 or sum(tokens) > 0 or sum(unpriced_tokens) > 0 order by 3 desc, 4 desc, 2`,
    [days, owner],
  );
}

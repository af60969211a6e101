import { purposeOf } from '../../core/runs/origin';
import type { RunRecord } from '../../core/runs/run';
import { type TitleFacts, titleOf } from '../../core/runs/title';
import { secretKindIn } from '../../core/secrets/secret-like';
import type { Queryable } from '../database';
import { queryRuns, RUN_COLUMNS } from './runs';

type Prompted = RunRecord & { prompt?: string };
type Stored = Pick<TitleFacts, 'name' | 'with' | 'turn' | 'steps'> & { stepPrompt?: string };

const IS_UNNAMED = `kind = 'pipeline' and not settings ? 'name'`;
const STEPS = 'from runs step where step.parent_run_id = runs.id and step.spawn_group_id is not null';

/**
 * The launch has the inputs that were given, without the defaults. A script's first line says less than its
 * step's name, so only an agent's prompt names a pipeline.
 */
const STORED = `left(prompt, 1000) as prompt,
  case when kind = 'pipeline' then settings->>'name' end as name,
  case when kind = 'pipeline' then coalesce(settings->'launch', settings)->'with' end as "with",
  case when settings->'swarm' ? 'agent' then (
    select json_build_object('swarm', name, 'agent', settings->'swarm'->'agent',
      'number', (select number from swarm_turns where run_id = runs.id))
    from swarms where swarms.id = settings->'swarm'->>'id') end as turn,
  case when ${IS_UNNAMED} then json_build_object(
    'names', array(select step.spawn_key ${STEPS} order by step.seq limit 6), 'count', (select count(*) ${STEPS})) end as steps,
  case when ${IS_UNNAMED} then (
    select left(step.prompt, 1000) ${STEPS} and step.harness not in ('shell', 'stub', 'pipeline') order by step.seq limit 1)
  end as step_prompt`;

function titleFrom(run: Prompted & Stored, maySeeSteps = true): string {
  const { origin, delivery, prompt, steps, stepPrompt } = run;
  return titleOf({
    ...run,
    cron: origin.kind === 'cron' ? origin.name : undefined,
    label: delivery.subagent?.label,
    purpose: origin.kind === 'fork' || origin.kind === 'takeover' ? undefined : purposeOf(origin),
    prompt: prompt ?? (maySeeSteps ? stepPrompt : undefined),
    steps: maySeeSteps ? steps : undefined,
  });
}

/** The title of a run whose own record and prompt are enough for one, which spares a query. */
export function plainTitleOf(run: Prompted): string | undefined {
  return run.spawnKey || (run.kind !== 'pipeline' && run.origin.kind !== 'swarm-turn') ? titleFrom(run) : undefined;
}

export interface Titled {
  run: RunRecord;
  title: string;
  /** It is a pipeline with a name of its own. */
  isNamed: boolean;
}

/** By id. `maySeeSteps` says whether a pipeline may be named after its steps, which are not shared with it. */
export async function findTitles(
  db: Queryable,
  ids: readonly string[],
  maySeeSteps: (run: RunRecord) => boolean = () => true,
): Promise<Map<string, Titled>> {
  const sql = `select ${RUN_COLUMNS}, ${STORED} from runs where id = any($1)`;
  const runs = ids.length ? await queryRuns<Prompted & Stored>(db, sql, [[...new Set(ids)]]) : [];
  return new Map(runs.map((run) => [run.id, { run, title: titleFrom(run, maySeeSteps(run)), isNamed: !!run.name }]));
}

/**
 * For a webhook or a pull request: a pipeline's name and inputs. Any other title is cut from a prompt, which
 * stays on the plane, and so does one that seems to hold a secret.
 */
export async function findPublicTitle(db: Queryable, runId: string): Promise<string | undefined> {
  const { title, isNamed } = (await findTitles(db, [runId])).get(runId) ?? {};
  return title && isNamed && !secretKindIn(title) ? title : undefined;
}

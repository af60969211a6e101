import type { StepValue } from '../../core/pipelines/expand';
import type { StepProgram } from '../../core/pipelines/template';
import type { RunRecord } from '../../core/runs/run';
import type { Queryable, Transaction } from '../database';
import { findOutputs, findRuns, selectRuns } from '../runs/runs';
import { toRow } from '../runs/settings';

export async function findProgram(db: Queryable, runId: string): Promise<StepProgram | undefined> {
  const json = await db.value<string>('select program from runs where id = $1', [runId]);
  return json ? JSON.parse(json) : undefined;
}

export async function findStepValues(db: Queryable, runIds: readonly string[]): Promise<Map<string, StepValue>> {
  const sql = `select id, status, coalesce(summary, '') as summary, output, skipped from runs where id = any($1)`;
  const rows = runIds.length ? await db.query<StepValue & { id: string; output?: string }>(sql, [runIds]) : [];
  return new Map(rows.map(({ id, output, ...rest }) => [id, { ...rest, output: JSON.parse(output ?? 'null') }]));
}

export function outputBytesOf(db: Queryable, runIds: readonly string[]): Promise<number> {
  return db.number('select coalesce(sum(octet_length(output)), 0) from runs where id = any($1)', [runIds]);
}

/** Stores what has changed of a run's definition, facts, origin and prompt. The run must be locked. */
export async function saveStep(transaction: Transaction, run: RunRecord, prompt?: string): Promise<void> {
  await transaction.query(
    'update runs set settings = $2, origin_run_id = $3, prompt = coalesce($4, prompt) where id = $1',
    [run.id, JSON.stringify(toRow(run).settings), run.originRunId, prompt],
  );
}

/** The steps that a run is told of. One that was skipped, or only awaited a person, brings those before it along. */
export async function findToldOf(
  db: Queryable,
  run: RunRecord,
): Promise<{ before: RunRecord[]; outputs: Map<string, unknown> }> {
  const idsOf = ({ step, after }: RunRecord): string[] => [...(step?.toldOf ?? []), ...after];
  const isEmpty = ({ skipped, status, step }: RunRecord): boolean =>
    status === 'succeeded' && (skipped || step?.construct === 'approval');
  const ids = new Set(idsOf(run));
  for (;;) {
    const [before, outputs] = await Promise.all([findRuns(db, [...ids]), findOutputs(db, [...ids])]);
    const more = before
      .filter(isEmpty)
      .flatMap(idsOf)
      .filter((id) => !ids.has(id));
    if (more.length === 0) return { before, outputs };
    for (const id of more) ids.add(id);
  }
}

/** A loop's newest round. */
export async function findLastChild(db: Queryable, parentRunId: string): Promise<RunRecord | undefined> {
  const clause = 'where parent_run_id = $1 and spawn_group_id is not null order by seq desc limit 1';
  return (await selectRuns(db, clause, [parentRunId]))[0];
}

/** The child of this name. */
export async function findChildNamed(db: Queryable, parentRunId: string, name: string): Promise<RunRecord[]> {
  return selectRuns(db, 'where parent_run_id = $1 and spawn_key = $2', [parentRunId, name]);
}

/** A pipeline's steps, and those inside its constructs, each after its parent. Children that agents spawned are left out. */
export function findStepsWithin(db: Queryable, pipelineId: string): Promise<RunRecord[]> {
  return selectRuns(
    db,
    `where id in (with recursive within (id, opens) as (
       select $1::text, true
       union all select runs.id, settings->'step' ? 'construct' from within join runs on parent_run_id = within.id
         where opens and spawn_group_id is not null)
     select id from within where id <> $1) order by seq`,
    [pipelineId],
  );
}

/** The prompt and the program of each of a pipeline's own steps. */
export async function findTexts(
  db: Queryable,
  pipelineId: string,
): Promise<Map<string, { prompt?: string; program?: StepProgram }>> {
  const sql = 'select id, prompt, program from runs where parent_run_id = $1';
  const rows = await db.query<{ id: string; prompt?: string; program?: string }>(sql, [pipelineId]);
  return new Map(
    rows.map(({ id, prompt, program }) => [id, { prompt, program: program ? JSON.parse(program) : undefined }]),
  );
}

/** For each of these steps, the newest follow-up that succeeded, at whatever remove. A fork is only one more try. */
export async function findMends(db: Queryable, runIds: readonly string[]): Promise<Map<string, string>> {
  const rows = await db.query<{ step: string; id: string }>(
    `with recursive line (step, id) as (
       select id, id from runs where id = any($1)
       union all select step, runs.id from line join runs on origin_run_id = line.id
         where spawn_key is null and kind = 'job' and not settings ?| '{queue,final,forkedAt}')
     select distinct on (step) step, id from line join runs using (id)
     where id <> step and status = 'succeeded' order by step, seq desc`,
    [runIds],
  );
  return new Map(rows.map(({ step, id }) => [step, id]));
}

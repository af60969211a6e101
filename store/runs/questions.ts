import type { Awaiting } from '../../core/runs/awaiting';
import type { Queryable, Transaction } from '../database';
import { topics } from '../wakeups';

export interface Question {
  id: number;
  /** Absent for the approval that a step needs before it starts. */
  text?: string;
  expiresAt?: number;
  expired: boolean;
  /** Absent until a person has answered. */
  approved?: boolean;
  answer?: string;
  answeredBy?: string;
  toldAttempt?: number;
  toldKey?: string;
}

const COLUMNS = `id, text, expires_at, approved is null and coalesce(expires_at <= now(), false) as expired,
  approved, answer, answered_by, told_attempt, told_key`;

const IS_OPEN = `(runs.ended_at is null or landing_id is not null) and approved is null and coalesce(expires_at > now(), true)`;

/** SQL for the open question of `runs`. A run that is held for several branches shows the newest first. */
export const OPEN_QUESTIONS = `from questions where questions.run_id = runs.id and ${IS_OPEN}
  order by questions.id desc limit 1`;

/** SQL for whether a row of `runs` awaits a person. It starts from the few unanswered questions, not from all runs. */
export const IS_AWAITING = `runs.id = any(array(
  select run_id from questions join runs on runs.id = run_id where ${IS_OPEN}))`;

/** SQL for the `Awaiting` of a row of `runs`. */
export const AWAITING = `(select jsonb_strip_nulls(jsonb_build_object(
    'questionId', questions.id,
    'kind', case when text is null or landing_id is not null then 'approval' else 'answer' end,
    'question', text, 'landingId', landing_id,
    'expiresAt', round(extract(epoch from expires_at) * 1000),
    'previous', (select case when earlier.approved is null then 'unanswered' else 'answered' end from questions earlier
      where earlier.run_id = runs.id and earlier.id < questions.id order by earlier.id desc limit 1)))
  ${OPEN_QUESTIONS})`;

export function isOpen(question: Question): boolean {
  return question.approved === undefined && !question.expired;
}

/** The newest of a run's questions with this text. */
export function findQuestion(db: Queryable, runId: string, text: string | undefined): Promise<Question | undefined> {
  return db.first(
    `select ${COLUMNS} from questions where run_id = $1 and text is not distinct from $2 order by id desc limit 1`,
    [runId, text],
  );
}

/** What each of these runs awaits, by run. */
export async function findOpenQuestions(db: Queryable, runIds: readonly string[]): Promise<Map<string, Awaiting>> {
  const rows = await db.query<{ id: string; awaiting?: Awaiting }>(
    `select id, ${AWAITING} as awaiting from runs where id = any($1)`,
    [runIds],
  );
  return new Map(rows.flatMap(({ id, awaiting }) => (awaiting ? [[id, awaiting]] : [])));
}

export async function findOpenQuestion(db: Queryable, runId: string): Promise<Awaiting | undefined> {
  return (await findOpenQuestions(db, [runId])).get(runId);
}

export function getQuestion(db: Queryable, id: number): Promise<Question> {
  return db.one(`select ${COLUMNS} from questions where id = $1`, [id]);
}

/** A run has one open question: a new one withdraws the last, so that an answer cannot go to the wrong one. The run must be locked. */
export async function ask(
  transaction: Transaction,
  runId: string,
  text: string | undefined,
  timeoutSeconds: number | undefined,
): Promise<Question> {
  await transaction.query(
    'update questions set expires_at = least(expires_at, now()) where run_id = $1 and approved is null',
    [runId],
  );
  const [question] = await transaction.query<Question>(
    `insert into questions (run_id, text, expires_at) values ($1, $2, now() + make_interval(secs => $3)) returning ${COLUMNS}`,
    [runId, text, timeoutSeconds],
  );
  transaction.notify(topics.run(runId));
  return question as Question;
}

/** Answers a run's open question, and returns it. The run must be locked. */
export async function answer(
  transaction: Transaction,
  runId: string,
  approved: boolean,
  text: string | undefined,
  by: string,
): Promise<Question | undefined> {
  const [question] = await transaction.query<Question>(
    `update questions set approved = $2, answer = $3, answered_by = $4, answered_at = now()
     where id = (select (select id ${OPEN_QUESTIONS}) from runs where id = $1) returning ${COLUMNS}`,
    [runId, approved, text, by],
  );
  if (!question) return undefined;
  await markAttended(transaction, runId);
  transaction.notify(topics.run(runId));
  transaction.send({ workflowId: runId, signal: 'wake', argument: null });
  return question;
}

/** Gives a run a question that has had its answer already. */
export async function copyQuestion(db: Queryable, id: number, runId: string): Promise<void> {
  await db.query(
    `insert into questions (run_id, text, approved, answer, answered_by, answered_at)
     select $2, text, approved, answer, answered_by, answered_at from questions where id = $1`,
    [id, runId],
  );
}

export async function markTold(db: Queryable, id: number, attempt: number, key: string | undefined): Promise<void> {
  await db.query('update questions set told_attempt = $2, told_key = $3 where id = $1', [id, attempt, key]);
}

/** Notes on a run's root that a wait for a person has just ended. In a transaction, the tree must be locked. */
export async function markAttended(db: Queryable, runId: string): Promise<void> {
  const sql = 'update runs set attended_at = now() where id = (select root_run_id from runs where id = $1)';
  await db.query(sql, [runId]);
}

/** When anything in a tree last waited for a person, who may take longer than any time-out. */
export function lastAwaitedPerson(db: Queryable, rootRunId: string): Promise<number> {
  return db.number(
    `select case when exists (
       select from runs where root_run_id = $1 and ended_at is null
         and (status = 'suspended' and reason like '%budget reached%' or exists (select ${OPEN_QUESTIONS})))
     then now() else attended_at end as at from runs where id = $1`,
    [rootRunId],
  );
}

export function describeAnswer({ text, approved, answer, answeredBy }: Question): string {
  if (approved === undefined)
    return `Nobody answered your question in time ("${text}"). Decide for yourself, or end as failed.`;
  return `${answeredBy} ${approved ? 'answered' : 'said no to'} your question ("${text}")${answer ? `: ${answer}` : approved ? ': yes' : ''}`;
}

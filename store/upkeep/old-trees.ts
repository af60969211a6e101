import type { Need } from '../../core/runs/tree-needs';
import type { Queryable, Transaction } from '../database';

export interface OldTree {
  id: string;
  runs: number;
  ageSeconds: number;
  /** Some of its work is nowhere but here. */
  unlanded: boolean;
  /** A landing, a pull request, a swarm, a graph or a message is still under way for it. */
  busy: boolean;
}

/** The trees whose every run ended at least this long ago. */
export function findOldTrees(db: Queryable, seconds: number): Promise<OldTree[]> {
  return db.query<OldTree>(
    `with recursive landed (id) as (
       select snapshots.id from landings join runs on runs.id = work_run_id
         join snapshots on snapshots.root_run_id = runs.root_run_id and snapshots.head = work_sha where state = 'landed'
       -- What a repair has landed stands for the work that it repaired.
       union select snapshot_id from landings join runs on runs.id = run_id where state = 'landed' and work_run_id <> run_id
       union select unnest(parents) from snapshots join landed using (id)),
     busy (id) as (
       select unnest(array[run_id, work_run_id, check_run_id]) from landings where ended_at is null
       union select unnest(array[run_id, check_run_id]) from publications where state = 'queued'
       union select publications.run_id from trigger_events join publications on publications.id = publication_id
         where event is not null
       union select parent_run_id from spawn_groups where not ended
       -- A swarm deletes its own turns while it lasts, but for those whose work it has left behind.
       union select unnest(checks || run_id) from swarm_turns join swarms on swarms.id = swarm_id
         where ended_at is null and not trimmed
       union select done_run_id from swarms where ended_at is null
       union select coalesce(parent_run_id, message->>'workflowId')
         from outbox left join spawn_groups on spawn_groups.id = message->>'workflowId')
     select root_run_id as id, count(*) as runs, extract(epoch from now() - max(ended_at))::float8 as age_seconds,
       bool_or(busy.id is not null) as busy,
       bool_or(not workspace_deleted or side.run_id is not null
         -- A queue's or a pull request's check only holds a copy of the work that it tested.
         or snapshot_id is not null and landed.id is null and not (settings ?| '{queue,publicationId}' and origin_run_id is null)) as unlanded
     from runs left join landed on landed.id = snapshot_id left join busy on busy.id = runs.id
       left join (select distinct run_id from side_work) side on side.run_id = runs.id
     group by root_run_id having bool_and(ended_at is not null) and max(ended_at) <= now() - make_interval(secs => $1)
     order by min(seq)`,
    [seconds],
  );
}

/** Follow-ups and retries need what they came from, and a landing needs its repairs and its check. */
export async function findNeeds(db: Queryable): Promise<Need[]> {
  const rows = await db.query<{ needer: string; needed: string }>(
    `select * from (
       select runs.root_run_id as needer, origin.root_run_id as needed from runs join runs origin on origin.id = runs.origin_run_id
       union select copy.root_run_id, original.root_run_id from snapshots copy join snapshots original on original.id = copy.copy_of
       union select runs.root_run_id, other.root_run_id from landings join runs on runs.id = run_id
         join runs other on other.id in (work_run_id, check_run_id)) needs
     where needer <> needed`,
  );
  return rows.map(({ needer, needed }) => [needer, needed]);
}

/** Tables whose rows go with the run of their `run_id`, each before those that it refers to. */
const OF_A_RUN = [
  'logs',
  'messages',
  'questions',
  'sleepers',
  'step_watchers',
  'runner_requests',
  'attempts',
  'side_work',
  'own_pushes',
  'budget_draws',
  'search_backlog',
];

/**
 * Deletes whole trees. A foreign key stops it if anything else has come to build on one. The locks keep
 * a landing or a pull request from being asked for meanwhile.
 */
export async function deleteTrees(transaction: Transaction, rootRunIds: readonly string[]): Promise<void> {
  const runs = await transaction.query<{ id: string; endedAt?: number }>(
    'select id, ended_at from runs where root_run_id = any($1) for update',
    [rootRunIds],
  );
  const ids = runs.map(({ id }) => id);
  const ofRuns = (sql: string): Promise<unknown[]> => transaction.query(sql, [ids]);
  const underWay = await ofRuns(`select from publications where run_id = any($1) and state = 'queued'
    union all select from spawn_groups where parent_run_id = any($1) and not ended`);
  if (underWay.length || runs.some(({ endedAt }) => !endedAt)) throw new StillNeeded('the tree is still in use');

  await ofRuns('delete from landings where run_id = any($1) and ended_at is not null');
  for (const table of OF_A_RUN) await ofRuns(`delete from ${table} where run_id = any($1)`);
  await ofRuns(`with gone as (delete from snapshots where root_run_id = any($1) returning id)
    delete from blob_chunks where blob_id = any(array(select id from gone))`);
  await deleteConversations(transaction, ids);
  await ofRuns(`with gone as (
      delete from party_members where subject = any(array(select 'run:' || unnest($1::text[]))) returning party_id, subject, role)
    update parties set disposable = true from gone join runs on runs.id = substr(subject, 5) and runs.party_id = gone.party_id
    where parties.id = gone.party_id and role = 'coordinator'`);
  await ofRuns(`insert into abandoned_workspaces
    select id, host from runs where id = any($1) and host is not null and not workspace_deleted on conflict do nothing`);
  await ofRuns('delete from runs where id = any($1)');
  await ofRuns('delete from spawn_groups where parent_run_id = any($1)');
}

export async function deleteConversations(db: Queryable, runIds: readonly string[]): Promise<void> {
  await db.query(
    `with gone as (delete from turns where run_id = any($1) returning conversation)
     delete from blob_chunks where blob_id = any(array(
       select conversation->>'blobId' from runs where id = any($1) union select conversation->>'blobId' from gone))`,
    [runIds],
  );
}

class StillNeeded extends Error {}

/** Whether a deletion failed because something builds on what it would have deleted. */
export function isStillNeeded(error: unknown): boolean {
  return error instanceof StillNeeded || (error as { code?: string }).code === '23503';
}

/** Parties that were made for runs which are gone, and that nothing has used for this long. The innermost go first. */
export async function findUnusedParties(db: Queryable, seconds: number): Promise<string[]> {
  const rows = await db.query<{ id: string }>(
    `select id from parties where disposable
       and not exists (select from runs where party_id = parties.id)
       and not exists (select from spawn_groups where party_id = parties.id)
       and not exists (select from parties inner_party where inner_party.parent_party_id = parties.id)
       and not exists (select from party_members where party_id = parties.id and subject like 'run:%')
       and not exists (select from party_events where party_id = parties.id and at > now() - make_interval(secs => $1))
       and not exists (select from barriers where party_id = parties.id and state = 'open')
       and not exists (select from memory_scopes where scope_key = 'party:' || parties.id and notes > 0)
       and not exists (select from crons where parties.id in (launch->>'party', launch->>'partyId'))
       and not exists (select from outbox where message->>'workflowId' = parties.id)`,
    [seconds],
  );
  return rows.map(({ id }) => id);
}

export async function deleteParties(transaction: Transaction, ids: readonly string[]): Promise<void> {
  for (const table of ['party_members', 'party_events', 'barriers', 'artifacts'])
    await transaction.query(`delete from ${table} where party_id = any($1)`, [ids]);
  await transaction.query('delete from parties where id = any($1)', [ids]);
}

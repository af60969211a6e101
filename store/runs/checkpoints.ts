import type { Conversation } from '../../core/protocol/runner';
import type { Queryable, Transaction } from '../database';

/** What is kept of a run so that another machine can go on with it. */
export interface Progress {
  checkpointId?: string;
  conversation?: Conversation;
}

export async function findProgress(db: Queryable, runId: string): Promise<Progress> {
  return (await db.query<Progress>('select checkpoint_id, conversation from runs where id = $1', [runId]))[0] ?? {};
}

export async function setCheckpoint(transaction: Transaction, runId: string, snapshotId: string): Promise<void> {
  await transaction.query('update snapshots set checkpoint_of = $1 where id = $2', [runId, snapshotId]);
  await transaction.query('update runs set checkpoint_id = $2 where id = $1', [runId, snapshotId]);
}

/** Makes the newest checkpoint, if there is one, the run's work, which keeps it and those under it for good. Returns its id. */
export function promoteCheckpoint(db: Queryable, runId: string): Promise<string | undefined> {
  return db.value(
    `with promoted as (
       update runs set snapshot_id = checkpoint_id, checkpoint_id = null where id = $1 and checkpoint_id is not null returning snapshot_id),
     kept as (update snapshots set checkpoint_of = null where checkpoint_of = $1 and exists (select from promoted))
     select snapshot_id from promoted`,
    [runId],
  );
}

/** Replaces the saved conversation. Its files, if it has any, are the blob that it names, which a turn may name too. */
export async function setConversation(
  transaction: Transaction,
  runId: string,
  conversation: Conversation,
): Promise<void> {
  const replaced = (await findProgress(transaction, runId)).conversation?.blobId;
  await transaction.query('update runs set conversation = $2 where id = $1', [runId, conversation]);
  if (replaced && replaced !== conversation.blobId)
    await transaction.query(
      `delete from blob_chunks where blob_id = $1
         and not exists (select from turns where run_id = $2 and conversation->>'blobId' = $1)`,
      [replaced, runId],
    );
}

/** Gives a new run a copy of another's conversation, as one that has yet to hear its prompt. */
export async function copyConversation(
  transaction: Transaction,
  fromRunId: string,
  toRunId: string,
  blobId: string,
  earlier?: Conversation,
): Promise<void> {
  const conversation = earlier ?? (await findProgress(transaction, fromRunId)).conversation;
  if (!conversation?.id) return;
  const sql = 'insert into blob_chunks select $2, position, bytes from blob_chunks where blob_id = $1';
  await transaction.query(sql, [conversation.blobId, blobId]);
  await setConversation(transaction, toRunId, {
    id: conversation.id,
    harness: conversation.harness,
    heard: -1,
    failedChecks: 0,
    blobId: conversation.blobId && blobId,
  });
}

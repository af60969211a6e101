import type { Subagent, SubagentStatus } from '../../core/runs/subagent';
import type { Warning } from '../../core/verdicts/warnings';
import type { Queryable } from '../database';
import { OPEN_QUESTIONS } from './questions';

export interface SubagentRow extends SubagentStatus {
  id: string;
  subagent?: Subagent;
  config?: string;
  warnings?: Warning[];
  createdAt: number;
}

const COLUMNS = `id, status, reason, warnings, settings->'subagent' as subagent, settings->>'config' as config, created_at,
  (select jsonb_strip_nulls(jsonb_build_object('question', text)) ${OPEN_QUESTIONS}) as awaiting`;

export interface SubagentFilter {
  owner: string;
  /** Only those below this run. */
  belowRunId?: string;
  tag?: string;
  newestFirst: boolean;
  /** The id of the last one of the page before. */
  cursor?: string;
  limit: number;
}

export function listSubagents(db: Queryable, filter: SubagentFilter): Promise<SubagentRow[]> {
  const { owner, belowRunId, tag, newestFirst, cursor, limit } = filter;
  return db.query(
    `select ${COLUMNS} from runs where owner = $1 and settings ? 'subagent'
       and ($2::text is null or $2 = any(ancestors)) and ($3::text is null or settings->'subagent'->>'tag' = $3)
       and seq ${newestFirst ? '<' : '>'} coalesce((select seq from runs where id = $4), ${newestFirst ? Number.MAX_SAFE_INTEGER : 0})
     order by seq ${newestFirst ? 'desc' : ''} limit $5`,
    [owner, belowRunId, tag, cursor, limit],
  );
}

/** The result of any run. `text` is the agent's whole answer if that was kept, and otherwise the summary. */
export function getSubagentResult(
  db: Queryable,
  id: string,
): Promise<SubagentRow & { text?: string; output?: string; snapshotId?: string }> {
  return db.one(
    `select ${COLUMNS}, output, snapshot_id, coalesce((select outcome->>'answer' from attempts
       where run_id = runs.id and runs.ended_at is not null and not salvage order by attempt desc limit 1), summary) as text
     from runs where id = $1`,
    [id],
  );
}

import { z } from 'zod';
import { controlsRun, roleIn, subjectsOf } from '../../../core/access/callers';
import { subjectNamed } from '../../../core/parties/party';
import type { RunRecord } from '../../../core/runs/run';
import { id, refusalAt, strict } from '../../../core/schema';
import { listed } from '../../../core/text';
import { managedRun } from '../../../services/access/guards';
import { share, unshare } from '../../../store/access/shares';
import { findParty } from '../../../store/parties/parties';
import { findDescendants } from '../../../store/runs/runs';
import { defineTool, type ToolCall } from '../../mcp/tool';
import { changedRun, viewRun } from '../runs/views';
import { knownSubject, subject } from './subjects';

const input = strict({
  runId: id,
  subjects: z.array(subject).min(1).max(100),
  cascade: z.boolean().optional().describe('Also the steps and children that it has now.'),
});

/** The run, and with `cascade` those below it. To coordinate a run's party gives no right to its children. */
async function withBelow({ caller, database }: ToolCall, run: RunRecord, cascade?: boolean): Promise<RunRecord[]> {
  if (!cascade) return [run];
  if (!controlsRun(caller, run)) throw refusalAt(['cascade'], `is for the owner or an ancestor of run ${run.id}`, 403);
  return [run, ...(await findDescendants(database, run))];
}

export const shareTools = [
  defineTool({
    name: 'run.share',
    description: 'Let others read a run, its log and its work. If you coordinate its party, they also observe that.',
    access: 'anyone',
    input,
    output: changedRun,
    async handle({ runId, subjects, cascade }, call) {
      const { caller, database } = call;
      const run = await managedRun(call, runId, 'share');
      const named = await Promise.all(
        subjects.map((given, index) => knownSubject(database, given, ['subjects', index])),
      );
      // A guest must not be able to open someone else's party to strangers.
      const party = await findParty(database, run.partyId, subjectsOf(caller));
      const observe =
        !!party && (roleIn(caller, party) === 'coordinator' || party.openers.includes(caller.run?.id ?? ''));
      const runs = await withBelow(call, run, cascade);
      const joined = await database.transaction(async (transaction) => {
        for (const below of runs.slice(1)) await share(transaction, below, named, false);
        return share(transaction, run, named, observe);
      });
      const isNews = joined || runs.some(({ share }) => named.some((each) => !share.includes(each)));
      const noEffect = isNews ? undefined : `${runId} was shared with ${listed(named)} already`;
      return { ...(await viewRun(call, runId)), noEffect };
    },
  }),
  defineTool({
    name: 'run.unshare',
    description: 'Take back what run.share gave.',
    access: 'anyone',
    input,
    output: changedRun,
    async handle({ runId, subjects, cascade }, call) {
      const run = await managedRun(call, runId, 'share');
      const named = subjects.map(subjectNamed);
      const runs = await withBelow(call, run, cascade);
      await call.database.transaction(async (transaction) => {
        for (const each of runs) await unshare(transaction, each, named);
      });
      const isNews = runs.some(({ share }) => named.some((each) => share.includes(each)));
      const noEffect = isNews
        ? undefined
        : `${runId} was not shared with ${listed(named)}; it is with ${listed(run.share) || 'nobody'}`;
      return { ...(await viewRun(call, runId)), noEffect };
    },
  }),
];

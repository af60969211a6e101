import { fullTitleOf } from '../../../core/runs/title';
import type { ClientOptions } from '../../client';
import { UsageError } from '../../errors';
import { excerpt, hint, hintWarnings, note, result } from '../../output';
import { listSubagents, subagentClient } from '../../subagents';
import { conclude, explainInterrupt, watchTree } from '../../watch';

export async function watch(runIds: string[], flags: ClientOptions & { tag?: string }): Promise<void> {
  if (runIds.length && flags.tag) throw new UsageError('give ids or --tag, not both');
  const client = subagentClient(flags);
  const subagents = runIds.length ? [] : await listSubagents(client, flags.tag);
  const chosen = subagents.filter(({ state }) => flags.tag || state === 'running' || state === 'paused');
  const ids = [...new Set([...runIds, ...chosen.map(({ sessionId }) => sessionId)])];
  if (ids.length === 0) {
    if (flags.tag) throw new Error('no subagent has this tag; "metaprompt subagents" lists them');
    note('No subagent is at work.');
    return result([], '');
  }

  if (runIds.length)
    for (const run of await client.call('run.list', { ids, kind: 'pipeline' })) hint(`${run.id}: ${fullTitleOf(run)}`);
  explainInterrupt(ids.length === 1 ? (ids[0] as string) : 'RUN');
  const labels = new Map(chosen.map(({ sessionId, label }) => [sessionId, label]));
  const runs = (await watchTree(client, ids, labels)).filter(({ runId }) => ids.includes(runId));
  if (runIds.length === 1) {
    const ended = await client.call('run.get', { runId: ids[0] as string });
    return conclude(ended, ended);
  }
  const lines = runs.map(
    ({ runId, status, reason }) => `${runId} ${status}${reason ? `: ${excerpt(reason, 200)}` : ''}`,
  );
  result(runs, lines.join('\n'));
  for (const { runId, warnings } of runs)
    hintWarnings(warnings?.map(({ kind, message }) => ({ kind, message: `${runId}: ${message}` })));
  if (runs.some(({ status }) => status !== 'succeeded')) process.exitCode = 1;
}

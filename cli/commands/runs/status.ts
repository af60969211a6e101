import { cost, costInWords } from '../../../core/budgets/cost';
import { duration } from '../../../core/duration';
import { isOnlyConflict } from '../../../core/repos/conflicts';
import { fullTitleOf, lastWordsOf } from '../../../core/runs/title';
import { counted } from '../../../core/text';
import { warningMark } from '../../../core/verdicts/warning-text';
import type { Answer, Run } from '../../../mcp-gateway/tool-types';
import { Client, type ClientOptions } from '../../client';
import { excerpt, result, resultOfAction } from '../../output';
import { noteShown } from '../../questions/shown';

type Digest = Answer<'run.digest'>;
type Attention = Answer<'run.attention'>;

/** What a thing is, how it stands, and the command that takes it further. */
function entry(name: string, detail: string | undefined, command: string): string {
  const lines = [detail && excerpt(detail, 300), `$ metaprompt ${command}`];
  return [`  ${name}`, ...lines.flatMap((line) => (line ? `    ${line}` : []))].join('\n');
}

function nameOf(run: Run): string {
  const spent = run.usage.costUsd || run.usage.unpricedTokens ? cost(run.usage) : undefined;
  const about = [run.repo, run.endedAt && `${duration(Date.now() - run.endedAt)} ago`, spent].filter(Boolean);
  return `${run.id}  ${excerpt(fullTitleOf(run), 100)}${about.length ? ` (${about.join(', ')})` : ''}`;
}

function section(heading: string, entries: string[]): string[] {
  return entries.length ? [`${heading}\n${entries.join('\n')}`] : [];
}

function describeTally(digest: Digest): string {
  const counts = [
    ...(['succeeded', 'failed', 'cancelled', 'landed'] as const).map((key) => digest[key] && `${digest[key]} ${key}`),
    digest.live && `${digest.live} still at work`,
  ].filter(Boolean);
  const period = `In the last ${duration(digest.until - digest.since)}`;
  return counts.length || digest.costUsd || digest.unpricedTokens
    ? `${period}: ${counts.join(', ') || 'no run of yours has ended'}. Cost: ${costInWords(digest)}.`
    : `${period}, nothing has happened.`;
}

function needsOf({ awaiting, capped, crons }: Attention, paused: Answer<'swarm.list'>): string[] {
  return [
    ...awaiting.map((run) =>
      entry(
        nameOf(run),
        run.awaiting?.question ?? `Awaits approval: ${run.prompt ?? run.title}`,
        `approve ${run.id} --question ${run.awaiting?.questionId}${run.awaiting?.kind === 'answer' ? ' ANSWER' : ''}`,
      ),
    ),
    ...capped.map((run) => entry(nameOf(run), 'A budget holds it up, with its work kept.', `budget ${run.id} USD`)),
    ...paused.map(({ id, name, reason, canResume }) =>
      entry(`${id}  ${name}`, `Paused: ${reason}`, `swarm ${canResume ? 'resume' : 'status'} --swarm ${id}`),
    ),
    ...crons.map(({ name, problem }) => entry(`cron ${name}`, `Cannot start: ${problem}`, `cron show ${name}`)),
  ];
}

function failuresOf({ failed, landings }: Attention): string[] {
  return [
    ...landings.map(({ run, branch, reason }) =>
      entry(nameOf(run), `Did not land on ${branch}: ${reason}`, `logs ${run.id} --tail 50`),
    ),
    ...failed.map((run) =>
      entry(
        nameOf(run),
        run.reason,
        run.kind === 'pipeline' && isOnlyConflict(run.reason)
          ? `followup ${run.id} "resolve the conflicts"`
          : `logs ${run.id} --tail 50`,
      ),
    ),
  ];
}

export async function status(flags: ClientOptions & { since?: number; peek?: boolean; limit: number }): Promise<void> {
  const client = new Client(flags);
  const { limit } = flags;
  const since = flags.since === undefined ? undefined : Math.max(0, Date.now() - flags.since * 1000);
  const [digest, attention, swarms] = await Promise.all([
    client.call('run.digest', { since, limit }),
    client.call('run.attention', { limit }),
    client.call('swarm.list', { mine: true }),
  ]);
  for (const { id, awaiting } of attention.awaiting) noteShown(flags, id, awaiting);
  const paused = swarms.filter((swarm) => swarm.status === 'paused');
  const [needs, failures] = [needsOf(attention, paused), failuresOf(attention)];
  const ready = digest.ready.filter(({ endedAt = 0 }) => endedAt > digest.since);
  const otherResults = digest.readyTotal - ready.length;
  const unlisted = attention.total + paused.length - needs.length - failures.length;
  const parts = [
    describeTally(digest),
    ...section('Needs you', needs),
    ...section(
      'Ready for review',
      ready.map((run) =>
        entry(nameOf(run), `${warningMark(run.warnings)} ${lastWordsOf(run)}`.trim(), `diff ${run.id}`),
      ),
    ),
    ...section('Failed', failures),
    [
      unlisted > 0 && `${unlisted} more need you or have failed; raise --limit to see them.`,
      otherResults > 0 &&
        `Also ready for review: ${counted(otherResults, 'other result')}. See "metaprompt status --since 7d --limit 1000".`,
      attention.failed.length > 0 &&
        'Go on from a failure with "metaprompt retry" or "followup", or mend it yourself with "metaprompt takeover".',
      failures.length + ready.length > 0 && 'Take one off these lists with "metaprompt dismiss RUN".',
    ]
      .filter(Boolean)
      .join('\n'),
  ];
  result({ digest, attention, pausedSwarms: paused }, parts.filter(Boolean).join('\n\n'));
  if (!flags.peek && since === undefined) await client.call('run.seen', { until: digest.until });
}

export async function dismiss(runId: string, flags: ClientOptions): Promise<void> {
  resultOfAction(await new Client(flags).call('run.dismiss', { runId }), `${runId} is dismissed`);
}

import { costInWords, dollars } from '../../../core/budgets/cost';
import { duration } from '../../../core/duration';
import { causeOfWait } from '../../../core/protocol/workflow-status';
import { fullTitleOf } from '../../../core/runs/title';
import { counted, listed } from '../../../core/text';
import type { Answer, Run } from '../../../mcp-gateway/tool-types';
import { withLfsContent } from '../../checkout/lfs-patch';
import { Client, type ClientOptions } from '../../client';
import { isTerminal, widthOf } from '../../live-tree';
import { excerpt, hintWarnings, listing, note, plainText, result, wantsJson } from '../../output';
import { noteShown } from '../../questions/shown';
import { drawTree, elapsed } from '../../tree';
import { explainInterrupt, watchTree } from '../../watch';
import { describeAgents, describeTurns } from './turns';

export async function ls(
  flags: ClientOptions & { all?: boolean; status?: Run['status']; limit: number; search?: string },
): Promise<void> {
  const { all, status, limit, search } = flags;
  const runs = await new Client(flags).call('run.list', { rootsOnly: !all, newestFirst: true, status, limit, search });
  listing(runs, search || status ? 'No run matches.' : 'No runs. Start one with "metaprompt run".', (run) => ({
    RUN: run.id,
    STATUS: run.warnings.length ? `${run.status} (${counted(run.warnings.length, 'warning')})` : run.status,
    HARNESS: run.harness,
    REPO: run.repo,
    CREATED: `${duration(Date.now() - run.createdAt)} ago`,
    TOOK: elapsed(run),
    TASK: excerpt(fullTitleOf(run), 80),
  }));
}

function describeBudget({ budgetUsd, continuedUsage, sharedBudget: shared }: Run): string | undefined {
  if (budgetUsd === undefined) return undefined;
  return [
    shared ? `at most ${dollars(budgetUsd)} for itself` : dollars(budgetUsd),
    continuedUsage && `the runs that continue it have spent ${costInWords(continuedUsage)}`,
    shared &&
      `it shares the ${dollars(shared.budgetUsd)} of ${shared.runId}, with ${costInWords(shared.usage)} spent in all`,
  ]
    .filter(Boolean)
    .join('; ');
}

function describeOrigin({ purpose, originRunId, continuedBy }: Run): string {
  return [purpose, originRunId && `continues ${originRunId}`, continuedBy && `continued by ${listed(continuedBy)}`]
    .filter(Boolean)
    .join(', ');
}

function describeMove(runId: string, moved: NonNullable<Answer<'run.get'>['movedBase']>): string {
  const { branch, newCommits, hasBase, work, conflicts = [] } = moved;
  const move = hasBase
    ? `${branch} has moved on by ${counted(newCommits, 'commit')}`
    : `${branch} does not have the commit that the run started from`;
  const outcomes = {
    merges: `the work still merges, but no check has run on the two together ("metaprompt apply ${runId} --rebase")`,
    conflicts: `the work conflicts with it${conflicts.length ? ` in ${listed(conflicts)}` : ''}`,
    included: 'it has all of the work',
  };
  return `${move}; ${outcomes[work]}`;
}

export async function show(runId: string, flags: ClientOptions & { once?: boolean }): Promise<void> {
  const client = new Client(flags);
  const run = await client.call('run.get', { runId, summaryTree: true, compare: true, turns: true });
  const tree = await client.call('job.progress', { runIds: [runId], depth: 'tree' });
  // An older plane does not have this tool.
  const inspected = await client.call('run.inspect', { runId }).catch(() => undefined);
  const wait = inspected && causeOfWait(inspected.run);
  noteShown(flags, run.id, run.awaiting);
  const { inputTokens, outputTokens, costUsd, unpricedTokens } = run.usage;
  const facts = {
    Title: (run.kind === 'pipeline' || run.rootTitle) && fullTitleOf(run),
    Owner: run.owner,
    Origin: describeOrigin(run),
    Repo:
      run.repo &&
      `${run.repo} at ${(run.uncommittedOn ?? run.sha)?.slice(0, 12)}${run.uncommittedOn ? ', with uncommitted work' : ''}`,
    Base: run.movedBase && describeMove(run.id, run.movedBase),
    // Nobody should approve what they cannot read.
    Task: run.awaiting && !run.awaiting.question ? run.prompt : excerpt(run.prompt, 200),
    Agent: describeAgents(run),
    Takeover:
      run.takeover && `by ${run.takeover.by}; return with "metaprompt takeover ${run.id}", or end it with --release`,
    Usage:
      inputTokens + outputTokens + costUsd + unpricedTokens > 0 &&
      `${inputTokens} tokens in, ${outputTokens} out, ${costInWords(run.usage)}`,
    Budget: describeBudget(run),
    Network: run.network !== 'all' && run.network?.toString(),
    Question: run.awaiting?.question,
    Decide: run.awaiting && `metaprompt approve ${run.id} --question ${run.awaiting.questionId}, or reject`,
    Waiting: wait && `for ${wait}`,
    Reason: run.reason,
    Summary: run.summary,
    Warnings: run.warnings
      .flatMap(({ kind, message }) => (kind === 'base-moved' && run.movedBase ? [] : `${kind}: ${message}`))
      .join('\n'),
    Turns: describeTurns(run),
    Branches: run.sideBranches?.join('\n'),
    Temporal: run.temporalUrl,
  };
  const lines = Object.entries(facts).flatMap(([name, value]) =>
    value ? `${`${name}:`.padEnd(10)}${value.replaceAll('\n', `\n${' '.repeat(10)}`)}` : [],
  );
  const onTerminal = isTerminal(process.stdout);
  if (run.endedAt || flags.once || wantsJson() || !onTerminal || !isTerminal(process.stderr)) {
    const drawn = drawTree(tree, { ids: true, width: onTerminal ? widthOf(process.stdout) : undefined });
    return result({ ...run, tree }, [...drawn, '', ...lines].join('\n'));
  }
  result(run, [...lines, ''].join('\n'));
  explainInterrupt(runId);
  const ended = await watchTree(client, [runId], undefined, true);
  hintWarnings(ended.find((each) => each.runId === runId)?.warnings);
}

export async function diff(runId: string, flags: ClientOptions & { own?: boolean; since?: string }): Promise<void> {
  const client = new Client(flags);
  const [run, work] = await Promise.all([
    client.call('run.get', { runId }),
    client.call('run.patch', { runId, own: flags.own, since: flags.since }),
  ]);
  if (wantsJson()) return result({ ...work, warnings: run.warnings }, '');
  // Byte for byte in a pipe, where it must stay a valid patch.
  process.stdout.write(process.stdout.isTTY ? plainText(work.patch) : await withLfsContent(client, run.id, work.patch));
  if (!run.endedAt) note(`The run is still ${run.status}, so this may not be all of its work.`);
  else if (!work.patch) note('The run changed nothing.');
  hintWarnings(run.warnings);
  if (work.masked) note('The work holds a secret, which is shown as ***.');
  if (work.conflicts) note(`These files hold conflicts: ${work.conflicts.join(', ')}`);
}

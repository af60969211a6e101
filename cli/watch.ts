import { describeEffect, type Effect } from '../core/protocol/effect';
import { isOnlyConflict } from '../core/repos/conflicts';
import { isFinal } from '../core/runs/run';
import { NOTHING_CHANGED } from '../core/verdicts/warnings';
import type { Progress, Run } from '../mcp-gateway/tool-types';
import type { Client } from './client';
import { isTerminal, LiveTree } from './live-tree';
import { beforeNotes, excerpt, hintWarnings, note, result } from './output';
import { costOf, elapsed, latestText, statusOf } from './tree';
import { pathsOf } from './tree-rows';

/**
 * Shows the progress of some trees on stderr until their tops have ended: redrawn on a terminal, a
 * line for each change in a pipe. `labels` are names for runs that are no steps.
 */
export async function watchTree(
  client: Client,
  runIds: string[],
  labels = new Map<string, string | undefined>(),
  withIds = labels.size > 0,
): Promise<Progress[]> {
  const tops = new Set(runIds);
  const view = isTerminal(process.stderr) ? new LiveTree(process.stderr, withIds) : changePrinter(tops);
  try {
    for (let follow = false; ; follow = true) {
      const runs = await client.call('job.progress', { runIds, depth: 'tree', follow, timeoutSeconds: 1 });
      view.show(runs.map((run) => ({ ...run, spawnKey: run.spawnKey ?? labels.get(run.runId) })));
      if (runs.every(({ runId, status }) => !tops.has(runId) || isFinal(status))) return runs;
    }
  } finally {
    view.close();
  }
}

function changePrinter(tops: ReadonlySet<string>): Pick<LiveTree, 'show' | 'close'> {
  const shown = new Map<string, string>();
  const show = (runs: readonly Progress[]): void => {
    const pathOf = pathsOf(runs);
    for (const run of runs) {
      const { runId, status, awaiting } = run;
      const state = `${statusOf(run)} ${awaiting?.questionId}`;
      if (shown.get(runId) === state || status === 'blocked' || status === 'pending') continue;
      if (tops.has(runId) && run.harness === 'pipeline') continue;
      // The lines of what is inside a construct show that it runs.
      if (run.construct && status === 'running') continue;
      shown.set(runId, state);
      const took = [
        run.startedAt && !run.reusedFrom && ` in ${elapsed(run)}`,
        costOf(run).replace(/^./, ' for $&'),
      ].filter(Boolean);
      const detail = isFinal(status)
        ? `${took.join('')}${latestText(run, 200).replace(/^./, ': $&')}`
        : (status === 'suspended' || awaiting) && ` (${runId}): ${latestText(run, 200)}`;
      const item = run.index === undefined ? '' : ` (${excerpt(run.item, 60)})`;
      note(`${pathOf(run)}${item} ${statusOf(run)}${detail || ''}`);
      if (awaiting && !awaiting.question) note(`Read what it is about with "metaprompt show ${runId}".`);
      if (awaiting) note(`Decide with "metaprompt approve ${runId} --question ${awaiting.questionId}", or reject.`);
      if (status === 'suspended') hintIfCapped(latestText(run, 200));
    }
  };
  return { show, close() {} };
}

/** A run's reason names the tool that raises its budget, and a person needs the command. */
export function hintIfCapped(reason: string): void {
  const runId = /budget reached: (run_\w+)/.exec(reason)?.[1];
  if (runId) note(`It waits, with its work kept. Let it go on with "metaprompt budget ${runId} USD".`);
}

export function announce({ id, temporalUrl, noEffect }: Pick<Run, 'id' | 'temporalUrl'> & Effect): void {
  note(`${describeEffect({ noEffect }, `Started ${id}`)}${temporalUrl ? `\nTemporal UI: ${temporalUrl}` : ''}`);
  explainInterrupt(id);
}

/** Tells a person who presses Ctrl-C that this does not stop the run. */
export function explainInterrupt(id: string): void {
  process.on('exit', (code) => {
    if (code !== 130) return;
    // What is drawn stays.
    beforeNotes(undefined);
    note(`\nThe run goes on. Follow it with "metaprompt logs -f ${id}", or stop it with "metaprompt kill ${id}".`);
  });
}

/** A follow-up that adds nothing still holds the work that it started from, and so does a step or a child. */
function changedNothing({ warnings, originRunId, parentRunId }: Run): boolean {
  return !originRunId && !parentRunId && warnings.some(({ message }) => message === NOTHING_CHANGED.message);
}

/** Prints how a run ended, and sets the exit code. */
export function conclude(run: Run, json: object): void {
  result(
    json,
    [`${run.id} ${run.status}${run.reason ? `: ${run.reason}` : ''}`, run.summary].filter(Boolean).join('\n'),
  );
  hintWarnings(run.warnings);
  const take = run.uncommittedOn
    ? `add it to your files with "metaprompt diff ${run.id} | git apply" at the top of the checkout`
    : `get it as a branch with "metaprompt apply ${run.id}"`;
  const onlyRead = run.kind === 'pipeline' && run.readOnly;
  if (run.repo && !onlyRead && !changedNothing(run)) note(`See the work with "metaprompt diff ${run.id}", or ${take}.`);
  if (run.kind === 'pipeline' && isOnlyConflict(run.reason))
    note(`A retry would merge the same work again. Resolve the conflict with "metaprompt followup ${run.id} PROMPT".`);
  if (run.status !== 'succeeded') process.exitCode = 1;
}

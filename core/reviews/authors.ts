// Which agent answers for a commit in a result, and which of that agent's runs has its newest conversation.
import { getOrAdd } from '../collections';
import { contestedStep } from '../runs/origin';
import type { RunRecord } from '../runs/run';

/** A run that has been at work, with the commits at which it started and ended. Either is absent at the base. */
export interface Worker {
  run: RunRecord;
  start?: string;
  head?: string;
}

/** The commits of a result that its base lacks, each with its parents. */
export type CommitGraph = ReadonlyMap<string, readonly string[]>;

/**
 * The run that made each commit. A parent that takes in a child's work holds the child's commits too, but ends later.
 * A run that was reused ends when the run that it stands for did, and either will do.
 */
export function makersOf(graph: CommitGraph, workers: readonly Worker[]): (commit: string) => RunRecord | undefined {
  const children = new Map<string, string[]>();
  for (const [commit, parents] of graph)
    for (const parent of parents) getOrAdd(children, parent, () => []).push(commit);
  const byEnd = workers.toSorted((a, b) => (a.run.endedAt ?? 0) - (b.run.endedAt ?? 0));
  return (commit) => {
    const holders = new Set([commit]);
    for (const holder of holders) for (const child of children.get(holder) ?? []) holders.add(child);
    return byEnd.find(({ start = '', head = '' }) => holders.has(head) && !holders.has(start))?.run;
  };
}

/** The last of `workers` to have changed the result, or else the last that had a part in it. */
export function lastAuthor(graph: CommitGraph, workers: readonly Worker[]): RunRecord | undefined {
  const changed = workers.findLast(({ start, head = '' }) => head !== start && graph.has(head));
  return (changed ?? workers.findLast(({ run }) => !contestedStep(run.origin)))?.run;
}

/** For each run, the id of the first run of its agent. Follow-ups, retries, repairs and later rounds are all the same agent's. */
export function firstRunsOf(oldestFirst: readonly RunRecord[]): Map<string, string> {
  const firsts = new Map<string, string>();
  for (const { id, inherited, step, originRunId = '' } of oldestFirst)
    firsts.set(id, inherited.authorRunId ?? firsts.get(step?.continues ?? originRunId) ?? id);
  return firsts;
}

/**
 * Of the runs that `run` continues, newest first, those whose results it has built on. A retry has no prompt,
 * and starts where the run before it did. A fork leaves that run's later turns behind.
 */
export function builtOn(run: RunRecord, continued: readonly RunRecord[]): RunRecord[] {
  return continued.filter((_, index) => {
    const { hasPrompt, origin } = continued[index - 1] ?? run;
    return hasPrompt && origin.kind !== 'fork';
  });
}

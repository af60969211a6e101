// Which runs of a tree get a line, and what each is called.
import { countsOf, describeInside, describeRest, isUrgent, shownOf, urgencyOf } from '../core/runs/folding';
import type { Progress } from '../mcp-gateway/tool-types';

/** A tree of at most this many runs is drawn whole. */
const SMALL_TREE = 30;

export interface Row {
  run: Progress;
  branch: string;
  parent?: Row;
  /** For a construct: what it holds. */
  inside?: string;
  /** Set on a row that stands for those children of its run that have none. */
  rest?: { text: string; runs: Progress[] };
}

function childrenByParent(runs: readonly Progress[]): Map<string | undefined, Progress[]> {
  const children = new Map<string | undefined, Progress[]>(runs.map(({ runId }) => [runId, []]));
  for (const run of runs) children.get(run.parentRunId)?.push(run);
  return children;
}

/**
 * A row for each run, below its parent. In a large tree, long lists of items and rounds are shortened, and
 * what has gone well is folded. The list of a run that was asked for by name stays whole.
 */
export function rowsOf(runs: readonly Progress[]): Row[] {
  const children = childrenByParent(runs);
  const below = ({ runId }: Progress): Progress[] => children.get(runId) ?? [];
  const known = new Map<Progress, number>();
  function urgency(run: Progress): number {
    // Only its last round tells how a loop stands.
    const telling = run.construct === 'loop' ? below(run).slice(-1) : below(run);
    if (!known.has(run))
      known.set(
        run,
        telling.reduce((most, child) => Math.min(most, urgency(child)), urgencyOf(run)),
      );
    return known.get(run) as number;
  }
  function shownBelow({ run, parent }: Row): readonly Progress[] {
    if (!parent || !run.construct || runs.length <= SMALL_TREE) return below(run);
    const isOpen = run.construct === 'round' ? run === below(parent.run).at(-1) : isUrgent(urgency(run));
    return isOpen ? shownOf(run.construct, below(run), urgency) : [];
  }

  const rows: Row[] = [];
  function add(run: Progress, branch: string, indent: string, parent?: Row): void {
    const inside = run.construct && below(run).length ? describeInside(run, countsOf(below(run))) : undefined;
    const row: Row = { run, branch, parent, inside };
    const shown = new Set(shownBelow(row));
    const left = shown.size ? below(run).filter((child) => !shown.has(child)) : [];
    const text = `… ${describeRest(run.construct, left, false)} ("metaprompt show ${run.runId}" lists all)`;
    const entries: (Progress | undefined)[] = [...shown];
    if (left.length) entries.splice(run.construct === 'loop' ? 0 : entries.length, 0, undefined);
    rows.push(row);
    for (const [position, child] of entries.entries()) {
      const [twig, stem] = position === entries.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
      if (child) add(child, indent + twig, indent + stem, row);
      else rows.push({ run, branch: indent + twig, parent: row, rest: { text, runs: left } });
    }
  }
  for (const run of runs) if (!children.has(run.parentRunId)) add(run, '', '');
  return rows;
}

export function nameOf(run: Progress): string {
  return run.spawnKey ?? run.runId;
}

/** Names that tell apart the steps of different rounds and sub-pipelines, such as `polish.2/review`. */
export function pathsOf(runs: readonly Progress[]): (run: Progress) => string {
  const byId = new Map<string | undefined, Progress>(runs.map((run) => [run.runId, run]));
  function prefixOf(run: Progress): string {
    const parent = byId.get(run.parentRunId);
    if (!parent?.construct) return '';
    // The name of an item or a round starts with that of its step.
    return (
      prefixOf(parent) + (parent.construct === 'forEach' || parent.construct === 'loop' ? '' : `${nameOf(parent)}/`)
    );
  }
  return (run) => prefixOf(run) + nameOf(run);
}

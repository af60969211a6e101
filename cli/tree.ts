import stringWidth from 'string-width';
import { cost } from '../core/budgets/cost';
import { duration } from '../core/duration';
import { constructName, countsOf, outcomeWord, placeName, tally, urgencyOf } from '../core/runs/folding';
import { type Timed, workedMs } from '../core/runs/holds';
import type { RunStatus } from '../core/runs/run';
import { warningMark } from '../core/verdicts/warning-text';
import type { Progress } from '../mcp-gateway/tool-types';
import { excerpt } from './output';
import { nameOf, type Row, rowsOf } from './tree-rows';

const SYMBOLS: Record<RunStatus, string> = {
  blocked: '·',
  queued: '·',
  pending: '○',
  ready: '○',
  running: '●',
  suspended: '‖',
  succeeded: '✓',
  failed: '✗',
  cancelled: '−',
};
const SKIPPED = '↷';
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const COLOURS: Partial<Record<RunStatus, number>> = { running: 36, suspended: 33, succeeded: 32, failed: 31 };

const LEAST_NAME_WIDTH = 24;
const LEAST_WORDS_WIDTH = 8;
const ITEM_LENGTH = 40;
const GAP = '  ';

/** The time that it has worked. */
export function elapsed(run: Timed): string {
  return run.startedAt ? duration(workedMs(run, Date.now())) : '';
}

export function costOf(run: Progress): string {
  return run.costUsd || run.unpricedTokens ? cost(run) : '';
}

export function statusOf(run: Progress): string {
  const note = run.reusedFrom ? 'reused' : run.attempt > 1 && `attempt ${run.attempt}`;
  return note ? `${outcomeWord(run)} (${note})` : outcomeWord(run);
}

/** A run that has asked a question keeps its process for a while, but does no work. */
function isHeld({ awaiting, status }: Progress): boolean {
  return !!awaiting && status === 'running';
}

export function latestText(run: Progress, length: number): string {
  if (run.awaiting?.question) return excerpt(`asks: ${run.awaiting.question}`, length);
  // Each line of a pipeline's summary is another step's.
  const summary = run.harness === 'pipeline' ? run.summary?.replaceAll('\n', '; ') : run.summary;
  const success = run.skipped ? run.reason?.replace(/^skipped, as /, '') : summary;
  const words = run.status === 'succeeded' ? success : (run.reason ?? run.lastLines.at(-1));
  return excerpt(`${warningMark(run.warnings)} ${words ?? ''}`, length);
}

export interface Look {
  ids?: boolean;
  /** The most columns and rows that it may take. */
  width?: number;
  height?: number;
  /** Turns the spinners. Without it there are none. */
  frame?: number;
  colour?: boolean;
}

function rankOf({ run, rest }: Row): number {
  return rest ? Number.MAX_SAFE_INTEGER : urgencyOf(run);
}

/** The `room` most urgent rows, each with the rows above it in its tree. */
function mostUrgent(rows: readonly Row[], room: number): Set<Row> {
  const kept = new Set<Row>();
  for (const row of rows.toSorted((a, b) => rankOf(a) - rankOf(b))) {
    const line: Row[] = [];
    for (let up: Row | undefined = row; up && !kept.has(up); up = up.parent) line.unshift(up);
    for (const each of line) if (kept.size < room) kept.add(each);
  }
  return kept;
}

function describeLeftOut(rows: readonly Row[]): string {
  const runs = rows.flatMap(({ run, rest }) => rest?.runs ?? run);
  return `… and ${runs.length} more: ${tally(countsOf(runs))}`;
}

/** Cuts text to a number of columns, in which some characters count twice. */
function cutTo(text: string, width: number): string {
  if (stringWidth(text) <= width) return text;
  let [kept, used] = ['', 1];
  for (const { segment } of new Intl.Segmenter().segment(text)) {
    used += stringWidth(segment);
    if (used > width) break;
    kept += segment;
  }
  return width > 0 ? `${kept}…` : '';
}

/** A line for each run, below its parent. On a narrow terminal the harness goes first, then the status, which the symbol also gives. */
export function drawTree(runs: readonly Progress[], look: Look = {}): string[] {
  const { width = Number.POSITIVE_INFINITY, height = Number.POSITIVE_INFINITY, frame } = look;
  const all = rowsOf(runs);
  const kept = all.length > height ? mostUrgent(all, height - 1) : new Set(all);
  const rows = all.filter((row) => kept.has(row));
  const symbolOf = (run: Progress): string => {
    if (outcomeWord(run) === 'skipped') return SKIPPED;
    if (isHeld(run)) return SYMBOLS.suspended;
    return run.status === 'running' && frame !== undefined
      ? SPINNER.charAt(frame % SPINNER.length)
      : SYMBOLS[run.status];
  };
  const columnOf = (cell: (row: Row) => string): { cells: string[]; width: number } => {
    const cells = rows.map((row) => (row.rest ? '' : cell(row)));
    return { cells, width: cells.reduce((widest, text) => Math.max(widest, stringWidth(text)), 0) };
  };

  const name = columnOf(
    ({ run, branch }) => `${branch}${symbolOf(run)} ${excerpt(placeName(run), ITEM_LENGTH) || nameOf(run)}`,
  );
  const id = columnOf(({ run }) => (look.ids && run.spawnKey ? run.runId : ''));
  const harness = columnOf(({ run }) => constructName(run) ?? run.harness);
  const status = columnOf(({ run }) => (isHeld(run) ? 'held' : statusOf(run)));
  const time = columnOf(({ run }) => (run.reusedFrom ? '' : elapsed(run)));
  const spent = columnOf(({ run }) => costOf(run));
  let others = [id, harness, status, time, spent].filter((column) => column.width > 0);
  const roomForName = (): number => others.reduce((left, column) => left - column.width - GAP.length, width);
  for (const column of [harness, id, status])
    if (roomForName() < Math.min(name.width, LEAST_NAME_WIDTH)) others = others.filter((other) => other !== column);
  name.width = Math.min(name.width, Math.max(roomForName(), LEAST_NAME_WIDTH / 2));

  const lines = rows.map(({ run, branch, inside, rest }, index) => {
    if (rest) return cutTo(branch + rest.text, width);
    const words = inside && !(run.construct === 'loop' && run.reason) ? inside : latestText(run, 100);
    const cells = [name, ...others].map((column) => {
      const text = cutTo(column.cells[index] as string, column.width);
      return text + ' '.repeat(column.width - stringWidth(text));
    });
    const facts = cells.join(GAP);
    const room = width - stringWidth(facts) - GAP.length;
    const line = cutTo(`${facts}${room < LEAST_WORDS_WIDTH ? '' : GAP + cutTo(words, room)}`.trimEnd(), width);
    const colour =
      look.colour &&
      !run.skipped &&
      line[branch.length] === symbolOf(run) &&
      COLOURS[isHeld(run) ? 'suspended' : run.status];
    return colour ? `${branch}\x1b[${colour}m${symbolOf(run)}\x1b[39m${line.slice(branch.length + 1)}` : line;
  });
  return kept.size < all.length
    ? [...lines, cutTo(describeLeftOut(all.filter((row) => !kept.has(row))), width)]
    : lines;
}

import stringWidth from 'string-width';
import { cost } from '../core/budgets/cost';
import { duration } from '../core/duration';
import { type Timed, workedMs } from '../core/runs/holds';
import type { RunStatus } from '../core/runs/run';
import { warningMark } from '../core/verdicts/warning-text';
import type { Progress } from '../mcp-gateway/tool-types';
import { excerpt } from './output';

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
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const COLOURS: Partial<Record<RunStatus, number>> = { running: 36, suspended: 33, succeeded: 32, failed: 31 };

/** Which runs a tall tree shows first. */
const URGENCY: RunStatus[] = ['failed', 'suspended', 'running', 'ready', 'pending', 'queued', 'blocked'];
const LEAST_NAME_WIDTH = 24;
const LEAST_WORDS_WIDTH = 8;
const GAP = '  ';

export function nameOf(run: Progress): string {
  return run.spawnKey ?? run.runId;
}

/** The time that it has worked. */
export function elapsed(run: Timed): string {
  return run.startedAt ? duration(workedMs(run, Date.now())) : '';
}

export function costOf(run: Progress): string {
  return run.costUsd || run.unpricedTokens ? cost(run) : '';
}

export function statusOf({ status, attempt }: Progress): string {
  return attempt > 1 ? `${status} (attempt ${attempt})` : status;
}

export function latestText(run: Progress, length: number): string {
  if (run.awaiting?.question) return excerpt(`asks: ${run.awaiting.question}`, length);
  const words = run.status === 'succeeded' ? run.summary : (run.reason ?? run.lastLines.at(-1));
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

interface Row {
  run: Progress;
  branch: string;
  parent?: Row;
}

function rowsOf(runs: readonly Progress[]): Row[] {
  const children = new Map<string | undefined, Progress[]>(runs.map(({ runId }) => [runId, []]));
  for (const run of runs) children.get(run.parentRunId)?.push(run);
  const rows: Row[] = [];
  const add = (row: Row, indent: string): void => {
    rows.push(row);
    const below = children.get(row.run.runId) ?? [];
    for (const run of below) {
      const last = run === below.at(-1);
      add({ run, branch: indent + (last ? '└─ ' : '├─ '), parent: row }, indent + (last ? '   ' : '│  '));
    }
  };
  for (const run of runs) if (!children.has(run.parentRunId)) add({ run, branch: '' }, '');
  return rows;
}

/** The `room` most urgent rows, each with the rows above it in its tree. */
function mostUrgent(rows: readonly Row[], room: number): Set<Row> {
  const rank = ({ run }: Row): number =>
    run.awaiting ? -1 : URGENCY.includes(run.status) ? URGENCY.indexOf(run.status) : URGENCY.length;
  const kept = new Set<Row>();
  for (const row of rows.toSorted((a, b) => rank(a) - rank(b))) {
    const line: Row[] = [];
    for (let up: Row | undefined = row; up && !kept.has(up); up = up.parent) line.unshift(up);
    for (const each of line) if (kept.size < room) kept.add(each);
  }
  return kept;
}

function tally(rows: readonly Row[]): string {
  const counts = new Map<string, number>();
  for (const { run } of rows) counts.set(run.status, (counts.get(run.status) ?? 0) + 1);
  return `… and ${rows.length} more: ${[...counts].map(([status, count]) => `${count} ${status}`).join(', ')}`;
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
  const symbolOf = ({ status }: Progress): string =>
    status === 'running' && frame !== undefined ? SPINNER.charAt(frame % SPINNER.length) : SYMBOLS[status];
  const columnOf = (cell: (row: Row) => string): { cells: string[]; width: number } => {
    const cells = rows.map(cell);
    return { cells, width: cells.reduce((widest, text) => Math.max(widest, stringWidth(text)), 0) };
  };

  const name = columnOf(({ run, branch }) => `${branch}${symbolOf(run)} ${nameOf(run)}`);
  const id = columnOf(({ run }) => (look.ids && run.spawnKey ? run.runId : ''));
  const harness = columnOf(({ run }) => run.harness);
  const status = columnOf(({ run }) => statusOf(run));
  const time = columnOf(({ run }) => elapsed(run));
  const spent = columnOf(({ run }) => costOf(run));
  let others = [id, harness, status, time, spent].filter((column) => column.width > 0);
  const roomForName = (): number => others.reduce((left, column) => left - column.width - GAP.length, width);
  for (const column of [harness, id, status])
    if (roomForName() < Math.min(name.width, LEAST_NAME_WIDTH)) others = others.filter((other) => other !== column);
  name.width = Math.min(name.width, Math.max(roomForName(), LEAST_NAME_WIDTH / 2));

  const lines = rows.map(({ run, branch }, index) => {
    const cells = [name, ...others].map((column) => {
      const text = cutTo(column.cells[index] as string, column.width);
      return text + ' '.repeat(column.width - stringWidth(text));
    });
    const facts = cells.join(GAP);
    const room = width - stringWidth(facts) - GAP.length;
    const line = cutTo(
      `${facts}${room < LEAST_WORDS_WIDTH ? '' : GAP + cutTo(latestText(run, 100), room)}`.trimEnd(),
      width,
    );
    const colour = look.colour && line[branch.length] === symbolOf(run) && COLOURS[run.status];
    return colour ? `${branch}\x1b[${colour}m${symbolOf(run)}\x1b[39m${line.slice(branch.length + 1)}` : line;
  });
  return kept.size < all.length ? [...lines, cutTo(tally(all.filter((row) => !kept.has(row))), width)] : lines;
}

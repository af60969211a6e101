// Lists as MCP clients get them. A model reads every byte of an answer, so a page is short, and the newest comes first.
import { z } from 'zod';
import { getOrAdd } from '../../core/collections';
import { id, refusalAt, strict } from '../../core/schema';
import { truncate } from '../../core/text';
import type { Tool, ToolCall } from './tool';

const PAGE_ROWS = 20;
/** 20 rows and the note after them stay under 8,000 bytes. */
const ROW_BYTES = 380;
/** For a list with no cursor of its own, whose pages are cut from the whole. */
const MOST_ROWS = 1000;

/** Fields of free text. They are cut to the first of these lengths at which the page fits. */
const PROSE = new Set([
  'title',
  'prompt',
  'summary',
  'reason',
  'question',
  'body',
  'detail',
  'description',
  'error',
  'problem',
]);
const PROSE_BYTES = [400, 200, 100, 60];

type Row = Record<string, unknown>;

interface List {
  /** The field of a row that a cursor holds. */
  key: string;
  /** The argument that takes the cursor, if that is not `cursor`. */
  cursor?: string;
  /** The number to sort by, for a tool that cannot give the newest first itself. */
  newestBy?: string;
  /** The tool that has the whole of a row. Where there is one, rows are shortened. */
  whole?: string;
  /** What a shortened row keeps, if not every field. */
  fields?: string[];
  /** Drops from a row what another of its fields already says. */
  trim?(row: Row): Row;
}

const RUNS: List = {
  key: 'id',
  whole: 'run_get',
  trim: (run) => (run.prompt ? { ...run, title: undefined } : run),
  fields: [
    ...['id', 'title', 'spawnKey', 'parentRunId', 'status', 'harness', 'repo', 'prompt', 'summary', 'reason'],
    ...['awaiting', 'warnings.kind', 'steps', 'usage.costUsd', 'createdAt', 'endedAt'],
  ],
};
/** The lists of `run.attention` that are not runs. */
const OTHER_SECTIONS: Record<string, List> = {
  landings: { key: 'id', whole: 'repo_landing', fields: ['id', 'branch', 'reason', 'run.id'] },
  crons: { key: 'name', whole: 'cron_get' },
};
const ISSUES: List = {
  key: 'number',
  fields: ['number', 'title', 'state', 'user', 'labels', 'pullRequest', 'draft', 'merged', 'head', 'base', 'body'],
};

/** The lists that grow with use. */
export const LISTS: Record<string, List> = {
  'audit.list': { key: 'seq' },
  'coord.inbox': { key: 'seq', cursor: 'since' },
  'coord.members': { key: 'subject' },
  'cron.list': {
    key: 'scheduleId',
    newestBy: 'createdAt',
    whole: 'cron_get',
    fields: ['name', 'owner', 'schedule', 'timezone', 'enabled', 'harness', 'repo', 'prompt', 'createdAt'],
  },
  'gh.issue.list': { ...ISSUES, whole: 'gh_issue_get' },
  'gh.pr.list': { ...ISSUES, whole: 'gh_pr_get' },
  'job.progress': { key: 'runId', whole: 'run_get' },
  'party.list': {
    key: 'id',
    whole: 'party_get',
    fields: ['id', 'title', 'owner', 'lastSeq', 'parentPartyId', 'closed', 'createdAt'],
  },
  'repo.list': { key: 'name' },
  'repo.queue': { key: 'id', newestBy: 'createdAt', whole: 'repo_landing' },
  'run.list': RUNS,
  'run.reviews': { key: 'id', newestBy: 'createdAt' },
  'session.list': RUNS,
  'subagent.list': { key: 'sessionId', whole: 'subagent_get' },
  'swarm.list': {
    key: 'id',
    whole: 'swarm_get',
    fields: ['id', 'name', 'owner', 'repo', 'branch', 'status', 'reason', 'count', 'commits', 'costUsd', 'startedAt'],
  },
  'swarm.turns': { key: 'turn', newestBy: 'turn', whole: 'run_get' },
  'task.list': { key: 'task', newestBy: 'claimedAt' },
  'token.list': { key: 'id' },
  'trigger.list': { key: 'name' },
  'webhook.list': { key: 'name', whole: 'webhook_get' },
};

/** Each of these answers with several lists, which share one page. */
const OVERVIEWS = ['run.attention', 'run.digest'];
const SECTION_ROWS = 5;

/** An answer, and what a model must know of it. The value keeps the shape that the reference gives. */
export class Page {
  constructor(
    readonly value: unknown,
    readonly more: { nextCursor?: unknown; note?: string },
  ) {}
}

const paged = new Map<Tool, Tool>();

/** The tool as MCP clients are shown it and call it. */
export function pagedVersionOf(tool: Tool): Tool {
  const list = LISTS[tool.name];
  if (OVERVIEWS.includes(tool.name)) return getOrAdd(paged, tool, () => withShortSections(tool));
  return list ? getOrAdd(paged, tool, () => withPages(tool, list)) : tool;
}

const shapeOf = (tool: Tool): Record<string, z.ZodDefault<z.ZodType>> => (tool.input as z.ZodObject).shape;
const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

function withPages(tool: Tool, list: List): Tool {
  const shape = shapeOf(tool);
  const { key, newestBy, cursor: cursorName = 'cursor' } = list;
  const hasCursor = cursorName in shape;
  const input = strict({
    ...shape,
    ...(shape.newestFirst && { newestFirst: z.boolean().default(true) }),
    limit: (shape.limit?.unwrap() ?? z.int().min(1).max(MOST_ROWS)).default(PAGE_ROWS),
    ...(!hasCursor && { cursor: id.optional().describe('The nextCursor of the page before.') }),
  });

  /** One more row than the page holds, if there is one. */
  async function rowsFrom(args: Row, limit: number, call: ToolCall): Promise<Row[]> {
    if (hasCursor) return (await tool.handle({ ...args, limit: limit + 1 }, call)) as Row[];
    const { cursor, ...own } = args;
    const rows = (await tool.handle({ ...own, limit: cursor ? MOST_ROWS : limit + 1 }, call)) as Row[];
    const all = newestBy ? rows.toReversed().sort((a, b) => Number(b[newestBy]) - Number(a[newestBy])) : rows;
    const start = cursor ? all.findIndex((row) => String(row[key]) === cursor) + 1 : 0;
    if (cursor && !start) throw refusalAt(['cursor'], 'is no longer in the list; start again without it', 409);
    return all.slice(start, start + limit + 1);
  }

  async function handle(args: Row, call: ToolCall): Promise<Page> {
    const limit = args.limit as number;
    const found = await rowsFrom(args, limit, call);
    const rows = fitted(found.slice(0, limit), list, Math.max(limit, PAGE_ROWS) * ROW_BYTES);
    const last = rows.length < found.length ? found[rows.length - 1]?.[key] : undefined;
    const notes = [
      last !== undefined && `For the next page, call again with nextCursor as "${cursorName}".`,
      list.whole && rows.length > 0 && `Rows are shortened; ${list.whole} has the whole of one.`,
    ].filter(Boolean);
    const nextCursor = hasCursor || last === undefined ? last : String(last);
    return new Page(rows, notes.length ? { nextCursor, note: notes.join(' ') } : {});
  }

  const isTurned = newestBy || shape.newestFirst;
  const description = isTurned ? tool.description.replace('oldest first', 'newest first') : tool.description;
  return { ...tool, description, input, handle };
}

function withShortSections(tool: Tool): Tool {
  const shape = shapeOf(tool);
  async function handle(args: Row, call: ToolCall): Promise<Page> {
    const limit = args.limit as number;
    const answer = (await tool.handle({ ...args, limit: limit + 1 }, call)) as Row;
    const sections = Object.entries(answer).filter((entry): entry is [string, Row[]] => Array.isArray(entry[1]));
    const count = sections.reduce((sum, [, rows]) => sum + Math.min(rows.length, limit), 0);
    const rowBytes = (ROW_BYTES * PAGE_ROWS * Math.max(1, limit / SECTION_ROWS)) / Math.max(1, count);
    const cut: string[] = [];
    for (const [name, rows] of sections) {
      const kept = rows.slice(0, limit);
      const shown = fitted(kept, OTHER_SECTIONS[name] ?? RUNS, kept.length * rowBytes);
      answer[name] = shown;
      if (shown.length < rows.length) cut.push(name);
    }
    const more = cut.length ? ` There are more of ${cut.join(' and ')}; raise "limit" to see them.` : '';
    return new Page(answer, count ? { note: `Rows are shortened; run_get has the whole of one.${more}` } : {});
  }
  return {
    ...tool,
    input: strict({ ...shape, limit: (shape.limit?.unwrap() ?? z.int()).default(SECTION_ROWS) }),
    handle,
  };
}

/** As many of the rows as fit, and at least one. Text is cut before a row is left for the next page. */
function fitted(rows: Row[], { whole, fields, trim }: List, bytes: number): Row[] {
  const picked = fields ? rows.map((row) => pick(trim?.(row) ?? row, fields) as Row) : rows;
  let page = picked;
  for (const length of whole ? PROSE_BYTES : []) {
    const cut = (name: string, value: unknown): unknown =>
      typeof value === 'string' && PROSE.has(name) ? truncate(value, length) : value;
    page = JSON.parse(JSON.stringify(picked, cut));
    if (bytesOf(page) <= bytes) return page;
  }
  let used = 1;
  return page.filter((row, index) => {
    used += bytesOf(row) + 1;
    return index === 0 || used <= bytes;
  });
}

/** `usage.costUsd` is a field of `usage`, or of its items. Empty lists are left out. */
function pick(value: unknown, paths: readonly string[]): unknown {
  if (Array.isArray(value)) return value.length ? value.map((item) => pick(item, paths)) : undefined;
  if (!value || paths.length === 0) return value;
  return Object.fromEntries(
    paths.map((path) => {
      const [name = '', ...below] = path.split('.');
      return [name, pick((value as Row)[name], below)];
    }),
  );
}

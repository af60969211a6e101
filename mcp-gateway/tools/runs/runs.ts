import { z } from 'zod';
import { MAX } from '../../../core/limits';
import { pickFields } from '../../../core/runs/definition';
import { childrenOf } from '../../../core/runs/rollup';
import { id, strict, text } from '../../../core/schema';
import { readableRun, refuseUnreadable, runNotFound, runReaderOf } from '../../../services/access/guards';
import { forkableTurns } from '../../../services/runs/fork';
import { findMovedBase, movedBase } from '../../../services/runs/moved-base';
import { prepareSearch } from '../../../services/search';
import { findRunWithExtras } from '../../../store/runs/extras';
import { listRuns } from '../../../store/runs/lists';
import { findChildren, findOutputs } from '../../../store/runs/runs';
import { searchRuns } from '../../../store/search/search';
import { defineTool, shapedAs } from '../../mcp/tool';
import {
  child,
  listedRun,
  runView,
  status,
  turn,
  usage,
  viewRun,
  viewRuns,
  viewWhole,
  viewWithSteps,
  warnings,
} from './views';

export const runTools = [
  defineTool({
    name: 'run.get',
    description: 'One run as it stands.',
    access: 'anyone',
    readOnly: true,
    input: strict({
      runId: id,
      summaryTree: z.boolean().optional().describe('Add its children, as childrenDetail.'),
      compare: z
        .boolean()
        .optional()
        .describe('Fetch its branch, and add movedBase if that has moved since it started.'),
      turns: z.boolean().optional().describe('Add the turns that run.fork can start from.'),
    }),
    output: runView.extend({
      childrenDetail: z.array(child).optional(),
      movedBase: movedBase.optional(),
      turns: z.array(turn).optional(),
    }),
    async handle({ runId, summaryTree, compare, turns }, call) {
      const run = await findRunWithExtras(call.database, runId);
      if (!run) throw runNotFound(runId);
      await refuseUnreadable(call, [run]);
      const view = {
        ...(await viewWhole(call, run)),
        movedBase: compare ? await findMovedBase(call, run) : undefined,
        turns: turns ? (await forkableTurns(call, run)).map((end) => shapedAs(turn, end)) : undefined,
      };
      return summaryTree ? { ...view, childrenDetail: childrenOf(await findChildren(call.database, runId)) } : view;
    },
  }),
  defineTool({
    name: 'run.list',
    description: 'The runs that you can read, oldest first, a page at a time. Long prompts are cut.',
    access: 'anyone',
    readOnly: true,
    input: strict({
      ids: z.array(id).max(5000).optional().describe('Only these. Those that you cannot read are left out.'),
      search: text(MAX.idBytes)
        .optional()
        .describe(
          'Only runs with each of these words, or one that starts so, in their prompt, summary, reason, name, inputs, id or changed paths. With rootsOnly, a root matches if a run below it does.',
        ),
      status: status.optional(),
      live: z.boolean().optional().describe('Only runs that have not ended, or with false only those that have.'),
      owner: id.optional(),
      repo: id.optional(),
      harness: id.optional(),
      kind: runView.shape.kind.optional(),
      rootRunId: id.optional().describe('Only this tree.'),
      parentRunId: id.optional().describe("Only this run's children."),
      cron: id.optional().describe('Only runs that this cron fired.'),
      awaiting: z.boolean().optional().describe('Only runs that wait for an approval or an answer.'),
      rootsOnly: z.boolean().default(false),
      newestFirst: z.boolean().default(false),
      withSteps: z.boolean().optional().describe('Add steps: how many children have each status, and the first names.'),
      limit: z.int().min(1).max(5000).default(1000),
      cursor: id.optional().describe('The id of the last run of the page before.'),
    }),
    output: z.array(listedRun),
    async handle({ withSteps, search, ...filter }, call) {
      if (filter.cursor) await readableRun(call, filter.cursor);
      const reader = await runReaderOf(call);
      const runs = search?.trim()
        ? await prepareSearch(call).then(() => searchRuns(call.database, { ...filter, reader }, search))
        : await listRuns(call.database, { ...filter, reader });
      return (withSteps ? viewWithSteps : viewRuns)(call, runs);
    },
  }),
  defineTool({
    name: 'run.result',
    description: "A run's outcome so far, and its children's. It never waits.",
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id }),
    output: z.object({
      runId: z.string(),
      status,
      summary: z.string().optional(),
      reason: z.string().optional(),
      warnings,
      usage,
      children: z.array(child),
      resumeSuffix: z.string().optional(),
      output: z.unknown().optional(),
    }),
    async handle({ runId }, call) {
      await readableRun(call, runId);
      const [view, children, outputs] = await Promise.all([
        viewRun(call, runId),
        findChildren(call.database, runId),
        findOutputs(call.database, [runId]),
      ]);
      const outcome = pickFields(view, ['status', 'summary', 'reason', 'warnings', 'usage', 'resumeSuffix']);
      return { runId, ...outcome, children: childrenOf(children), output: outputs.get(runId) };
    },
  }),
];

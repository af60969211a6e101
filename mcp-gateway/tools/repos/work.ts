import { z } from 'zod';
import { rangeFields } from '../../../core/reviews/review';
import { id, strict } from '../../../core/schema';
import { readableRun } from '../../../services/access/guards';
import { loadRange } from '../../../services/reviews/range';
import { mergeIntoCaller } from '../../../services/runs/merge';
import { patchTo } from '../../../vcs/patch';
import { defineTool } from '../../mcp/tool';
import { runIds } from '../runs/waits';

export const workTools = [
  defineTool({
    name: 'run.patch',
    description: "All that a run's work changes since its tree's base commit, in the form that git apply takes.",
    access: 'anyone',
    readOnly: true,
    input: strict({
      runId: id,
      ...rangeFields,
      sinceSpawn: z.boolean().optional().describe("For a child: leave out the parent's work that it started from."),
    }),
    output: z.object({
      patch: z.string(),
      base: z.string(),
      head: z.string(),
      conflicts: z.array(z.string()).optional(),
      masked: z.boolean().optional().describe('The work holds a secret, and the patch has *** in its place.'),
    }),
    async handle({ runId, ...range }, call) {
      const { repo, ...shown } = await loadRange(call, await readableRun(call, runId), range);
      return { patch: await patchTo(repo, shown.head, shown.base), ...shown };
    },
  }),
  defineTool({
    name: 'job.merge',
    description:
      'Bring the work of runs that have ended into your workspace now. Resolve any conflicts that it names before you finish.',
    access: 'run',
    input: strict({
      runIds: runIds
        .optional()
        .describe('Default: what you would take in on success, the last steps of your graphs that have succeeded.'),
    }),
    output: z.object({
      merged: z.array(z.string()),
      conflicts: z.array(z.string()),
      head: z.string().optional(),
      pending: z.array(z.string()).optional(),
    }),
    handle: ({ runIds }, call) => mergeIntoCaller(call, runIds),
  }),
];

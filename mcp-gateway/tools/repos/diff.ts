import { z } from 'zod';
import { MAX } from '../../../core/limits';
import { filePath, rangeFields } from '../../../core/reviews/review';
import { id, strict } from '../../../core/schema';
import { readableRun } from '../../../services/access/guards';
import { loadRange, treesIn } from '../../../services/reviews/range';
import { countChangedLines, FILE_STATUSES, listChangedFiles, readHunks } from '../../../vcs/review/files';
import { defineTool } from '../../mcp/tool';

/** Of a file that is asked for with others. */
const SHARED_ANSWER_BYTES = 256 << 10;

const words = z.string().optional();

export const diffTools = [
  defineTool({
    name: 'run.diff',
    description: "The files that a run's work changes, or with paths the hunks of some of them.",
    access: 'anyone',
    readOnly: true,
    input: strict({
      runId: id,
      ...rangeFields,
      paths: z.array(filePath).max(MAX.listItems).optional().describe('Give only these files, with their hunks.'),
      whole: z.boolean().optional().describe('Put the unchanged lines in the hunks too.'),
      count: z.boolean().optional().describe('Count the lines that the whole change adds and removes.'),
    }),
    output: z.object({
      base: z.string(),
      head: z.string(),
      files: z.array(
        z.object({
          path: z.string(),
          oldPath: words,
          status: z.enum(FILE_STATUSES),
          version: z.string().describe('The same for the same change to the same file.'),
          mode: words.describe('Its modes before and after, if they differ or it is no plain file.'),
          hunks: words,
          unshown: z.enum(['binary', 'large']).optional().describe('Why it has no hunks. Ask for a large one alone.'),
        }),
      ),
      lines: z.object({ added: z.number(), removed: z.number() }).optional(),
      conflicts: z.array(z.string()).optional(),
      masked: z.boolean().optional().describe('The work holds a secret, which is shown as ***.'),
    }),
    async handle({ runId, paths, whole, count, ...range }, call) {
      const shown = await loadRange(call, await readableRun(call, runId), range);
      const trees = await treesIn(shown);
      const all = paths?.length === 0 ? [] : await listChangedFiles(trees);
      const files = paths ? all.filter(({ path }) => paths.includes(path)) : all;
      const mostBytes = files.length > 1 ? SHARED_ANSWER_BYTES : MAX.patchBytes;
      const hunks = paths ? await readHunks(trees.gitDir, files, { mostBytes, whole }) : [];
      const { repo: _, ...facts } = shown;
      return {
        ...facts,
        files: files.map(({ before, after, ...file }, index) => {
          const modes = [...new Set([before?.mode ?? [], after?.mode ?? []].flat())].join(' to ');
          return { ...file, mode: modes === '100644' ? undefined : modes, ...hunks[index] };
        }),
        lines: count ? await countChangedLines(trees) : undefined,
      };
    },
  }),
];

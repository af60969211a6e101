import type { Comment, QuotedComment } from '../../core/reviews/review';
import type { RunRecord } from '../../core/runs/run';
import { refusalAt } from '../../core/schema';
import { counted, storable, truncate } from '../../core/text';
import { readLines, type Trees } from '../../vcs/review/files';
import type { Call } from '../context';
import { loadRange, treesIn } from './range';

const QUOTE_BYTES = 2000;

/** Adds to each comment the lines that it is about, and refuses one that names a file or a line that is not there. */
export async function quoteComments(
  call: Call,
  run: RunRecord,
  comments: readonly Comment[],
): Promise<QuotedComment[]> {
  const ranges = new Map<string, Trees>();
  const quoted: QuotedComment[] = [];
  for (const [index, comment] of comments.entries()) {
    const { path, line, endLine = line, side, own, since } = comment;
    const refusal = (field: string, words: string): Error => refusalAt(['comments', index, field], words);
    const key = `${own} ${since}`;
    const trees = ranges.get(key) ?? (await treesIn(await loadRange(call, run, { own, since })));
    ranges.set(key, trees);

    const lines = await readLines(trees.gitDir, side === 'old' ? trees.from : trees.to, path);
    if (!lines && side === 'old') throw refusal('path', `there was no file "${path}" before the change`);
    if (!lines)
      throw refusal(
        'path',
        `the result has no file "${path}"; give its path from the top of the repo, and for one that was removed, side "old"`,
      );
    if (endLine && (!line || endLine < line)) throw refusal('endLine', 'needs a line beside it that is not after it');
    if (endLine && endLine > lines.length)
      throw refusal(
        endLine === line ? 'line' : 'endLine',
        `is ${endLine}, and ${path} has ${counted(lines.length, 'line')}`,
      );
    const quote = line && truncate(storable(lines.slice(line - 1, endLine).join('\n')), QUOTE_BYTES);
    quoted.push({ ...comment, quote: quote || undefined });
  }
  return quoted;
}

import type { CommitGraph } from '../../core/reviews/authors';
import type { QuotedComment } from '../../core/reviews/review';
import { GitError, git } from '../git';
import type { TreeRepo } from '../tree-repo';

const SEARCHED_CHARACTERS = 200;

export async function readCommitGraph({ gitDir, base }: TreeRepo, head: string): Promise<CommitGraph> {
  const lines = (await git(gitDir, ['rev-list', '--parents', head, `^${base}`])).split('\n').filter(Boolean);
  return new Map(lines.map((line) => line.split(' ')).map(([commit, ...parents]) => [commit as string, parents]));
}

/** The commit that wrote these lines, or else the nearest line that any commit since the base wrote. */
async function blame(
  { gitDir, base }: TreeRepo,
  head: string,
  graph: CommitGraph,
  { path, line = 1, endLine = line }: QuotedComment,
): Promise<string | undefined> {
  const output = await git(gitDir, ['blame', '--incremental', head, `^${base}`, '--', path]);
  const stretches = [...output.matchAll(/^([0-9a-f]{40,}) \d+ (\d+) (\d+)$/gm)].flatMap(
    ([, commit = '', at, count]) => {
      const [first, last] = [Number(at), Number(at) + Number(count) - 1];
      // Negative where they overlap, and the more so the more lines they share.
      const distance = Math.max(first, line) - Math.min(last, endLine);
      return graph.has(commit) ? { commit, distance } : [];
    },
  );
  return stretches.sort((a, b) => a.distance - b.distance)[0]?.commit;
}

/** The commit since the base that a comment is about, if one has touched its file. */
export async function commitBehind(
  repo: TreeRepo,
  head: string,
  graph: CommitGraph,
  comment: QuotedComment,
): Promise<string | undefined> {
  const { path, line, side, quote = '' } = comment;
  const lastToTouch = async (...filters: string[]): Promise<string | undefined> => {
    const log = ['--literal-pathspecs', 'log', '-1', '--format=%H', '--no-merges', '--full-history', '--topo-order'];
    return (await git(repo.gitDir, [...log, ...filters, head, `^${repo.base}`, '--', path])) || undefined;
  };
  const removed = /\S.*/.exec(quote)?.[0].slice(0, SEARCHED_CHARACTERS);
  try {
    if (line && side !== 'old') return await blame(repo, head, graph, comment);
    return (removed && (await lastToTouch(`-S${removed}`))) || (await lastToTouch());
  } catch (error) {
    // The stored work lacks a name that was masked.
    if (error instanceof GitError) return undefined;
    throw error;
  }
}

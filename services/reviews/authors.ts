import { controlsRun } from '../../core/access/callers';
import { firstRunsOf, lastAuthor, makersOf, type Worker } from '../../core/reviews/authors';
import type { Task } from '../../core/reviews/plan';
import type { QuotedComment } from '../../core/reviews/review';
import { type RunRecord, sameSource } from '../../core/runs/run';
import { findSnapshots } from '../../store/repos/snapshots';
import { findContinued, findEndedJobs } from '../../store/reviews/reviews';
import { commitBehind, readCommitGraph } from '../../vcs/review/blame';
import type { Call } from '../context';
import { loadWork } from '../runs/results';

export type Author = Omit<Task, 'prompt'>;

export interface Authors {
  /** Who answers for the result as a whole. It is a script only if no agent had a part. */
  main?: Author;
  /** The agent that wrote the lines of a comment, if one did. */
  of(comment: QuotedComment): Promise<Author | undefined>;
}

export const isScript = ({ harness }: RunRecord): boolean => harness === 'shell';

/** The runs that can have had a part in a result, in its own tree and in the trees that it continues. */
async function findWorkers({ database, caller }: Call, result: RunRecord): Promise<RunRecord[]> {
  const trees = [result, ...(await findContinued(database, result))].map(({ rootRunId }) => rootRunId);
  return (await findEndedJobs(database, trees)).filter(
    (run) => !run.definition.gates && sameSource(run.source, result.source) && controlsRun(caller, run),
  );
}

export async function hadAgent(call: Call, result: RunRecord): Promise<boolean> {
  return !(await findWorkers(call, result)).every(isScript);
}

export async function authorsOf(call: Call, result: RunRecord): Promise<Authors> {
  const { database } = call;
  const runs = await findWorkers(call, result);
  const snapshotIds = runs.flatMap((run) => [run.startSnapshotId ?? [], run.snapshotId ?? []].flat());
  const heads = new Map((await findSnapshots(database, snapshotIds)).map(({ id, head }) => [id, head]));
  const workers = runs.map(
    (run): Worker => ({ run, start: heads.get(run.startSnapshotId ?? ''), head: heads.get(run.snapshotId ?? '') }),
  );
  const { repo, head } = await loadWork(call, result);
  const graph = await readCommitGraph(repo, head);
  const makerOf = makersOf(graph, workers);

  const firsts = firstRunsOf(runs);
  // The result's own agent goes on from the result, whatever has repaired it.
  const latest = new Map([...runs, result].map((run) => [firsts.get(run.id), run]));
  const authorOf = (run: RunRecord | undefined): Author | undefined => {
    const firstRunId = run && firsts.get(run.id);
    return firstRunId ? { author: latest.get(firstRunId) as RunRecord, firstRunId } : undefined;
  };
  const agents = workers.filter(({ run }) => !isScript(run));
  const own = agents.find(({ run }) => run.id === result.id)?.run;
  return {
    main: authorOf(own ?? lastAuthor(graph, agents) ?? lastAuthor(graph, workers)),
    async of(comment) {
      // The history of the repo has only a submodule's link.
      const link = result.source?.submodules?.find(({ path }) => comment.path.startsWith(`${path}/`));
      const commit = await commitBehind(repo, head, graph, link ? { path: link.path, body: comment.body } : comment);
      const maker = commit ? makerOf(commit) : undefined;
      return maker && isScript(maker) ? undefined : authorOf(maker);
    },
  };
}

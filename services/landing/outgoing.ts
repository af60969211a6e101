// What a person's own command needs to know before it pushes a run's work from their checkout.
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { requireWriter } from '../../core/access/repo-access';
import { Refusal } from '../../core/errors';
import { type Contribution, reportOf, titleOf } from '../../core/github/pull-request-text';
import { SecretSearch } from '../../core/host/secret-search';
import { isFolder } from '../../core/repos/repo-url';
import type { RunRecord, Source } from '../../core/runs/run';
import { listed } from '../../core/text';
import { tipLog } from '../../store/repos/branch-tips';
import { findGates } from '../../store/runs/gates';
import { findRun } from '../../store/runs/runs';
import { treeOf } from '../../vcs/push-work';
import { withScratch } from '../../vcs/scratch';
import { fitToPush, SecretInWork } from '../../vcs/secrets';
import type { Scope } from '../../vcs/secrets/scan';
import { Survey } from '../../vcs/survey';
import { controlledRun, readableRun } from '../access/guards';
import type { Call } from '../context';
import { contributionOf } from '../github/contribution';
import { settingsOfRun } from '../repos/repo-file';
import { readableRepo } from '../repos/repos';
import { loadWork } from '../runs/results';

export const outgoing = z.object({
  checkout: z.string(),
  status: z.string(),
  branch: z.string().describe('The branch of the checkout that the run started from.'),
  base: z.string().describe('The commit that the checkout was on.'),
  borrowed: z.array(z.string()).describe('The newest commits of the checkout that the work builds on.'),
  head: z.string().describe('The commit to push, with any secret in its history masked.'),
  isDirty: z.boolean(),
  isEmpty: z.boolean(),
  isChecked: z.boolean(),
  line: z.array(z.string()).describe('The run and those that it continues, newest first.'),
  title: z.string(),
  report: z.string().describe("For a pull request's description."),
});

interface Wording {
  closes?: number;
  isCombined?: boolean;
}

/** Nothing unless the run's repo is a folder. Work with a secret in its files is refused. */
export async function describeOutgoing(
  call: Call,
  runId: string,
  { closes, isCombined }: Wording,
): Promise<z.infer<typeof outgoing> | undefined> {
  const { database, vcs, config } = call;
  const { source } = await readableRun(call, runId);
  if (!source || !isFolder(source.url)) return undefined;
  const run = await controlledRun(call, runId, 'publish');
  requireWriter(call.caller, await readableRepo(call, call.caller, source.name, []));
  if (!run.endedAt) throw new Refusal(409, `run ${runId} is still ${run.status}; wait for it`);
  const { repo, head, conflicts } = await loadWork(call, run);
  if (conflicts.length) throw new Refusal(409, `the work has conflicts in ${listed(conflicts)}`);

  const line = await lineOf(call, run);
  const scopes = await Promise.all(line.map((each) => vcs.secretScope(each)));
  const search = new SecretSearch(scopes.flatMap(({ secrets }) => secrets));
  const reported = line.filter((each) => each === run || each.status === 'succeeded').reverse();
  const contributions = await Promise.all(reported.map((each) => contributionOf(call, each)));
  const isChecked =
    !!(await settingsOfRun(call, run))?.check || (await findGates(database, run, config.limits)).length > 0;
  const base = source.uncommittedOn ?? source.sha;
  return withScratch(repo.mirror, [repo.gitDir], async (gitDir) => {
    const borrowed = [base, ...(await takenLater(call, gitDir, run, source, head))];
    // A branch of the checkout may hold this very work, so only what the run was given counts as searched.
    const scope = { ...(scopes[0] as Scope), upstream: borrowed };
    return {
      ...{ base, borrowed, isChecked, status: run.status, branch: source.branch, isDirty: !!source.uncommittedOn },
      checkout: source.url.startsWith('/') ? source.url : fileURLToPath(source.url),
      head: await fitToPush(gitDir, head, scope).catch((error) => {
        throw error instanceof SecretInWork ? new Refusal(409, error.message) : error;
      }),
      isEmpty: (await treeOf(gitDir, head)) === (await treeOf(gitDir, source.sha)),
      line: line.map(({ id }) => id),
      title: search.maskText(titleOf(contributions[0] as Contribution)),
      report: search.maskText(reportOf(contributions, { closes, combined: isCombined ? { isChecked } : undefined })),
    };
  });
}

/** The newest commits that the agents fetched from the checkout and built on. An empty upstream has dropped them all. */
async function takenLater(call: Call, gitDir: string, run: RunRecord, source: Source, head: string): Promise<string[]> {
  const history = await tipLog(call.database).find(source.url, run.id);
  const survey = new Survey({ branches: new Map(), commits: [], all: new Map() }, history, source);
  return (await survey.changeOf(gitDir, head, { has: [source.sha], targets: [] })).dropped;
}

async function lineOf({ database }: Call, run: RunRecord): Promise<RunRecord[]> {
  const line = [run];
  for (const { originRunId } of line) {
    const origin = originRunId && (await findRun(database, originRunId));
    if (origin && origin.owner === run.owner) line.push(origin);
  }
  return line;
}

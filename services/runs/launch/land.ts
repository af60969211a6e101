import { requireWriter } from '../../../core/access/repo-access';
import type { Repo } from '../../../core/config';
import { type ArgumentPath, Refusal } from '../../../core/errors';
import { harnessesOf } from '../../../core/harnesses/harnesses';
import { type LandPlan, type LandRequest, NO_CHECK } from '../../../core/landing/landing';
import { requireMergeRight } from '../../../core/landing/merge-rights';
import { closedBy } from '../../../core/network/network';
import { matchesBranch } from '../../../core/repos/branches';
import { noSuchBranch } from '../../../core/repos/new-branch';
import { pickFields, type StepDefinition } from '../../../core/runs/definition';
import type { Source } from '../../../core/runs/run';
import { refusalAt } from '../../../core/schema';
import { type Gate, SETUP_FIELDS } from '../../../core/verdicts/gates';
import { hasSwarm } from '../../../store/swarms/swarms';
import type { Call } from '../../context';
import { admitRemote } from '../../landing/remote';
import { readableRepo } from '../../repos/repos';
import { refuseUncommitted } from '../../repos/uncommitted';

const DEFAULT_REPAIRS = 2;

/** The run that is to land, or the plan of one. */
export interface Landed {
  source: Source | undefined;
  definition: StepDefinition;
  /** The repo with what its file adds. */
  settings: Repo | undefined;
  /** The run itself, or a pipeline's last step. The request's check is set up as that was. */
  like: { harness: string; definition: StepDefinition };
  /** No agent chose the definition of `like`. */
  isPersons: boolean;
  /** It has a check, or one of its steps has. */
  isChecked: boolean;
}

/** The repo's check is set up as the repo says. If that gives no `setup`, a person's launch fills the gap, but no agent's. */
function repoGateOf(repo: Repo, { like, isPersons }: Landed, checkSeconds: number): Gate {
  const launch: Partial<StepDefinition> = isPersons && !repo.setup ? like.definition : {};
  return {
    checks: repo.check ? [repo.check] : [],
    checkSeconds,
    ...pickFields(launch, SETUP_FIELDS),
    ...pickFields(repo, SETUP_FIELDS),
    services: { ...launch.services, ...repo.services },
    env: { ...launch.env, ...repo.env },
    secrets: [...new Set([...(repo.secrets ?? []), ...(launch.secrets ?? [])])],
    harness: like.harness,
  };
}

/** Checks that the caller may land there. The queue adds the run's own checks. */
export async function planLanding(
  call: Call,
  request: LandRequest,
  landed: Landed,
  path: ArgumentPath,
): Promise<LandPlan> {
  const { source, like } = landed;
  const { caller, config } = call;
  if (call.noLanding) throw call.noLanding;
  if (!source) throw refusalAt(path, 'only work on a repo can be landed');
  const configured = await readableRepo(call, caller, source.name, path);
  const repo = landed.settings ?? configured;
  requireWriter(caller, repo);
  requireMergeRight(caller, 'land a change');
  if (repo.url !== source.url)
    throw new Refusal(409, `repo ${repo.name} has another url now than when the run started`);
  const { branch = source.branch, repairs = DEFAULT_REPAIRS, check, checkSeconds, message, remote } = request;
  if (caller.run && (await hasSwarm(call.database, source.url, branch, caller.run.id)))
    throw new Refusal(403, `${branch} is a swarm's branch; its agents land their work with git push`);
  // An agent that chose its own check could put anything on any branch. A repo's file grants no such right.
  if (caller.run && !configured.check && !matchesBranch(repo.pushBranches ?? [], branch))
    throw new Refusal(
      403,
      `a run can land on ${branch} only if repo ${repo.name} has a check of its own in the plane's config; ask a person to land it`,
    );
  if (!repo.check && !check && !landed.isChecked)
    throw refusalAt(
      [...path, 'check'],
      'is required, as neither the repo nor the run has one; "true" lands the change untested',
    );
  if (!harnessesOf(config).some(({ name }) => name === 'shell'))
    throw new Refusal(409, "checks run on the shell harness; add it to the plane's harnesses");
  if (remote) await admitRemote(call, source, branch, remote);
  else await admitBranch(call, source, branch, request, path);

  const seconds = config.limits.checkSeconds;
  const { setupHosts, env, secrets, checkSeconds: ownSeconds = seconds } = like.definition;
  // "true" needs no setup, and must not fail for one.
  const environment =
    check === NO_CHECK
      ? { env: {}, secrets: [] }
      : { ...pickFields(like.definition, SETUP_FIELDS), setupHosts, env, secrets, harness: like.harness };
  const asked = { checks: check ? [check] : [], checkSeconds: ownSeconds, ...environment };
  return {
    ...{ branch, repairs, message, checkSeconds, remote },
    gates: [repoGateOf(repo, landed, seconds), asked],
    network: closedBy(repo.network),
    topOfBatchOnly: repo.testEachCommit === false || undefined,
    untested: check === NO_CHECK && !caller.run,
    protect: [...new Set([...(repo.protect ?? []), ...(landed.definition.protect ?? [])])],
  };
}

/** Refuses a branch of the repo's upstream that the change could not be pushed to. */
async function admitBranch(
  call: Call,
  source: Source,
  branch: string,
  request: LandRequest,
  path: ArgumentPath,
): Promise<void> {
  const mirror = call.vcs.mirror(source.url);
  await mirror.upstream.requirePushable(branch);
  if ((!request.branch || request.newBranch === false) && !(await mirror.hasBranch(branch)))
    throw request.branch
      ? noSuchBranch(source.name, branch)
      : refusalAt(
          [...path, 'branch'],
          `is required, as the run started from ${branch}, which is no branch of ${source.name}`,
        );
  if (source.uncommittedOn) await refuseUncommitted(call, source, branch, await mirror.tip(branch));
}

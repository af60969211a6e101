import { requireWriter } from '../../core/access/repo-access';
import { Refusal } from '../../core/errors';
import { harnessesOf } from '../../core/harnesses/harnesses';
import { newId, sha256 } from '../../core/host/ids';
import { branchName, matchesBranch } from '../../core/repos/branches';
import { pickFields } from '../../core/runs/definition';
import { parseOrRefuse, refusalAt } from '../../core/schema';
import { type AgentRole, defaultBranchOf } from '../../core/swarms/rules';
import type { Swarm, SwarmArguments } from '../../core/swarms/swarm';
import { PROGRESS_FILE } from '../../core/swarms/task-claims';
import { SETUP_FIELDS } from '../../core/verdicts/gates';
import { findAnswer, once } from '../../store/idempotency';
import { putWebhook } from '../../store/notifications/webhooks';
import { findSwarmOn, insertSwarm, wakeSwarm } from '../../store/swarms/swarms';
import { inheritHandovers, setCount } from '../../store/swarms/turns';
import { git } from '../../vcs/git';
import { isAncestor } from '../../vcs/scratch';
import { prepareBranch } from '../../vcs/swarm-branch';
import type { Call, ServiceContext } from '../context';
import { planWebhook } from '../notifications/webhooks';
import { settingsAt } from '../repos/repo-file';
import { readableRepo, resolveSource } from '../repos/repos';
import { launch } from '../runs/launch';
import { isAnySwarmImageAllowed, refuseUnlessImagesAllowed } from '../runs/launch/images';
import { claimsAt } from './branch';
import { environmentOf } from './environment';

/** A script takes no model, though it can still read the one that the file names. */
export function harnessArguments({ config }: ServiceContext, { harness, model }: AgentRole): Omit<AgentRole, 'role'> {
  return { harness, model: isAgent(config, harness) ? model : undefined };
}

export function isAgent(config: ServiceContext['config'], harness: string): boolean {
  return harnessesOf(config).find(({ name }) => name === harness)?.agent ?? true;
}

export function refuseTooManyAgents({ config }: Call, count: number): void {
  const { maxRunningPerUser } = config.limits;
  if (count > maxRunningPerUser)
    throw refusalAt(
      ['count'],
      `${count} agents cannot run at once, as limits.maxRunningPerUser is ${maxRunningPerUser}; ask for fewer, or raise the limit`,
    );
}

function branchTaken({ id, branch }: Pick<Swarm, 'id' | 'branch'>): Refusal {
  return new Refusal(409, `swarm ${id} is at work on ${branch} already; stop it first, or name another branch`);
}

/** Checks at once all that could later refuse a turn, then readies the branch and stores the swarm. Returns its id. */
export async function startSwarm(call: Call, args: SwarmArguments): Promise<string> {
  const { caller, database, vcs, idempotency } = call;
  const answered = idempotency && (await findAnswer<string>(database, idempotency));
  if (answered) return answered;

  const { name, count, roles, prompt, checks, checkSeconds, image, endAt, budgetUsd, webhookUrl } = args;
  refuseTooManyAgents(call, count);
  if (endAt !== undefined && endAt <= Date.now()) throw refusalAt(['endAt'], 'has passed; give a later time');
  const known = await readableRepo(call, caller, args.repo, ['repo']);
  requireWriter(caller, known);
  const { url } = known;
  const branch = args.branch ?? parseOrRefuse(branchName, defaultBranchOf(name));
  const earlier = await findSwarmOn(database, url, branch);
  if (earlier && !earlier.endedAt) throw branchTaken(earlier);
  const mirror = vcs.mirror(url);
  await mirror.upstream.requirePushable(branch);
  const source = await resolveSource(call, { ...known, ref: args.ref ?? known.ref }, args.sha);
  const repo = await settingsAt(call, known, source.sha);
  const { env = {}, secrets = [] } = repo;
  if (!isAnySwarmImageAllowed(call)) refuseUnlessImagesAllowed(call, { image }, [repo], (path) => path);
  const environment = environmentOf(call, { image: image ?? repo.image, packages: args.packages });

  const harnesses = [{ harness: 'shell' }, ...roles.map((role) => harnessArguments(call, role))];
  for (const harness of new Map(harnesses.map((harness) => [JSON.stringify(harness), harness])).values())
    await launch(call, 'run', {
      ...harness,
      repo: repo.name,
      sha: source.sha,
      network: args.network,
      dryRun: true,
    });
  if (!prompt.trim()) throw refusalAt(['prompt'], 'cannot be blank; say what the agents are to build');

  const tip = await mirror.tip(branch);
  const isOpen = matchesBranch(['swarm/*', ...(repo.pushBranches ?? [])], branch);
  if (tip && !isOpen && !(await isAncestor(mirror.gitDir, source.sha, tip)))
    throw new Refusal(
      409,
      `${branch} lacks commits of ${source.branch}, which would reach it untested; land those first, or start from ${branch}`,
    );
  // The PROGRESS.md of a folder that is not the repo may be only the template, so the repo's own file wins.
  const hasOwnNotes = args.folder !== url && (await git(mirror.gitDir, ['ls-tree', source.sha, PROGRESS_FILE]));

  const hookName = `swarm-${sha256(`${url}\n${branch}`).slice(0, 12)}`;
  const hook =
    webhookUrl && (await planWebhook(call, { name: hookName, url: webhookUrl, scope: 'named' }, ['webhookUrl']));

  const head = await prepareBranch(mirror, branch, source.sha, hasOwnNotes ? undefined : args.progress);
  const claims = await claimsAt(mirror.gitDir, await mirror.commit(head));
  const protect = [...new Set([...(repo.protect ?? []), ...(args.protect ?? [])])];
  const gate = {
    checks: [...new Set([...checks, repo.check].flatMap((check) => (check?.trim() ? check : [])))],
    ...pickFields(repo, SETUP_FIELDS),
    ...{ checkSeconds, setup: args.setup ?? repo.setup, env, secrets, protect, ...environment },
  };
  const { description, folder, done, author, backoffSeconds, pauseAfter, keepTurns, maxTurns } = args;
  const plan = { description, folder, done, author, backoffSeconds, pauseAfter, keepTurns, maxTurns, roles, gate };
  const starts = [source.sha];
  for (const sha of (tip && earlier?.plan.starts?.toReversed()) || [])
    if (!(await isAncestor(mirror.gitDir, sha, source.sha))) starts.unshift(sha);
  const id = newId('swarm');
  const swarm = {
    ...{ id, name, owner: caller.user, via: caller.via, repo: repo.name, url, branch, base: source.branch },
    ...{
      plan: { ...plan, starts, network: args.network, allow: args.allow, webhooks: hook ? [hookName] : [] },
      prompt,
      count,
      budgetUsd,
      endAt,
      head,
      claims,
    },
  };
  return database.transaction((transaction) =>
    once(transaction, idempotency, async () => {
      if (!(await insertSwarm(transaction, swarm)))
        throw branchTaken((await findSwarmOn(transaction, url, branch)) ?? swarm);
      if (hook) await putWebhook(transaction, hook);
      await setCount(transaction, id, count);
      if (earlier?.owner === caller.user) await inheritHandovers(transaction, id, earlier.id);
      await wakeSwarm(transaction, id);
      return id;
    }),
  );
}

import { Refusal } from '../../core/errors';
import { newId } from '../../core/host/ids';
import { SecretSearch } from '../../core/host/secret-search';
import type { Landing, LandPlan } from '../../core/landing/landing';
import { MAX } from '../../core/limits';
import type { Source } from '../../core/runs/run';
import { headlineOf } from '../../core/runs/title';
import type { Swarm, TurnId } from '../../core/swarms/swarm';
import { storable } from '../../core/text';
import { findSecrets } from '../../store/access/run-secrets';
import { putBlob } from '../../store/blobs';
import { enqueue, findLanding, findLandingsOf, landingTopic } from '../../store/landing/landings';
import { insertSnapshot } from '../../store/repos/snapshots';
import { readCheckTail } from '../../store/runs/checks';
import { getRun, lockRun } from '../../store/runs/runs';
import { git } from '../../vcs/git';
import { refuseDropped, refuseJjConflicts } from '../../vcs/push';
import { isAncestor } from '../../vcs/scratch';
import { locksIn, newCommits } from '../../vcs/swarm-branch';
import { thinPack } from '../../vcs/thin-pack';
import { UpstreamError } from '../../vcs/upstream';
import type { ServiceContext } from '../context';
import { announceMove, tooManyClaims } from './branch';
import type { Member } from './guards';

export function landPlanOf({ branch, plan }: Swarm, { swarmId, agent, number }: TurnId): LandPlan {
  return { branch, gates: [plan.gate], allow: plan.allow, repairs: 0, turn: { swarmId, agent, number } };
}

export interface SwarmPush {
  /** Holds the commits. */
  gitDir: string;
  tip?: string;
  to?: string;
  signal: AbortSignal;
}

/**
 * Takes an agent's push to its swarm's branch. Claims and notes go straight in, and code goes through the merge queue.
 * A push that is sent again waits for the same landing. Returns, once the branch has the change, what to tell the agent.
 */
export async function pushToSwarm(
  context: ServiceContext,
  member: Member,
  push: SwarmPush,
): Promise<string | undefined> {
  const { swarm } = member;
  const { gitDir, tip, to, signal } = push;
  if (!tip || !to) throw new Refusal(403, `${swarm.branch} is the swarm's branch, so only it can make or delete that`);
  if (await isAncestor(gitDir, to, tip)) return undefined;
  const { length: claims } = await locksIn(gitDir, to);
  // A branch that has too many already must still take the pushes that free them.
  if (claims > MAX.claims && claims > (await locksIn(gitDir, tip)).length) throw tooManyClaims();

  const commits = await newCommits(gitDir, tip, to);
  if (commits.length < MAX.countedCommits && !commits.some(({ isCode }) => isCode)) {
    // Claims are never merged: an agent that is behind may be claiming a task that has just been finished.
    const behind = new Refusal(409, 'fetch first');
    if (!(await isAncestor(gitDir, tip, to))) throw behind;
    const survey = await context.vcs.survey(swarm.url, await getRun(context.database, member.turn.runId));
    if (survey.refs.branches.get(swarm.branch) !== tip) throw behind;
    await refuseDropped(gitDir, survey, { branch: swarm.branch, from: tip, to });
    const { upstream } = context.vcs.mirror(swarm.url);
    await upstream.push(gitDir, swarm.branch, tip, to).catch((error) => {
      throw error instanceof UpstreamError && error.kind === 'stale' ? behind : error;
    });
    await announceMove(context, swarm.id).catch((err) => context.database.log.warn({ err }, 'cannot read a branch'));
    return undefined;
  }

  const { id } = await enqueuePush(context, member, gitDir, to);
  const read = async (): Promise<Landing> => (await findLanding(context.database, id)) as Landing;
  const landing = await context.wakeups.until([landingTopic(id)], read, ({ endedAt }) => !!endedAt, { signal });
  if (landing.state === 'landed')
    return landing.sha === to
      ? undefined
      : `Your change landed as ${landing.sha?.slice(0, 12)}. Run "git pull --rebase" before you go on.`;
  const { reason = '', checkRunId = '' } = landing;
  const output = reason.startsWith('the check failed') ? await readCheckTail(context.database, checkRunId) : '';
  throw new Refusal(409, `${reason}\n${output}`);
}

async function enqueuePush(
  { config, database }: ServiceContext,
  { swarm, turn }: Member,
  gitDir: string,
  head: string,
): Promise<Landing> {
  const earlier = (await findLandingsOf(database, [turn.runId])).find(
    ({ pushed, state }) => pushed?.head === head && state !== 'failed' && state !== 'cancelled',
  );
  if (earlier) return earlier;
  await refuseJjConflicts(gitDir, head);
  const pusher = await getRun(database, turn.runId);
  const { sha: base } = pusher.source as Source;
  const message = await git(gitDir, ['log', '-1', '--no-merges', '--format=%s', head, '--', '.', ':!current_tasks']);
  const subject = storable(headlineOf(new SecretSearch(await findSecrets(database, config, pusher)).maskText(message)));
  const snapshot = { id: newId('snap'), rootRunId: turn.runId, head, parents: [], conflicts: [] };
  await putBlob(database, snapshot.id, thinPack(gitDir, head, [base]));
  const landing = await database.transaction(async (transaction) => {
    const run = await lockRun(transaction, turn.runId);
    await insertSnapshot(transaction, snapshot);
    // The claims of a turn that has ended may be someone else's by now.
    if (run.endedAt || run.killReason !== undefined) return undefined;
    return enqueue(transaction, run, landPlanOf(swarm, turn), { head, snapshotId: snapshot.id, subject });
  });
  if (!landing) throw new Refusal(409, 'the turn has ended');
  return landing;
}

import { controlsRun } from '../../core/access/callers';
import { canWriteRepo } from '../../core/access/repo-access';
import { Refusal } from '../../core/errors';
import { locate } from '../../vcs/github';
import type { Call } from '../context';
import { allRepos } from '../repos/repos';
import { hadAgent } from '../reviews/authors';
import { refuseUnlessContinuable } from '../runs/launch/follow-up';
import { managedRun, partyFor, readableRun } from './guards';

async function passes(guard: () => unknown): Promise<boolean> {
  try {
    await guard();
    return true;
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}

export type RunRights = Record<'control' | 'decide' | 'followUp' | 'review' | 'writeRepo' | 'pullRequest', boolean>;

/** What the guards would let the caller do with a run, so that a client offers no more than that. */
export async function rightsOverRun(call: Call, runId: string): Promise<RunRights> {
  const run = await readableRun(call, runId);
  const repo = (await allRepos(call)).find(({ name }) => name === run.source?.name);
  const controls = controlsRun(call.caller, run);
  const writeRepo = !!repo && canWriteRepo(call.caller, repo);
  const followUp = controls && (writeRepo || !run.delivery.land);
  return {
    control: controls,
    decide: await passes(() => managedRun(call, runId, 'approve')),
    followUp,
    review: followUp && (await passes(() => refuseUnlessContinuable(call, run))) && (await hadAgent(call, run)),
    writeRepo,
    pullRequest: controls && !!repo && writeRepo && (await passes(() => locate(call.config, repo))),
  };
}

export async function mayPost(call: Call, partyId: string): Promise<boolean> {
  await partyFor(call, partyId, 'read');
  return passes(() => partyFor(call, partyId, 'write'));
}

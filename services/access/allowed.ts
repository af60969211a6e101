import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { controlsRun } from '../../core/access/callers';
import { canWriteRepo } from '../../core/access/repo-access';
import { Refusal } from '../../core/errors';
import { isFolder } from '../../core/repos/repo-url';
import type { RunRecord } from '../../core/runs/run';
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

function isCheckout(url: string): boolean {
  return isFolder(url) && existsSync(join(url.startsWith('/') ? url : fileURLToPath(url), '.git'));
}

export type RunRights = Record<
  'control' | 'decide' | 'followUp' | 'writeRepo' | 'pullRequest' | 'fromCheckout',
  boolean
>;

/** What the guards would let the caller do with a run, so that a client offers no more than that. */
export async function rightsOverRun(call: Call, runId: string): Promise<RunRights> {
  const run = await readableRun(call, runId);
  const repo = (await allRepos(call)).find(({ name }) => name === run.source?.name);
  const controls = controlsRun(call.caller, run);
  const writeRepo = !!repo && canWriteRepo(call.caller, repo);
  return {
    control: controls,
    decide: await passes(() => managedRun(call, runId, 'approve')),
    followUp: controls && (writeRepo || !run.delivery.land),
    writeRepo,
    pullRequest: controls && !!repo && writeRepo && (await passes(() => locate(call.config, repo))),
    fromCheckout: controls && !!repo && writeRepo && isCheckout(repo.url),
  };
}

export async function mayPost(call: Call, partyId: string): Promise<boolean> {
  await partyFor(call, partyId, 'read');
  return passes(() => partyFor(call, partyId, 'write'));
}

/** Whether a review of the run as it stands would reach an agent. */
export async function mayReview(call: Call, run: RunRecord): Promise<boolean> {
  const { followUp } = await rightsOverRun(call, run.id);
  return followUp && (await passes(() => refuseUnlessContinuable(call, run))) && hadAgent(call, run);
}

import { duration } from '../../core/duration';
import { Client, type ClientOptions, type FlagsFor } from '../client';
import { UsageError } from '../errors';
import { branchOf, describeLanding, followLanding } from '../follow-landing';
import { excerpt, hintIfNoEffect, listing, note, result, resultOfAction } from '../output';
import { confirmingNewBranch } from '../questions/new-branch';

type LandFlags = FlagsFor<'repo.land', ['branch', 'check', 'repairs', 'message']> & {
  detach?: boolean;
  remote?: string;
};

export async function land(runId: string, flags: LandFlags): Promise<void> {
  const { branch, check, repairs, message } = flags;
  const client = new Client(flags);
  if (flags.remote !== undefined) {
    if (flags.detach) throw new UsageError('--remote cannot go with --detach, since this command makes the push');
    const { landOnRemote } = await import('../forge/land');
    const landing = await landOnRemote(client, flags.remote, { runId, branch, check, repairs, message });
    return result(landing, describeLanding(landing));
  }
  const queued = await confirmingNewBranch(branch, (newBranch) =>
    client.call('repo.land', { runId, branch, newBranch, check, repairs, message }),
  );
  hintIfNoEffect(queued);
  if (flags.detach) return result(queued, queued.id);
  const landing = await followLanding(client, queued);
  result(landing, describeLanding(landing));
}

/** For a run that was launched with `land`. */
export async function followLandingOf(client: Client, runId: string): Promise<void> {
  const landing = (await client.call('repo.queue', { runId })).at(-1);
  if (landing) note(describeLanding(await followLanding(client, landing)));
}

export async function queue(flags: ClientOptions & { repo?: string; branch?: string; all?: boolean }): Promise<void> {
  const { repo, branch, all } = flags;
  const landings = await new Client(flags).call('repo.queue', { repo, branch, all });
  listing(landings, 'Nothing is waiting to be landed.', (landing) => ({
    LANDING: landing.id,
    REPO: landing.repo,
    BRANCH: branchOf(landing),
    RUN: landing.runId,
    STATE: landing.state,
    AGE: duration(Date.now() - landing.createdAt),
    DETAIL: excerpt(landing.reason ?? landing.sha?.slice(0, 12), 100),
    CHANGE: excerpt(landing.title, 60),
  }));
}

export async function dequeue(id: string, flags: ClientOptions): Promise<void> {
  const landing = await new Client(flags).call('repo.dequeue', { id });
  resultOfAction(landing, describeLanding(landing));
}

import type { Contribution } from '../../core/github/pull-request-text';
import type { RunRecord } from '../../core/runs/run';
import { findChildren } from '../../store/runs/runs';
import { findPublicTitle } from '../../store/runs/titles';
import type { ServiceContext } from '../context';

/** What a pull request says of a run. */
export async function contributionOf({ database }: ServiceContext, run: RunRecord): Promise<Contribution> {
  if (run.kind !== 'pipeline') return { run, steps: [run] };
  return { run, steps: await findChildren(database, run.id), title: await findPublicTitle(database, run.id) };
}

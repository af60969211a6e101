import type { Cron } from '../../core/crons/cron';
import { isFolder } from '../../core/repos/repo-url';
import type { StepArguments } from '../../core/runs/launch';
import { refusalAt } from '../../core/schema';
import type { Call } from '../context';
import { allRepos } from '../repos/repos';

function reposOf({ repo, agents = [] }: { repo?: string; agents?: StepArguments[] }): string[] {
  return [...(repo ? [repo] : []), ...agents.flatMap((step) => reposOf({ ...step, agents: step.loop?.agents }))];
}

/** The HEAD of a checkout moves whenever its owner switches branches, so a cron names the branch that each is on now. */
export async function withPinnedBranches(call: Call, launch: Cron['launch']): Promise<Cron['launch']> {
  const names = new Set(reposOf(launch));
  const main = launch.repo ?? (names.size === 1 ? [...names][0] : undefined);
  const pinned = { ...launch };
  for (const { name, url, ref = 'HEAD' } of await allRepos(call)) {
    if (!names.has(name) || !isFolder(url) || ((name === main && launch.ref) || ref) !== 'HEAD') continue;
    const mirror = call.vcs.mirror(url);
    const branch = await mirror.upstream.headBranch(mirror.gitDir);
    if (!branch)
      throw refusalAt(['ref'], `is required, as ${name} is not on a branch; name one, or switch to it first`, 409);
    if (name === main) pinned.ref = branch;
    else pinned.branches = { ...pinned.branches, [name]: branch };
  }
  return pinned;
}

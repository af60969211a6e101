// What a launch is refused for, both the first time and when it is repeated.
import { canReadRepo, canUse } from '../../../core/access/callers';
import type { Repo } from '../../../core/config';
import { type ArgumentPath, Refusal } from '../../../core/errors';
import type { HarnessFacts } from '../../../core/harnesses/harnesses';
import { refusalAt, withArgumentPath } from '../../../core/schema';
import { renewBundle } from '../../../store/bundles';
import { pick } from '../../access/pick';
import type { Call } from '../../context';
import { secretValue } from '../secrets';

export function refuseTooDeep({ caller, config }: Call, levels: number): void {
  const { maxDepth } = config.limits;
  const depth = caller.run ? caller.run.ancestors.length - (caller.run.step?.nesting ?? 0) : -1;
  if (depth + levels > maxDepth)
    throw new Refusal(400, `max depth exceeded: limits.maxDepth is ${maxDepth}; do the work in this run`);
}

export function refuseUnlessReady(call: Call, harness: HarnessFacts, path?: ArgumentPath): void {
  const obstacle = call.whyNotReady(harness);
  if (obstacle) throw new Refusal(409, obstacle, path);
}

export async function keepBundle({ database }: Call, digest: string, path: ArgumentPath): Promise<void> {
  if (!(await renewBundle(database, digest)))
    throw refusalAt(path, `the plane has no bundle ${digest}; upload it with "metaprompt promote"`, 404);
}

/** A run can always name its own repo, which is also its children's default. */
export function allowedRepo<Known extends Repo>(
  { caller }: Call,
  repos: Known[],
  name: string | undefined,
  path: ArgumentPath,
): Known | undefined {
  const own = caller.run?.source?.name;
  if (name === undefined || name === own) return repos.find((repo) => repo.name === own);
  return pick('repo', name, repos, (repo) => canReadRepo(caller, repo), path);
}

/** A repo's own secrets go to every run on it. A run can pass on only those that it holds. */
export function allowedSecrets(
  { caller, config }: Call,
  repo: Repo | undefined,
  asked: string[],
  path: ArgumentPath,
): string[] {
  const names = [...new Set([...(repo?.secrets ?? []), ...asked])];
  const mayUse = (secret: (typeof config.secrets)[number]): boolean =>
    !!repo?.secrets?.includes(secret.name) ||
    (caller.run ? caller.run.definition.secrets.includes(secret.name) : canUse(caller, secret));
  for (const name of names) {
    const secret = pick('secret', name, config.secrets, mayUse, path);
    withArgumentPath(path, () => secretValue(secret));
  }
  return names;
}

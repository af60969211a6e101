import type { Config } from '../../../core/config';
import type { ArgumentPath } from '../../../core/errors';
import type { HarnessFacts } from '../../../core/harnesses/harnesses';
import { resolveModel } from '../../../core/harnesses/models';
import type { Agent } from '../../../core/runs/definition';
import type { StepArguments } from '../../../core/runs/launch';
import { refusalAt, withArgumentPath } from '../../../core/schema';

interface Asked {
  /** The step with its defaults, and what it gives itself. A single run has no `own`. */
  step: StepArguments;
  own?: StepArguments;
  harness: HarnessFacts;
  /** The harness of an entry that names only a model. */
  implied: string;
  path: ArgumentPath;
}

/** Checks a step's `fallback` as its own harness and model are checked, so that a fault shows before it is needed. */
export function resolveFallback(
  config: Config,
  { step, own, harness, implied, path }: Asked,
  use: (name: string, path: ArgumentPath) => { harness: HarnessFacts; prefixHash: string },
): Agent[] | undefined {
  if (!step.fallback?.length) return undefined;
  if (!harness.agent) {
    // A pipeline's default is for its agents.
    if (own && !own.fallback) return undefined;
    throw refusalAt(path, `harness ${harness.name} has no model that could fail; leave it out`);
  }
  return step.fallback.map((given, index) => {
    const at = [...path, index];
    const entry = typeof given === 'string' ? { harness: given } : given;
    if (!entry.harness && !entry.model) throw refusalAt(at, 'needs a harness or a model');
    const { harness: other, prefixHash } = use(entry.harness ?? implied, at);
    if (!other.agent) throw refusalAt(at, `harness ${other.name} is no agent; see harness.list`);
    const model = withArgumentPath(at, () => resolveModel(config, other, entry.model));
    return { harness: other.name, model, effort: entry.effort ?? step.effort, prefixHash };
  });
}

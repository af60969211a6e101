import type { ArgumentPath } from '../../../core/errors';
import { type HarnessFacts, harnessesOf } from '../../../core/harnesses/harnesses';
import { refusalAt } from '../../../core/schema';
import type { Call } from '../../context';

/** The agent that `auto` stands for at this rank. With fewer agents than that, the count starts over. */
export function autoHarness(call: Call, rank: number, path: ArgumentPath): HarnessFacts {
  const { executor, harnesses: listed } = call.config;
  const agents = harnessesOf(call.config).filter(({ agent, only }) => agent && !only);
  const ready = agents.filter((harness) => !harness.unconfigured && !call.whyNotReady(harness));
  // OpenCode can run with no key, on a model that nobody chose. A cluster cannot tell which keys its pods get.
  const chosen = listed
    ? ready
    : ready.filter(({ name }) => (executor === 'local' ? name !== 'opencode' : name === 'claude-code'));
  const choices = chosen.length ? chosen : ready;
  if (choices.length === 0)
    throw refusalAt(path, 'no agent is ready on this plane; "metaprompt doctor" says what each lacks', 409);
  return choices[(rank - 1) % choices.length] as HarnessFacts;
}

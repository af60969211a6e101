import type { Landing } from '../landing/landing';
import type { PickRule } from './candidates';

/** Who made a run, and why. A follow-up or a repair has an origin of its own. */
export type RunOrigin =
  /** A person, an agent or a trigger asked for the run, or for its pipeline. */
  | { kind: 'call' }
  | { kind: 'cron'; name: string }
  /** It starts from the end of this turn of `originRunId`. */
  | { kind: 'fork'; turn: number }
  /** A person goes on by hand with a run that has ended. */
  | { kind: 'takeover' }
  | { kind: 'swarm-turn'; swarmId: string; agent: number }
  | { kind: 'swarm-done-check'; swarmId: string }
  | { kind: 'queue-check' | 'queue-repair'; queue: Pick<Landing, 'queueId' | 'repo' | 'branch'> }
  | { kind: 'pull-request-check'; jobId: string }
  /** The parent started the run after all its steps, to check or to repair their merged result. */
  | { kind: 'final-check' | 'final-repair' }
  /** One try at `step`, or the judge of those tries. Its own failure fails nothing. */
  | { kind: 'candidate' | 'judge'; step: string }
  /** A step with candidates. It has no process, and takes the result that `pick` or a judge chooses. */
  | { kind: 'choice'; pick: PickRule };

/** The step that a run is a candidate or the judge for. */
export function contestedStep(origin: RunOrigin): string | undefined {
  return 'step' in origin ? origin.step : undefined;
}

/** What a run is for, in words, unless somebody simply asked for it. */
export function purposeOf(origin: RunOrigin): string | undefined {
  if (origin.kind === 'cron') return `cron ${origin.name}`;
  if (origin.kind === 'fork') return `fork at turn ${origin.turn}`;
  if (origin.kind === 'swarm-turn') return `turn of agent-${origin.agent} in ${origin.swarmId}`;
  if (origin.kind === 'swarm-done-check') return `done command of ${origin.swarmId}`;
  if ('queue' in origin) return `${origin.kind} for ${origin.queue.branch}`;
  if ('jobId' in origin) return `check for ${origin.jobId}`;
  return origin.kind === 'call' ? undefined : origin.kind;
}

export function finalRole({ kind }: RunOrigin): 'check' | 'repair' | undefined {
  return kind === 'final-check' ? 'check' : kind === 'final-repair' ? 'repair' : undefined;
}

import type { Limits } from '../config/limits';
import type { FinalStatus, RunRecord } from './run';

/** How an attempt ended. Its words (summary, reason) stay in Postgres. */
export const ATTEMPT_ENDS = [
  'succeeded',
  /** The harness or the setup command failed. */
  'failed',
  /** It failed in a way that trying again cannot mend, such as a refused key. */
  'fatal',
  /** The runner obeyed a request to stop. */
  'stopped',
  'deadline',
  /** The runner died or went silent. */
  'lost',
  /** The plane chose to interrupt it, or left it alone for too long. */
  'paused',
  /** A rate limit or an overloaded model. It is resumed after a while, and holds no slot meanwhile. */
  'throttled',
  /** It called `self.suspend`. */
  'suspended',
  /** The plane suspended it in a long wait. */
  'waiting',
  /** Its model could not be had, and the run goes on with a fallback. Or a verdict goes on in its next image. */
  'switched',
  /** A person had its terminal, and has left. */
  'handed-back',
] as const;

export type AttemptEndKind = (typeof ATTEMPT_ENDS)[number];

export interface AttemptEnd {
  attempt: number;
  kind: AttemptEndKind;
  /** The workspace may hold work that was never uploaded. */
  unsaved: boolean;
}

export interface RunPolicy {
  maxAttempts: number;
  retries: number;
  /** A lost attempt ends the run. That is so for a swarm's turn, since its agent goes on with a new turn. */
  endsWhenLost?: boolean;
}

export function policyOf({ definition, origin }: RunRecord, { maxAttempts }: Limits): RunPolicy {
  return { maxAttempts, retries: definition.retries, endsWhenLost: origin.kind === 'swarm-turn' };
}

/** Where a final run's reason comes from. */
export type Cause = 'attempt' | 'kill' | 'deadline' | 'expired' | 'max-attempts';

export type NextStep = { action: 'launch'; delayMs: number } | { action: 'finish'; status: FinalStatus; cause: Cause };

const finish = (status: FinalStatus, cause: Cause): NextStep => ({ action: 'finish', status, cause });

/** What a run does once its attempts so far have all ended. */
export function nextStep(
  policy: RunPolicy,
  ends: readonly AttemptEnd[],
  stop?: 'kill' | 'deadline' | 'expired',
): NextStep {
  const last = ends.at(-1);
  const count = (...kinds: AttemptEndKind[]): number => ends.filter(({ kind }) => kinds.includes(kind)).length;

  if (stop === 'kill') return finish('cancelled', 'kill');
  if (stop === 'expired') return finish('failed', 'expired');
  if (!last) return { action: 'launch', delayMs: 0 };
  // A step that ended in time while the plane was away is not late.
  if (last.kind === 'succeeded') return finish('succeeded', 'attempt');
  if (last.kind === 'fatal' || (last.kind === 'lost' && policy.endsWhenLost)) return finish('failed', 'attempt');
  if (last.kind === 'failed' && count('failed') > policy.retries) return finish('failed', 'attempt');
  if (stop === 'deadline' || last.kind === 'deadline') return finish('failed', 'deadline');
  if (count('failed', 'lost', 'suspended') >= policy.maxAttempts) return finish('failed', 'max-attempts');
  // The first retry is immediate; a runner that keeps dying must not spin.
  const delayMs = last.kind === 'lost' ? Math.min(30_000, 250 * (2 ** (count('lost') - 1) - 1)) : 0;
  return { action: 'launch', delayMs };
}

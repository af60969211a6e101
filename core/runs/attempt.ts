import type { Outcome } from '../protocol/runner';

export interface Attempt {
  runId: string;
  attempt: number;
  /** The attempt only uploads the work that an earlier attempt left. */
  salvage: boolean;
  /** The model proxy runs in another container than the runner. */
  remoteProxy: boolean;
  /** It opens a terminal for a person, in place of the harness. */
  takenOver: boolean;
  runnerHash?: string;
  stopping: boolean;
  outcome?: Outcome;
  unsaved: boolean;
  createdAt: number;
  launchedAt?: number;
  claimedAt?: number;
  seenAt?: number;
  /** The sum of the runner's silences of over a minute. They count as the machine's sleep, and not as work. */
  awayMs: number;
  endedAt?: number;
}

import type { HarnessFacts } from '../../core/harnesses/harnesses';
import type { Outcome } from '../../core/protocol/runner';
import type { ObjectNames, RunRecord } from '../../core/runs/run';

export interface Launch {
  run: RunRecord;
  harness: HarnessFacts;
  attempt: number;
  /** The runner will only upload the work that an earlier attempt left. */
  salvage: boolean;
  /** The same on every call for one attempt. */
  launchToken: string;
  /** Only for an attempt whose model proxy is apart from its runner. */
  ledgerToken?: string;
  /** How the attempt before this one ended, if there was one. */
  previous?: Outcome;
}

export interface RunWithAttempt {
  run: RunRecord;
  liveAttempt?: number;
  /** `launch` has returned for the live attempt, or a runner has claimed it. */
  launched: boolean;
  claimed: boolean;
}

/** What an executor needs from the rest of the plane. Every call is safe to repeat. */
export interface ExecutorPlane {
  /**
   * Ends an attempt whose runner will not report. Use `lost` to have it retried, `fatal` to fail
   * the run, and `paused` for a retry that does not count. Does nothing if it has already ended.
   */
  attemptEnded(runId: string, attempt: number, outcome: Outcome): Promise<void>;
  kill(runId: string, reason: string): Promise<void>;
  /** The runs that exist among these ids, each with its live attempt, in one query. */
  lookUp(runIds: string[]): Promise<Map<string, RunWithAttempt>>;
  /** The ids of the runs that have a live attempt. */
  liveRunIds(): Promise<string[]>;
  /**
   * Puts a line about an attempt in its run's log, unless it was the last such line. With `queued`,
   * a run whose attempt is live and unclaimed shows as queued.
   */
  notice(runId: string, attempt: number, text: string, queued?: boolean): Promise<void>;
}

/** There is no room at present, so the run shows as queued and the launch is tried again. */
export class NoRoom extends Error {}

export const DISK_IS_FULL = "the disk is full under the worker's home folder; the run starts once there is room";

/**
 * Starts runners and notices when they die. A `Refusal` from `launch` fails the run with its
 * message; any other error is retried.
 */
export interface Executor {
  /** Set where a run's files belong to one machine: later attempts then go to its task queue. */
  readonly host?: string;
  /** Why this harness cannot run here, where that can be told before a launch. */
  whyNotReady(harness: HarnessFacts): string | undefined;
  /** Why no image can run here. */
  whyNoImages?(): string | undefined;
  /** Whether this harness's model proxy runs apart from its runner. */
  hasRemoteProxy?(harness: HarnessFacts): boolean;
  /** The run has been on another host since it was here, so what it left here before `attempt` is out of date. */
  dropOlderFiles?(run: RunRecord, attempt: number): Promise<void>;
  /** Idempotent on run id and attempt. Ends whatever an earlier attempt of the run left running. */
  launch(launch: Launch): Promise<ObjectNames | undefined>;
  /** Ends an attempt's processes by force. */
  abort(run: RunRecord, attempt: number): Promise<void>;
  /** The run's status has changed to one that is not final. */
  statusChanged?(run: RunRecord): Promise<void>;
  /**
   * The run, given with its final status, is about to be recorded as such. Returns whether its
   * workspace is deleted; one that holds `unsaved` work may be kept.
   */
  release(run: RunRecord, unsaved: boolean): Promise<boolean>;
  /** Starts watching, and resolves once runners that died unwatched have been reported. */
  start(plane: ExecutorPlane): Promise<void>;
  /** Stops watching. Runners go on. */
  close(): Promise<void>;
}

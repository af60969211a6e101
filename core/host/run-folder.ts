// Files in a run's folder that both the runner and the local executor know. No command of the run can see them.

/** Holds `{attempt, reason}` once a runner has been halted on purpose, so that its death is no fault. */
export const HALT_FILE = 'halted.json';
export const HALT_SIGNAL = 'SIGUSR2';

/** Where a setup is tried on the base. It never holds work. */
export const BASE_COPY_FOLDER = 'base-copy';

/** Exists once setup has succeeded, and holds the variables that it exported. */
export const SET_UP_FILE = 'set-up';

/** The exit code of a runner that has met a full disk. */
export const FULL_DISK_CODE = 4;

export interface Halt {
  attempt: number;
  reason: string;
}

/** What all processes of one attempt carry. */
export function processMark(runId: string, attempt: number): string {
  return `${runId}/${attempt}/`;
}

/** Ends the mark of the runner's own git commands. */
export const GIT_MARK = 'git';

/** A session's terminal. A client sends an `AttachRequest` as one line, and then it carries raw bytes. */
export const ATTACH_SOCKET = 'attach.sock';

export interface AttachRequest {
  rows: number;
  columns: number;
  term: string;
  /** `cli`, `shell`, or the name of a CLI. */
  window: string;
}

/** The process title of a runner that has no run yet. */
export const SPARE_TITLE = 'metaprompt-spare';

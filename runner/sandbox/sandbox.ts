import type { Service } from '../../core/runs/launch';

/** A run's folders. */
export interface Paths {
  workspace: string;
  home: string;
  tmp: string;
  /** Downloads that runs share. Commands only read it. */
  cache: string;
  /** The runner writes here and commands only read, so nothing in it can be a trap. */
  share: string;
  /** How the runner's own git commands take and hand over files. */
  exchange: string;
  objects?: string;
}

/** `run` is for the setup command and the harness. `git` is for the runner's own commands, and has no network. */
export type Purpose = 'run' | 'git';

export interface Wrapped {
  argv: string[];
  /** To be called once the command has ended. */
  afterwards?(): void;
}

export interface Sandbox {
  /** The folders as commands see them. */
  paths: Paths;
  /** The command line that runs a shell script inside. */
  wrap(script: string, purpose: Purpose): string[];
  /** Makes a command line of `wrap` start these services too, each from its image. Absent where that is not the runner's job. */
  withServices?(argv: string[], services: Record<string, Service>): Wrapped;
  /** Whether ending the first process ends every other. */
  contains: boolean;
}

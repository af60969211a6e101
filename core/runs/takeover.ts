/** A person has asked for a run's terminal. Until it is handed back, each attempt opens one. */
export interface Takeover {
  by: string;
  since: number;
}

/** The runner's log lines by which `metaprompt takeover` knows when to attach. */
export const TERMINAL_CLOSED = 'the terminal is closed';

export function terminalOpen(attempt: number): string {
  return `the terminal of attempt ${attempt} is open`;
}

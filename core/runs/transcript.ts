export const CHECK_PASSED = 'the check passed';

/** The system lines that begin and end a check. Each is a pattern for both JavaScript and Postgres. */
export const CHECK_LINES = {
  running: '^running the check: ',
  passed: `^${CHECK_PASSED}`,
  failed: '^(attempt \\d+ ended: )?check failed with ',
  interrupted: '^attempt \\d+ ended: ',
};

export type CheckState = keyof typeof CHECK_LINES;

export function checkStateOf(line: string): CheckState | undefined {
  return (Object.keys(CHECK_LINES) as CheckState[]).find((state) => new RegExp(CHECK_LINES[state]).test(line));
}

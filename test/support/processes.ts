import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';

/** The pids of all that a run has started, by the mark in their environment. */
export function processesOf(runId) {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'latin1').includes(`METAPROMPT_PROCESS_MARK=${runId}/`)
        ? [Number(pid)]
        : [];
    } catch {
      return [];
    }
  });
}

/** The local executor's newest runner of a run. */
export function runnerOf(plane, runId) {
  return JSON.parse(readFileSync(join(plane.home, 'runs', runId, 'runner.json'), 'utf8'));
}

/** Shell that waits for `openFileGate`, which works while the plane is down. It needs the sandbox. */
export const fileGate = 'until [ -e /tmp/open ]; do sleep 0.05; done';

export function openFileGate(plane, runId) {
  writeFileSync(join(plane.home, 'runs', runId, 'tmp/open'), '');
}

/** Shell that `loseEveryAttempt` waits for. */
export const SAY_ATTEMPT = 'echo attempt $METAPROMPT_ATTEMPT';

/** Kills a run's runners until it fails. */
export async function loseEveryAttempt(plane, runId) {
  for (let attempt = 1; attempt <= plane.config.limits.maxAttempts; attempt++) {
    await plane.untilOutput(runId, `attempt ${attempt}\n`);
    process.kill(runnerOf(plane, runId).pid, 'SIGKILL');
  }
  expect((await plane.wait(runId)).reason).toBe('max attempts');
}

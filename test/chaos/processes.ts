// The test has a PID namespace to itself, so every process here is one that it has caused.
import { readdirSync, readFileSync } from 'node:fs';

const RUNNER = /^(metaprompt-runner|\S*node \S*runner\.cjs)/;

const commandOf = (pid) => readFileSync(`/proc/${pid}/cmdline`, 'latin1').replaceAll('\0', ' ').trim();
const parentOf = (pid) => /^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))[1];

/** Runners, and the commands of runs. `attempt` is known for the commands. */
export function processesOfRuns() {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const command = commandOf(pid);
      const environment = readFileSync(`/proc/${pid}/environ`, 'latin1');
      const [, markedRunId, attempt] = /METAPROMPT_PROCESS_MARK=(\w+)\/(\d+)/.exec(environment) ?? [];
      const runId =
        markedRunId ??
        /^metaprompt-runner (\w+)/.exec(command)?.[1] ??
        /METAPROMPT_RUN_ID=(\w+)/.exec(environment)?.[1];
      // A runner's child has the runner's command line between fork and exec.
      const isRunner = RUNNER.test(command) && !RUNNER.test(commandOf(parentOf(pid)));
      const isStep = /^\/bin\/sh \S*step\.sh$/.test(command);
      return runId ? [{ pid: Number(pid), command, runId, attempt: Number(attempt), isRunner, isStep }] : [];
    } catch {
      return [];
    }
  });
}

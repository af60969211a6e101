import type { Effect } from '../../../core/protocol/effect';
import { pickFields } from '../../../core/runs/definition';
import type { Run } from '../../../mcp-gateway/tool-types';
import { Client, type FlagsFor } from '../../client';
import { chooseStart, type StartFlags } from '../../current-repo';
import { UsageError } from '../../errors';
import { readPrompt } from '../../input';
import { hintIfNoEffect, plainText, result } from '../../output';
import { confirmingNewBranch } from '../../questions/new-branch';
import { announce, conclude, explainInterrupt, hintIfCapped } from '../../watch';
import { followLandingOf } from '../landing';
import { readLog } from './logs';

const LAUNCH_FLAGS = ['config', 'notify', 'network', 'effort', 'fallback'] as const;
const AGENT_FLAGS = ['harness', 'model', 'tools', 'retries', 'image', 'setup', 'setupSeconds'] as const;
const VERDICT_FLAGS = ['check', 'checkSeconds', 'protect', 'allow'] as const;

export interface LaunchFlags extends FlagsFor<'run.create', typeof LAUNCH_FLAGS>, StartFlags {
  detach?: boolean;
  budget?: number;
}

interface RunFlags extends LaunchFlags, FlagsFor<'run.create', typeof AGENT_FLAGS | typeof VERDICT_FLAGS> {
  land?: string | true;
  env?: string[];
  secret?: string[];
  retries?: number;
  deadline?: number;
}

export async function run(given: string, flags: RunFlags): Promise<void> {
  const prompt = await readPrompt(given);

  const env = flags.env && Object.fromEntries(flags.env.map(parseVariable));
  const client = new Client(flags);
  const source = await chooseStart(client, flags);
  const request = {
    ...pickFields(flags, [...LAUNCH_FLAGS, ...AGENT_FLAGS, ...VERDICT_FLAGS]),
    prompt,
    env,
    secrets: flags.secret,
    activeDeadlineSeconds: flags.deadline,
    budgetUsd: flags.budget,
    ...source,
  };
  const started = await confirmingNewBranch(flags.land, (newBranch) =>
    client.call('run.create', {
      ...request,
      land: typeof flags.land === 'string' && newBranch === false ? { branch: flags.land, newBranch } : flags.land,
    }),
  );
  await followRun(client, started, flags.detach);
  if (flags.land && !flags.detach) await followLandingOf(client, started.id);
}

/** With `since`, it goes on from that line of a run that was not started just now. */
export async function followRun(client: Client, started: Run & Effect, detach = false, since?: number): Promise<void> {
  if (detach) hintIfNoEffect(started);
  if (detach) return result(started, started.id);
  if (since === undefined) announce(started);
  else explainInterrupt(started.id);
  for await (const lines of readLog(client, started.id, since ?? 0, true)) {
    process.stderr.write(plainText(lines.map(({ chunk }) => chunk).join('')));
    for (const { stream, chunk } of lines) if (stream === 'system') hintIfCapped(chunk);
  }
  const ended = await client.call('run.wait', { runId: started.id });
  conclude(ended, { ...ended, noEffect: started.noEffect });
}

function parseVariable(assignment: string): [string, string] {
  const at = assignment.indexOf('=');
  if (at < 1) throw new UsageError(`--env takes NAME=value, not "${assignment}"`);
  return [assignment.slice(0, at), assignment.slice(at + 1)];
}

import { describeLaunch } from '../../core/crons/cron';
import { CallError } from '../../core/protocol/call-error';
import { pickFields } from '../../core/runs/definition';
import { finalCheck, type GraphArguments, graphArguments } from '../../core/runs/launch';
import { strict } from '../../core/schema';
import type { Arguments, Cron } from '../../mcp-gateway/tool-types';
import { Client, type ClientOptions, type FlagsFor } from '../client';
import { chooseStart, type StartFlags } from '../current-repo';
import { UsageError } from '../errors';
import { readPrompt } from '../input';
import { excerpt, facts, listing, result, resultOfAction, table } from '../output';
import { located, readPipeline, repoOf } from '../pipeline-file';

interface OwnerFlags extends ClientOptions {
  owner?: string;
}

const CREATE_FLAGS = ['harness', 'model', 'config', 'network'] as const;

interface CreateFlags extends FlagsFor<'cron.create', typeof CREATE_FLAGS>, StartFlags {
  pipeline?: string;
  input?: Record<string, string>;
  timezone?: string;
  policy?: Arguments<'cron.create'>['concurrencyPolicy'];
  paused?: boolean;
}

/** Swedish writes times as ISO does. */
const timeIn = ({ timezone }: Cron, instant: number): string =>
  new Date(instant).toLocaleString('sv', { timeZone: timezone }).slice(0, 16);
const nextOf = (cron: Cron): string => (cron.nextFireTimes[0] ? timeIn(cron, cron.nextFireTimes[0]) : 'paused');
const taskOf = (cron: Cron): string => excerpt(describeLaunch(cron), 60);
const stateOf = (cron: Cron): string =>
  `${cron.name} ${cron.enabled ? `fires next at ${nextOf(cron)} (${cron.timezone})` : 'is paused'}`;

export async function create(
  name: string,
  schedule: string,
  given: string | undefined,
  flags: CreateFlags,
): Promise<void> {
  if (!given === !flags.pipeline) throw new UsageError('give either a prompt or --pipeline');
  // A saved pipeline that is given by its name is read from the branch at each firing.
  const file = flags.pipeline
    ? await readPipeline(flags.pipeline, strict({ ...graphArguments.shape, finalCheck }), flags, 'plane')
    : undefined;
  const plan: Partial<GraphArguments> = file?.value ?? {
    harness: 'claude-code',
    prompt: await readPrompt(given ?? ''),
  };
  const client = new Client(flags);
  // No commit is pinned, since each firing takes the newest.
  const { repo, ref, cwd } = await chooseStart(client, flags, { ...plan, repo: repoOf(plan) });
  const cron = await client
    .call('cron.create', {
      ...plan,
      name,
      schedule,
      with: flags.input ? { ...plan.with, ...flags.input } : plan.with,
      repo,
      ref,
      cwd,
      concurrencyPolicy: flags.policy,
      enabled: !flags.paused,
      timezone: flags.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
      ...pickFields(flags, CREATE_FLAGS),
    })
    .catch((error) => {
      // The schedule and the flags are not in the file.
      const isInFile = error instanceof CallError && String(error.path?.[0]) in plan;
      throw file && isInFile ? located(error, file) : error;
    });
  result(cron, `${stateOf(cron)}${cron.ref ? `, and starts from ${cron.ref}` : ''}`);
}

export async function list(flags: OwnerFlags & { all?: boolean }): Promise<void> {
  const crons = await new Client(flags).call('cron.list', { owner: flags.owner, all: flags.all });
  listing(crons, 'No crons. Make one with "metaprompt cron create".', (cron) => ({
    NAME: cron.name,
    OWNER: cron.owner,
    SCHEDULE: cron.schedule,
    ZONE: cron.timezone,
    NEXT: nextOf(cron),
    TASK: cron.problem ? `cannot start: ${excerpt(cron.problem, 100)}` : taskOf(cron),
  }));
}

export async function show(name: string, flags: OwnerFlags): Promise<void> {
  const cron = await new Client(flags).call('cron.get', { name, owner: flags.owner });
  const about = facts({
    Schedule: `${cron.schedule} (${cron.timezone})`,
    Policy: cron.concurrencyPolicy,
    Repo: cron.repo,
    Branch: cron.ref,
    Task: taskOf(cron),
    Next: cron.nextFireTimes.map((instant) => timeIn(cron, instant)).join(', ') || 'paused',
    Temporal: cron.temporalUrl,
  });
  const runs = cron.recentRuns.map(({ at, runId = '', status, skipped, summary, reason }) => [
    timeIn(cron, at),
    runId,
    status ?? (skipped ? 'skipped' : 'not started'),
    excerpt(reason ?? summary, 100),
  ]);
  result(cron, about + (runs.length ? `\n\n${table([['FIRED', 'RUN', 'STATUS', 'OUTCOME'], ...runs])}` : ''));
}

export async function trigger(name: string, flags: OwnerFlags): Promise<void> {
  const fired = await new Client(flags).call('cron.trigger', { name, owner: flags.owner });
  result(fired, fired.runId);
}

export async function enable(name: string, enabled: boolean, flags: OwnerFlags): Promise<void> {
  const cron = await new Client(flags).call('cron.enable', { name, owner: flags.owner, enabled });
  resultOfAction(cron, stateOf(cron));
}

export async function remove(name: string, flags: OwnerFlags): Promise<void> {
  result(await new Client(flags).call('cron.delete', { name, owner: flags.owner }), `${name} is deleted`);
}

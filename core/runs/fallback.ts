// When a run goes on with another harness or model, and with which.
import type { Limits } from '../config/limits';
import type { Outcome } from '../protocol/runner';
import { backOff, type EndedAttempt } from './back-off';
import type { Agent } from './definition';
import type { RunRecord } from './run';

export interface Switch {
  /** The last attempt of the agent that was left. */
  attempt: number;
  at: number;
  from: Agent;
  to: Agent;
  reason: string;
  /** When the agent that was left is worth another try. Absent if only a person can mend it. */
  usableAt?: number;
}

type Staffed = Pick<RunRecord, 'harness' | 'definition' | 'switches'>;

export function agentOf({ harness, definition: { model, effort, prefixHash } }: Staffed): Agent {
  return { harness, model, effort, prefixHash };
}

export function withAgent<Run extends Staffed>(run: Run, { harness, model, effort, prefixHash }: Agent): Run {
  return { ...run, harness, definition: { ...run.definition, model, effort, prefixHash } };
}

/** Such as "codex" or "claude-code (opus)". */
export function agentName(harness: string, model = 'default'): string {
  return model === 'default' ? harness : `${harness} (${model})`;
}

function isSame(a: Agent, b: Agent): boolean {
  return a.harness === b.harness && a.model?.id === b.model?.id;
}

/** The run after a switch. Its first agent joins the fallbacks, so that what continues the run has them all. */
export function switched<Run extends Staffed>(run: Run, change: Switch): Run {
  const { definition, switches = [] } = run;
  const fallback = [...(switches.length ? [] : [change.from]), ...(definition.fallback ?? [])];
  return withAgent({ ...run, definition: { ...definition, fallback }, switches: [...switches, change] }, change.to);
}

/** The run as it was before any switch, for whatever starts its task anew. */
export function asLaunched<Run extends Staffed>(run: Run): Run {
  const first = run.switches?.[0];
  if (!first) return run;
  const definition = { ...run.definition, fallback: run.definition.fallback?.slice(1) };
  return withAgent({ ...run, definition, switches: undefined }, first.from);
}

/** The other agents that the run could go on with, in order, each with the time from which it could. */
export function fallbacksLeft(run: Staffed): { agent: Agent; usableAt: number }[] {
  return (run.definition.fallback ?? []).flatMap((agent) => {
    const left = run.switches?.findLast(({ from }) => isSame(from, agent));
    const usableAt = left ? left.usableAt : 0;
    return usableAt === undefined || isSame(agent, agentOf(run)) ? [] : { agent, usableAt };
  });
}

/** The switch that an attempt's end calls for, and how long the next agent must wait. `attempts` ends with that attempt. */
export function nextSwitch(
  run: Staffed,
  attempts: readonly (EndedAttempt & { attempt: number })[],
  limits: Pick<Limits, 'throttleBackoffSeconds' | 'fallbackAfterSeconds'>,
): { change: Switch; waitMs: number } | undefined {
  const { attempt = 0, endedAt: at = 0, outcome } = attempts.at(-1) ?? {};
  if (!outcome?.unavailable) return undefined;
  const others = fallbacksLeft(run);
  const untried = others.find(({ usableAt }) => usableAt === 0);
  const soonest = others.toSorted((a, b) => Math.max(a.usableAt, at) - Math.max(b.usableAt, at))[0];
  const next = untried ?? soonest;
  if (!next) return undefined;

  const change: Switch = { attempt, at, from: agentOf(run), to: next.agent, reason: outcome.reason ?? outcome.kind };
  const waitMs = Math.max(0, next.usableAt - at);
  if (outcome.kind !== 'throttled') return { change, waitMs };
  const { resumeAt, since } = backOff(attempts, limits);
  const patienceMs = limits.fallbackAfterSeconds * 1000;
  const isWorthIt = untried ? resumeAt - since >= patienceMs : mayGoBack(run, outcome, waitMs + patienceMs);
  return isWorthIt ? { change: { ...change, usableAt: resumeAt }, waitMs } : undefined;
}

/** A switch can cost the conversation, so two agents that are both limited must not pass a run to and fro. */
function mayGoBack({ definition, switches = [] }: Staffed, { retryAfterMs = 0 }: Outcome, leastMs: number): boolean {
  return retryAfterMs >= leastMs && switches.length < 2 * (definition.fallback?.length ?? 0);
}

// What a rerun will do inside a step that starts as it did before. `findReusable` decides, and this only tells of it.
import { getOrAdd } from '../collections';
import { labelOf, type RunRecord } from '../runs/run';
import { listed } from '../text';
import { changeBetween, ownChangeBetween } from './changes';
import type { Forecast, Orders } from './rerun';
import { pathsOf } from './step-paths';
import { type StepTemplate, stepsInside } from './template';

type Decision = Omit<Forecast, 'step'>;
type Versions = [old: StepTemplate, next: StepTemplate];

export function savedBy({ startedAt = 0, endedAt = 0, usage }: RunRecord): Pick<Forecast, 'costUsd' | 'seconds'> {
  return { costUsd: usage.costUsd, seconds: startedAt && (endedAt - startedAt) / 1000 };
}

/** A round has no template but its loop's. */
function versionsOf(run: RunRecord, around: Versions): Versions {
  if (run.step?.construct === 'round') return around;
  const isItem = run.step?.index !== undefined;
  return around.map((template) => stepsInside(template).find(({ id }) => isItem || id === labelOf(run))) as Versions;
}

/** The ids of the runs that have one inside them which the rerun names. */
export function aroundOrders(within: readonly RunRecord[], { from, use }: Orders): Set<string> {
  return new Set(within.flatMap(({ id, ancestors }) => (from.has(id) || use.has(id) ? ancestors : [])));
}

/** `within` has the old pipeline's runs, each after its parent. A run that is reused whole stands for those inside it. */
export function forecastInside(
  within: readonly RunRecord[],
  orders: Orders,
): (step: RunRecord, ...versions: Versions) => Forecast[] {
  const paths = pathsOf(within);
  const withOrdersInside = aroundOrders(within, orders);
  const children = new Map<string | undefined, RunRecord[]>();
  for (const run of within) getOrAdd(children, run.parentRunId, () => []).push(run);

  const decide = (run: RunRecord, versions: Versions, open: string[], isInEarlierRound: boolean): Decision => {
    const [standIn, mend] = [orders.use.get(run.id), orders.mends.get(run.id)];
    if (standIn) return { action: 'use', why: `${standIn} stands in for it` };
    if (orders.from.has(run.id)) return { action: 'run', why: 'you asked for it' };
    if (open.length) return { action: 'maybe', why: `it comes after ${listed(open, 3)}` };
    const isMended = mend && run.step?.construct !== 'round' && !withOrdersInside.has(run.id);
    if (isMended && !changeBetween(...versions))
      return { action: 'use', why: `its follow-up ${mend} stands in for it` };
    const inside = lookInside(run, versions, isInEarlierRound);
    if (inside.some(({ action }) => action !== 'reuse')) return { action: 'run', why: 'in part', inside };
    const change = inside.length || run.skipped ? ownChangeBetween(...versions) : changeBetween(...versions);
    if (change) return { action: run.skipped ? 'maybe' : 'run', why: `its ${change} has changed` };
    if (run.status === 'succeeded' || run.skipped || isInEarlierRound)
      return { action: 'reuse', why: 'nothing has changed', ...savedBy(run) };
    const why = run.startedAt ? `it ended as ${run.status}` : 'it never started';
    return { action: 'run', why, inside };
  };

  const lookInside = (parent: RunRecord, around: Versions, isInEarlierRound: boolean): Forecast[] => {
    const runs = parent.step?.construct && !ownChangeBetween(...around) ? (children.get(parent.id) ?? []) : [];
    const open = new Map<string, string>();
    return runs.flatMap((run) => {
      const isEarlier = isInEarlierRound || (parent.step?.construct === 'loop' && run !== runs.at(-1));
      const before = run.after.flatMap((id) => open.get(id) ?? []);
      const { inside = [], ...decision } = decide(run, versionsOf(run, around), before, isEarlier);
      if (decision.action !== 'reuse') open.set(run.id, labelOf(run));
      return [{ step: paths.get(run.id)?.exact as string, ...decision }, ...inside];
    });
  };
  return (step, ...versions) => lookInside(step, versions, false);
}

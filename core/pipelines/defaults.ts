// How a step takes fields from the loop, or the used pipeline, that it is inside.
import { pickFields } from '../runs/definition';
import { type PlainStep, stepFields } from '../runs/launch';
import { literal, OPENING } from './fill';

/** `takesRepoCheck` is for the built-in pipelines, which cannot know a repo's check. */
export type StepFields = PlainStep & { takesRepoCheck?: boolean };

/** A budget is left out, since that of the outer step covers those inside it. */
const HANDED_DOWN = [...Object.keys(stepFields).filter((field) => field !== 'budgetUsd'), 'fresh', 'takesRepoCheck'];

export function handedDown(step: StepFields): StepFields {
  return pickFields(step, HANDED_DOWN as (keyof StepFields)[]);
}

/** `auto` is the first agent that the plane can run, `auto-2` the second, and so on. */
export function autoRank(harness: string | undefined): number | undefined {
  const match = /^auto(?:-([1-9]))?$/.exec(harness ?? '');
  return match ? Number(match[1] ?? 1) : undefined;
}

/** The rules are those of a pipeline's own defaults, whose harness is `launchHarness`. */
export function within<Own extends StepFields>(outer: StepFields, own: Own, launchHarness?: string): Own & StepFields {
  const { harness: outerHarness = launchHarness } = outer;
  const merged = { ...outer, ...own };
  // Whoever names a harness for a pipeline does not expect a bill from another vendor.
  if (autoRank(own.harness) && outerHarness && outerHarness !== 'shell' && !autoRank(outerHarness))
    merged.harness = outerHarness;
  if (outerHarness && merged.harness && merged.harness !== outerHarness) merged.model = own.model;
  if ((merged.harness ?? launchHarness) === 'shell' && outer.fallback) merged.fallback = own.fallback;
  for (const field of ['env', 'services'] as const)
    if (outer[field] && own[field]) Object.assign(merged, { [field]: { ...outer[field], ...own[field] } });
  for (const field of ['secrets', 'protect', 'allow'] as const)
    if (outer[field] && own[field]) Object.assign(merged, { [field]: [...outer[field], ...own[field]] });
  return merged;
}

function mapValues<From, To>(record: Record<string, From>, change: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}

/** Scripts are never filled in, so in a program only their escapes have to be undone. */
export function withPlainScripts<Step extends StepFields & { finalCheck?: string }>(step: Step): Step {
  const plain = (script: string): string => script.replaceAll(`$${OPENING}`, () => OPENING);
  const scripts = mapValues(pickFields(step, ['setup', 'check', 'finalCheck']) as Record<string, string>, plain);
  const services =
    step.services &&
    mapValues(step.services, (it) => ({ ...it, run: it.run && plain(it.run), ready: it.ready && plain(it.ready) }));
  return { ...step, ...scripts, ...(services && { services }) };
}

/** For a step of a plain pipeline that a program uses: its texts as templates that give just those texts. */
export function withLiteralTexts<Step extends StepFields>(step: Step): Step {
  const { prompt, env, candidates, judge } = step;
  return {
    ...step,
    ...(prompt && { prompt: literal(prompt) }),
    ...(env && { env: mapValues(env, literal) }),
    ...(candidates && { candidates: candidates.map(withLiteralTexts) }),
    ...(judge && { judge: withLiteralTexts(judge) }),
  };
}

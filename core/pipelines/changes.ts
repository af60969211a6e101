// What counts as a change to a step, for a rerun.
import { stableJson } from '../json';
import type { StepDefinition } from '../runs/definition';
import { type StepTemplate, stepsInside } from './template';

/** These say how hard to try, and not what to make. */
const INCIDENTAL: (keyof StepDefinition)[] = [
  ...(['retries', 'checkAttempts', 'fallback', 'storage', 'setupCache', 'cacheHint'] as const),
  ...(['activeDeadlineSeconds', 'setupSeconds', 'checkSeconds', 'approvalTimeoutSeconds'] as const),
];

type Task = Pick<StepTemplate, 'harness' | 'prompt' | 'definition'>;

/** The fields of a step that decide its result. */
export function essenceOf({ harness, prompt, definition }: Task): Record<string, unknown> {
  const fields = Object.entries(definition).filter(([field]) => !INCIDENTAL.includes(field as keyof StepDefinition));
  return { ...Object.fromEntries(fields), harness, prompt };
}

function fieldsOf(template: StepTemplate): Record<string, unknown> {
  const { construct, if: condition } = template.logic ?? {};
  const {
    steps: _steps,
    each: _each,
    maxParallel: _maxParallel,
    ...shape
  } = { ...construct } as Record<string, unknown>;
  const { repo, origin = { kind: 'call' }, after } = template;
  return {
    ...essenceOf(template),
    repo,
    origin,
    after: after.toSorted(),
    if: condition,
    [construct?.kind ?? 'kind']: shape,
  };
}

/** The first field in which two templates differ, leaving aside the fields of the steps inside them. */
export function ownChangeBetween(old: StepTemplate, next: StepTemplate): string | undefined {
  const [before, after] = [fieldsOf(old), fieldsOf(next)];
  const fields = ['harness', 'model', 'prompt', ...Object.keys(before), ...Object.keys(after)];
  const changed = fields.find((field) => stableJson(before[field]) !== stableJson(after[field]));
  if (changed) return { prefixHash: 'skills or tools', origin: 'candidates', uses: 'with' }[changed] ?? changed;

  const [were, are] = [stepsInside(old), stepsInside(next)];
  const names = new Set(were.map(({ id }) => id));
  return were.length !== are.length || are.some(({ id }) => !names.has(id)) ? 'list of steps' : undefined;
}

/** The first field in which two templates differ, in words, as in "prompt" or "step fix's check". */
export function changeBetween(old: StepTemplate, next: StepTemplate): string | undefined {
  const own = ownChangeBetween(old, next);
  if (own) return own;
  const byName = new Map(stepsInside(old).map((step) => [step.id, step]));
  for (const step of stepsInside(next)) {
    const change = changeBetween(byName.get(step.id) as StepTemplate, step);
    if (change) return step.id === next.id ? change : `step ${step.id}'s ${change}`;
  }
  return undefined;
}

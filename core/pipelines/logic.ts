import { compile } from './expression';
import { expressionsIn, OPENING } from './fill';
import { type Logic, type StepTemplate, stepsInside } from './template';

/** Gives a planned step of a program its logic, unless it has no expression and nothing inside it. */
export function withLogic(
  planned: StepTemplate,
  { if: condition, filledEnv = [], construct }: Partial<Logic>,
): StepTemplate {
  if (condition === undefined && !construct && !filledEnv.length && !planned.prompt?.includes(OPENING)) return planned;
  const reads = { inputs: new Set<string>(), steps: new Set<string>() };
  const logic = { if: condition, filledEnv: filledEnv.length ? filledEnv : undefined, construct };
  const note = (sources: readonly (string | undefined)[]): void => {
    for (const [variable, name] of sources.flatMap((source) => (source ? compile(source).references : [])))
      if (name !== undefined && (variable === 'inputs' || variable === 'steps')) reads[variable].add(name);
  };

  const isClosed = construct?.kind === 'uses' && construct.call;
  const inside = isClosed ? [] : stepsInside({ ...planned, logic: logic as Logic });
  for (const step of inside) {
    for (const name of step.logic?.reads.inputs ?? []) reads.inputs.add(name);
    for (const name of step.logic?.reads.steps ?? []) reads.steps.add(name);
  }
  if (construct?.kind === 'loop') note([construct.until]);
  for (const { id } of inside) reads.steps.delete(id);

  note([condition, ...expressionsIn([planned.prompt, ...filledEnv.map((name) => planned.definition.env[name])])]);
  if (construct?.kind === 'forEach' && typeof construct.items === 'string') note([construct.items]);
  if (construct?.kind === 'forEach' && Array.isArray(construct.items)) note(expressionsIn(construct.items));
  if (construct?.kind === 'uses') note(expressionsIn(construct.call?.with));
  return { ...planned, logic: { ...logic, reads: { inputs: [...reads.inputs], steps: [...reads.steps] } } };
}

// How a person names a step inside others: `notes/draft`, `each.3`, `polish.2/fix`, or `polish/fix` for every round.
import { labelOf, type RunRecord } from '../runs/run';

/** By run id. `steps` has each after its parent. */
export function pathsOf(steps: readonly RunRecord[]): Map<string, { exact: string; general: string }> {
  const paths = new Map<string, { exact: string; general: string }>();
  for (const step of steps) {
    const name = labelOf(step);
    const parent = paths.get(step.parentRunId as string);
    const number = step.step?.index ?? step.step?.round;
    if (!parent) paths.set(step.id, { exact: name, general: name });
    else if (number !== undefined) paths.set(step.id, { exact: `${parent.exact}.${number}`, general: parent.general });
    else paths.set(step.id, { exact: `${parent.exact}/${name}`, general: `${parent.general}/${name}` });
  }
  return paths;
}

export function stepPaths(steps: readonly RunRecord[]): string[] {
  return [...new Set([...pathsOf(steps).values()].map(({ general }) => general))];
}

/** The steps that a name stands for: a run id, a path, or failing those the bare name of steps inside others. */
export function stepsNamed(steps: readonly RunRecord[], name: string): RunRecord[] {
  const paths = pathsOf(steps);
  const tests: ((step: RunRecord) => boolean)[] = [
    ({ id }) => id === name || paths.get(id)?.exact === name,
    ({ id, step }) => paths.get(id)?.general === name && (step?.index ?? step?.round) === undefined,
    (step) => labelOf(step) === name,
  ];
  return tests.map((test) => steps.filter(test)).find((found) => found.length) ?? [];
}

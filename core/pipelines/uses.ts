// Which file a `uses` names.
import { posix } from 'node:path';
import type { ArgumentPath } from '../errors';
import type { StepArguments } from '../runs/launch';

export const SAVED_FOLDER = '.metaprompt/pipelines';

/** A saved pipeline goes by a name with no folder and no ending. */
export function isSavedName(uses: string): boolean {
  return /^\w[\w.-]*$/.test(uses) && !/\.(ya?ml|json)$/.test(uses);
}

/** From the top of the repo. `folder` is that of the file in which `uses` stands. */
export function fileOf(uses: string, folder: string): string {
  return isSavedName(uses) ? `${SAVED_FOLDER}/${uses}.yaml` : posix.join(folder, uses);
}

/** Each `uses` of a pipeline, of its steps and of the steps of their loops. */
export function usesIn(
  { uses, agents = [] }: { uses?: string; agents?: readonly StepArguments[] },
  at: ArgumentPath = [],
): { uses: string; path: ArgumentPath }[] {
  return [
    ...(uses === undefined ? [] : [{ uses, path: [...at, 'uses'] }]),
    ...agents.flatMap((step, index) => [
      ...usesIn({ uses: step.uses }, [...at, 'agents', index]),
      ...usesIn(step.loop ?? {}, [...at, 'agents', index, 'loop']),
    ]),
  ];
}

import { stagesOf } from '../runs/graph';
import { PIPELINE } from '../runs/run';
import type { StepTemplate } from './template';

/** A step as a dry run shows it. Each is followed by the steps inside it, whose `depth` is one more. */
export interface OutlinedStep {
  id: string;
  depth: number;
  /** Steps of one stage can run side by side. */
  stage: number;
  after: string[];
  harness?: string;
  if?: string;
  forEach?: string;
  loop?: { max: number; until?: string };
  uses?: string;
  readOnly?: boolean;
  approval?: boolean;
}

export function outlineOf(steps: readonly StepTemplate[], depth = 0): OutlinedStep[] {
  const byName = new Map(steps.map((step) => [step.id, step]));
  return stagesOf(steps).flatMap((names, index) =>
    names.flatMap((name) => {
      const { id, after, definition, logic } = byName.get(name) as StepTemplate;
      const forEach = logic?.construct?.kind === 'forEach' ? logic.construct : undefined;
      const worker = forEach?.each ?? (byName.get(name) as StepTemplate);
      const construct = worker.logic?.construct;
      const step: OutlinedStep = {
        ...{ id, depth, stage: index + 1, after, if: logic?.if },
        harness: worker.harness === PIPELINE ? undefined : worker.harness,
        forEach: forEach && (typeof forEach.items === 'string' ? forEach.items : JSON.stringify(forEach.items)),
        loop: construct?.kind === 'loop' ? { max: construct.max, until: construct.until } : undefined,
        uses: construct?.kind === 'uses' ? worker.definition.name : undefined,
        readOnly: definition.readOnly,
        approval: definition.approval,
      };
      return [step, ...outlineOf(construct && 'steps' in construct ? construct.steps : [], depth + 1)];
    }),
  );
}

import type { ArgumentPath } from '../../../core/errors';
import { type StepFields, within } from '../../../core/pipelines/defaults';
import type { StepTemplate } from '../../../core/pipelines/template';
import { judgeBrief, verdictSchema } from '../../../core/runs/candidates';
import { refusalAt } from '../../../core/schema';
import type { Planned, Planner } from './planner';

const DEFAULT_CRITERIA = 'Prefer the change that is correct and complete, and then the simpler one.';

/**
 * A step with candidates becomes several: `ID.1` to `ID.N`, perhaps `ID.judge`, and then `ID` itself,
 * which has no process and takes the winner's result.
 */
export function planCandidates(planner: Planner, step: StepFields, id: string, path: ArgumentPath): StepTemplate[] {
  const { candidates = [], pick = 'first', judge, ...shared } = step;
  if (step.approval)
    throw refusalAt([...path, 'approval'], 'cannot go with candidates; put it on a step before or after');
  const shares = candidates.length + (judge ? 1 : 0);
  const planOne = (own: StepFields, at: ArgumentPath): Planned => {
    const planned = planner.plan(within(shared, own, planner.defaults.harness), at);
    if (!planned.prompt) throw refusalAt([...at, 'prompt'], 'is required, and cannot be blank');
    const budgetUsd = planned.budgetUsd && planned.budgetUsd / shares;
    return { ...planned, budgetUsd, origin: { kind: 'candidate', step: id } };
  };

  const entrants = candidates.map((own, index) => ({
    id: `${id}.${index + 1}`,
    after: [...new Set(step.after)],
    ...planOne(own, [...path, 'candidates', index]),
  }));
  const names = entrants.map((entrant) => entrant.id);
  const first = entrants[0] as Planned;
  const judges: StepTemplate[] = [];
  if (judge) {
    const { prompt: criteria = DEFAULT_CRITERIA } = judge;
    const own = {
      ...judge,
      prompt: criteria,
      check: undefined,
      takesRepoCheck: undefined,
      // A judge reads the candidates' changes with a tool, whatever they were given.
      tools: undefined,
      outputSchema: verdictSchema(names),
      when: 'always' as const,
    };
    const planned = planOne(own, [...path, 'judge']);
    if (planner.isAgent(planned)) planned.prompt = judgeBrief(shared.prompt ?? (first.prompt as string), criteria);
    planned.origin = { kind: 'judge', step: id };
    judges.push({ id: `${id}.judge`, after: names, ...planned });
  }
  const root = planner.planRoot([]);
  const chooser: Planned = {
    ...root,
    repo: first.repo,
    definition: { ...root.definition, when: 'always', readOnly: step.readOnly },
    origin: { kind: 'choice', pick },
  };
  return [...entrants, ...judges, { id, after: [...names, ...judges.map((entry) => entry.id)], ...chooser }];
}

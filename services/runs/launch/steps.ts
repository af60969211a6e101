import type { ArgumentPath } from '../../../core/errors';
import { MAX } from '../../../core/limits';
import { judgeBrief, verdictSchema } from '../../../core/runs/candidates';
import type { GraphArguments, StepArguments } from '../../../core/runs/launch';
import { refusalAt } from '../../../core/schema';
import type { Planned, Planner } from './planner';

const DEFAULT_CRITERIA = 'Prefer the change that is correct and complete, and then the simpler one.';

export interface Step {
  id: string;
  after: string[];
  planned: Planned;
}

/** The steps of a graph, in the order given. */
export function planSteps(planner: Planner, agents: GraphArguments['agents']): Step[] {
  let bytes = 0;
  const all = agents.flatMap((agent, index): Step[] => {
    const path = ['agents', index];
    const id = agent.id ?? `agent_${index}`;
    if (agent.when === 'failure' && !agent.after?.length)
      throw refusalAt([...path, 'when'], '"failure" needs the steps to watch in after');
    if (!agent.candidates && (agent.pick || agent.judge))
      throw refusalAt([...path, agent.pick ? 'pick' : 'judge'], 'needs candidates beside it');
    const steps = agent.candidates
      ? planCandidates(planner, agent, id, path)
      : [{ id, after: [...new Set(agent.after)], planned: planner.plan(agent, path) }];
    if (!agent.candidates && !steps[0]?.planned.prompt)
      throw refusalAt([...path, 'prompt'], 'is required, and cannot be blank');
    bytes += JSON.stringify(steps).length;
    if (bytes > MAX.graphBytes)
      throw refusalAt(
        path,
        `with their defaults the steps are over ${MAX.graphBytes} bytes; put shared text in the repo`,
      );
    return steps.map((step) => ({ ...step, index }));
  });
  if (all.length > MAX.steps)
    throw refusalAt(['agents'], `with their candidates there are over ${MAX.steps} steps; split the graph`);
  return all;
}

/**
 * A step with candidates becomes several: `ID.1` to `ID.N`, perhaps `ID.judge`, and then `ID` itself,
 * which has no process and takes the winner's result.
 */
function planCandidates(planner: Planner, step: StepArguments, id: string, path: ArgumentPath): Step[] {
  const { candidates = [], pick = 'first', judge, ...shared } = step;
  if (step.approval)
    throw refusalAt([...path, 'approval'], 'cannot go with candidates; put it on a step before or after');
  const shares = candidates.length + (judge ? 1 : 0);
  const planOne = (own: StepArguments, at: ArgumentPath): Planned => {
    // A model belongs to its harness.
    const inheritsModel = !own.harness || own.harness === shared.harness;
    const { model, ...rest } = shared;
    const planned = planner.plan({ ...rest, ...(inheritsModel && model && { model }), ...own }, at);
    if (!planned.prompt) throw refusalAt([...at, 'prompt'], 'is required, and cannot be blank');
    const budgetUsd = planned.budgetUsd && planned.budgetUsd / shares;
    return { ...planned, budgetUsd, origin: { kind: 'candidate', step: id } };
  };

  const entrants = candidates.map((own, index) => ({
    id: `${id}.${index + 1}`,
    after: [...new Set(step.after)],
    planned: planOne({ ...own, env: { ...shared.env, ...own.env } }, [...path, 'candidates', index]),
  }));
  const names = entrants.map((entrant) => entrant.id);
  const first = entrants[0]?.planned as Planned;
  const judges: Step[] = [];
  if (judge) {
    const { prompt: criteria = DEFAULT_CRITERIA } = judge;
    const own = {
      ...judge,
      prompt: criteria,
      check: undefined,
      // A judge reads the candidates' changes with a tool, whatever they were given.
      tools: undefined,
      outputSchema: verdictSchema(names),
      when: 'always' as const,
    };
    const planned = planOne(own, [...path, 'judge']);
    if (planner.isAgent(planned)) planned.prompt = judgeBrief(shared.prompt ?? (first.prompt as string), criteria);
    planned.origin = { kind: 'judge', step: id };
    judges.push({ id: `${id}.judge`, after: names, planned });
  }
  const root = planner.planRoot([]);
  const chooser: Planned = {
    ...root,
    repo: first.repo,
    definition: { ...root.definition, when: 'always' },
    origin: { kind: 'choice', pick },
  };
  return [...entrants, ...judges, { id, after: [...names, ...judges.map((entry) => entry.id)], planned: chooser }];
}

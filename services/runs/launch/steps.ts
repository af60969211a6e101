// Plans the steps of a launch, and those inside them, as templates.
import type { ArgumentPath } from '../../../core/errors';
import { MAX } from '../../../core/limits';
import {
  handedDown,
  type StepFields,
  within,
  withLiteralTexts,
  withPlainScripts,
} from '../../../core/pipelines/defaults';
import { bare, expressionsIn, OPENING } from '../../../core/pipelines/fill';
import { checkNames, checkSchemas, checkValue, type Inputs, readTyped } from '../../../core/pipelines/inputs';
import { withLogic } from '../../../core/pipelines/logic';
import { checkReferences, isProgram, stepName, templatesAmong } from '../../../core/pipelines/references';
import { type Construct, envInput, type StepTemplate } from '../../../core/pipelines/template';
import { pickFields } from '../../../core/runs/definition';
import { orderSteps } from '../../../core/runs/graph';
import type { StepArguments } from '../../../core/runs/launch';
import { refusalAt } from '../../../core/schema';
import { locatedIn, type UsedFile, type UsedFiles } from '../../pipelines/used';
import { planCandidates } from './candidates';
import type { Planned, Planner } from './planner';

/** Where some steps stand. */
export interface Level {
  /** Of the object that has them as `agents`. */
  path: ArgumentPath;
  folder: string;
  /** `template` in a program. `literal` in a plain pipeline that a program uses. */
  texts: 'plain' | 'template' | 'literal';
  /** What they take from the steps that they are inside. */
  outer: StepFields;
  depth: number;
}

/** The fields that stay with a construct, and so hold once for all that is inside it. */
const OF_THE_WHOLE = ['id', 'after', 'when', 'approval', 'approvalTimeoutSeconds', 'budgetUsd'] as const;

const NEEDS: [keyof StepArguments, keyof StepArguments][] = [
  ['pick', 'candidates'],
  ['judge', 'candidates'],
  ['maxParallel', 'forEach'],
  ['allowFailures', 'forEach'],
  ['with', 'uses'],
];

function refuseMisfits(step: StepArguments, path: ArgumentPath): void {
  if (step.when === 'failure' && !step.after?.length)
    throw refusalAt([...path, 'when'], '"failure" needs the steps to watch in after');
  for (const [field, needed] of NEEDS)
    if (step[field] && step[needed] === undefined) throw refusalAt([...path, field], `needs ${needed} beside it`);
  if (step.loop && step.uses)
    throw refusalAt([...path, 'uses'], 'cannot go with loop; put it on a step inside the loop');
  const misfit = (['prompt', 'outputSchema', 'candidates'] as const).find((field) => step[field]);
  if (misfit && (step.loop || step.uses))
    throw refusalAt([...path, misfit], `cannot go with ${step.loop ? 'loop' : 'uses'}; put it on a step inside`);
}

export class StepPlanner {
  private bytes = 0;
  private count = 0;

  constructor(
    private planner: Planner,
    private readonly used: UsedFiles,
  ) {}

  /** The steps as they were given, and in an order that they can run in. */
  plan(
    agents: readonly StepArguments[],
    level: Level,
    earlier?: ReadonlySet<string>,
  ): { given: StepTemplate[]; ordered: StepTemplate[] } {
    if (level.depth > MAX.nesting)
      throw refusalAt(level.path, `loops and pipelines are nested over ${MAX.nesting} deep; flatten them`);
    const given = agents.flatMap((agent, index) =>
      this.planStep(agent, stepName(agent, index), [...level.path, 'agents', index], level).map((template) => ({
        ...pickFields(template, ['id', 'after']),
        index,
        template,
      })),
    );
    const ordered = orderSteps(given, earlier, level.path);
    return { given: given.map(({ template }) => template), ordered: ordered.map(({ template }) => template) };
  }

  private planStep(step: StepArguments, id: string, path: ArgumentPath, level: Level): StepTemplate[] {
    refuseMisfits(step, path);
    const { if: given, forEach, maxParallel, allowFailures, ...rest } = step;
    const condition = given === undefined ? undefined : bare(given);
    const own = readAs(level.texts, rest);
    if (forEach === undefined) return this.planOnce(own, id, path, level, condition);

    const inner = { ...own, ...Object.fromEntries(OF_THE_WHOLE.map((field) => [field, undefined])) };
    const steps = this.planOnce(inner, id, path, level);
    const whole = within(level.outer, own, this.planner.defaults.harness);
    const each =
      steps.length === 1
        ? (steps[0] as StepTemplate)
        : this.construct({ ...whole, ...inner }, id, path, { kind: 'uses', steps, outputOf: id }, steps);
    const items = typeof forEach === 'string' ? bare(forEach) : forEach;
    return [
      this.construct(whole, id, path, { kind: 'forEach', items, maxParallel, allowFailures, each }, [each], condition),
    ];
  }

  /** A step without its `forEach`. One with candidates becomes several. */
  private planOnce(
    step: StepArguments,
    id: string,
    path: ArgumentPath,
    level: Level,
    condition?: string,
  ): StepTemplate[] {
    const { planner } = this;
    const { loop, uses, with: _, ...own } = step;
    const whole = within(level.outer, own, planner.defaults.harness);
    if (uses !== undefined) return [this.planUses(step, id, path, level, condition)];
    if (loop) {
      const inside = {
        ...level,
        path: [...path, 'loop'],
        outer: { ...level.outer, ...handedDown(whole) },
        depth: level.depth + 1,
      };
      const steps = this.plan(loop.agents, inside).ordered;
      const until = loop.until === undefined ? undefined : bare(loop.until);
      return [this.construct(whole, id, path, { kind: 'loop', max: loop.max, until, steps }, steps, condition)];
    }
    const { prompt, env } = { ...planner.defaults, ...whole, env: { ...planner.defaults.env, ...whole.env } };
    if (whole.approval && prompt === undefined && !whole.candidates)
      return [this.construct(whole, id, path, { kind: 'approval' }, [], condition)];

    // A default check is for work that is handed over.
    if (whole.readOnly) whole.check = own.check ?? '';
    const steps = whole.candidates
      ? planCandidates(planner, whole, id, path)
      : [{ id, after: [...new Set(whole.after)], ...planner.plan(whole, path) }];
    if (!whole.candidates && !steps[0]?.prompt)
      throw refusalAt([...path, 'prompt'], 'is required, and cannot be blank');
    this.charge(steps, path);
    if (level.texts === 'plain') return steps;
    // A repo's own variables are no templates.
    return steps.map((planned, index) => {
      const asked = planned.origin?.kind === 'choice' ? {} : { ...env, ...whole.candidates?.[index]?.env };
      return withLogic(planned, { if: condition, filledEnv: Object.keys(templatesAmong(asked)) });
    });
  }

  private planUses(
    step: StepArguments,
    id: string,
    path: ArgumentPath,
    level: Level,
    condition?: string,
  ): StepTemplate {
    const { loop: _, uses = '', with: given = {}, ...own } = step;
    const { defaults } = this.planner;
    const file = this.used.get(uses, level.folder);
    const { inputs = {}, agents = [] } = file.value;
    const texts = isProgram(file.value) ? 'template' : 'literal';
    const ofFile = readAs(texts, file.value);

    // The outer pipeline's variables are filled in out here, and go in as inputs.
    const outerEnv = { ...defaults.env, ...level.outer.env };
    const handed = templatesAmong({ ...outerEnv, ...own.env });
    const asInputs = (env: Record<string, string> = {}): Record<string, string> => ({
      ...env,
      ...Object.fromEntries(
        Object.keys(templatesAmong(env)).map((name) => [name, `${OPENING} inputs["${envInput(name)}"] }}`]),
      ),
    });
    const outside = { ...level.outer, env: asInputs(outerEnv), prompt: undefined, outputSchema: undefined };
    const withFile = within(
      outside,
      handedDown({ ...ofFile, takesRepoCheck: file.isBuiltIn || undefined }),
      defaults.harness,
    );
    const outer = within(withFile, handedDown({ ...own, env: asInputs(own.env) }), defaults.harness);

    const usesPath = [...path, 'uses'];
    const steps = this.inFile(file, usesPath, () => {
      checkSchemas(inputs);
      if (texts === 'template') checkReferences({ ...file.value, harness: outer.harness ?? defaults.harness });
      return this.plan(agents, { path: [], folder: file.folder, texts, outer, depth: level.depth + 1 }).ordered;
    });
    const values = checkedValues(inputs, { ...file.value.with, ...given }, path);
    const hidden = Object.entries(handed).map(([name, template]) => [envInput(name), template]);
    const call = {
      inputs: { ...inputs, ...Object.fromEntries(hidden.map(([name]) => [name, {}])) },
      with: { ...values, ...Object.fromEntries(hidden) },
    };
    const whole = { budgetUsd: file.value.budgetUsd ?? defaults.budgetUsd, ...own, ...outer };
    const planned = this.planner.planConstruct(whole, path, steps, ofFile.finalCheck);
    planned.definition.name = file.name;
    return this.template(planned, id, whole, path, { kind: 'uses', steps, call }, condition);
  }

  /** Makes what `plan` refuses, now or once the harnesses are looked at, a fault of `file`. */
  private inFile<Value>(file: UsedFile, usesPath: ArgumentPath, plan: () => Value): Value {
    const { planner } = this;
    this.planner = planner.at(usesPath);
    try {
      return plan();
    } catch (error) {
      throw locatedIn(file, error, usesPath);
    } finally {
      this.planner = planner;
    }
  }

  private construct(
    step: StepFields,
    id: string,
    path: ArgumentPath,
    construct: Construct,
    inside: readonly StepTemplate[],
    condition?: string,
  ): StepTemplate {
    return this.template(this.planner.planConstruct(step, path, inside), id, step, path, construct, condition);
  }

  private template(
    planned: Planned,
    id: string,
    { after }: StepFields,
    path: ArgumentPath,
    construct: Construct,
    condition?: string,
  ): StepTemplate {
    const template = { id, after: [...new Set(after)], ...planned };
    this.charge([template], path);
    return withLogic(template, { if: condition, construct });
  }

  private charge(steps: readonly StepTemplate[], path: ArgumentPath): void {
    this.bytes += JSON.stringify(steps).length;
    this.count += steps.length;
    if (this.bytes > MAX.graphBytes)
      throw refusalAt(
        path,
        `with their defaults the steps are over ${MAX.graphBytes} bytes; put shared text in the repo`,
      );
    if (this.count > MAX.steps)
      throw refusalAt(['agents'], `with their candidates there are over ${MAX.steps} steps; split the graph`);
  }
}

function readAs<Step extends StepFields>(texts: Level['texts'], step: Step): Step {
  return texts === 'plain' ? step : texts === 'template' ? withPlainScripts(step) : withLiteralTexts(step);
}

/** Checks now all that it can of a `with`: the names, and the values that hold no expression. */
function checkedValues(inputs: Record<string, Record<string, unknown>>, given: Inputs, path: ArgumentPath): Inputs {
  checkNames(inputs, given, path, () => [...path, 'uses']);
  const fixed = Object.fromEntries(Object.entries(given).filter(([, value]) => expressionsIn(value).length === 0));
  const typed = readTyped(inputs, fixed);
  for (const [name, value] of Object.entries(typed)) checkValue(inputs[name] ?? {}, value, [...path, 'with', name]);
  return { ...given, ...typed };
}

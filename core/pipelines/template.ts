// A pipeline once it is checked and planned. Each step with logic is stored with its template, so that the plane
// can fill it in, or make the runs inside it, when its turn comes.
import type { RunRequest } from '../runs/plan';
import type { InputSchemas, Inputs } from './inputs';

export interface StepTemplate extends Pick<RunRequest, 'harness' | 'prompt' | 'budgetUsd' | 'definition' | 'origin'> {
  id: string;
  /** The names of steps. */
  after: string[];
  repo?: string;
  logic?: Logic;
}

export interface Logic {
  if?: string;
  /** The variables whose values are templates. A step with logic has one as its prompt too. */
  filledEnv?: string[];
  construct?: Construct;
  /** The inputs and the outer steps that it, or a step inside it, names. */
  reads: { inputs: string[]; steps: string[] };
}

export interface ForEach {
  kind: 'forEach';
  /** An expression, or the list itself. */
  items: string | unknown[];
  maxParallel?: number;
  allowFailures?: boolean;
  each: StepTemplate;
}

export interface Loop {
  kind: 'loop';
  max: number;
  until?: string;
  steps: StepTemplate[];
}

export interface Uses {
  kind: 'uses';
  steps: StepTemplate[];
  /** Absent if the steps are in the outer pipeline's scope, as an item's candidates are. */
  call?: { inputs: InputSchemas; with: Inputs };
  /** The step whose output stands for all. */
  outputOf?: string;
}

/** A step with no process of its own. Lists of steps are in an order that they can run in. */
export type Construct = ForEach | Loop | Uses | { kind: 'round'; steps: StepTemplate[] } | { kind: 'approval' };

/** What the variables of a step's expressions stand for. */
export interface Scope {
  inputs: Inputs;
  /** Run ids, by name. */
  steps: Record<string, string>;
  item?: unknown;
  index?: number;
  round?: number;
}

export interface StepProgram {
  template: StepTemplate;
  scope: Scope;
}

/** The name of the input that takes a variable of the outer pipeline into one that it uses. No person's input has a "$". */
export const envInput = (variable: string): string => `$${variable}`;

export function stepsInside({ logic }: StepTemplate): StepTemplate[] {
  const construct = logic?.construct;
  if (!construct || construct.kind === 'approval') return [];
  return construct.kind === 'forEach' ? [construct.each] : construct.steps;
}

/** These steps, each followed by those inside it. */
export function withStepsInside(templates: readonly StepTemplate[]): StepTemplate[] {
  return templates.flatMap((template) => [template, ...withStepsInside(stepsInside(template))]);
}

/** Whether there are steps, and none of them can hand on a change. */
export function isAllReadOnly(templates: readonly StepTemplate[]): boolean {
  const workers = templates.filter(({ logic }) => logic?.construct?.kind !== 'approval');
  return workers.length > 0 && workers.every((step) => step.definition.readOnly || isAllReadOnly(stepsInside(step)));
}

/** Changes a step and every step inside it. */
export function mapTemplate(template: StepTemplate, change: (template: StepTemplate) => StepTemplate): StepTemplate {
  const { logic } = template;
  const old = logic?.construct;
  if (!logic || !old || old.kind === 'approval') return change(template);
  const construct =
    old.kind === 'forEach'
      ? { ...old, each: mapTemplate(old.each, change) }
      : { ...old, steps: old.steps.map((step) => mapTemplate(step, change)) };
  return change({ ...template, logic: { ...logic, construct } });
}

/** Without those that `envInput` names. */
export function ownInputs(inputs: Inputs): Inputs | undefined {
  const own = Object.entries(inputs).filter(([name]) => !name.startsWith(envInput('')));
  return own.length ? Object.fromEntries(own) : undefined;
}

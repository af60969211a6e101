// What a step with logic comes to when its turn has come: whether it runs, with what text, and with which runs inside.
import { Refusal } from '../errors';
import { sha256 } from '../host/ids';
import { stableJson } from '../json';
import { MAX } from '../limits';
import { NO_APPROVAL } from '../runs/definition';
import type { StepFacts } from '../runs/step';
import { withArgumentPath } from '../schema';
import { oneLine, storable, truncate } from '../text';
import { evaluate, quoted, shown, type Values } from './expression';
import { asText, fill, fillValue } from './fill';
import { type Inputs, resolveInputs } from './inputs';
import type { ForEach, Logic, Loop, Scope, StepProgram, StepTemplate } from './template';

const SHOWN_ITEM_BYTES = 200;

/** What an expression sees of a step. */
export interface StepValue {
  status: string;
  summary: string;
  output: unknown;
  skipped: boolean;
}

/** A run to make. Its scope lacks the steps beside it, which have no ids yet. */
export interface Instance extends StepProgram {
  facts?: StepFacts;
}

export function valuesOf({ steps, ...rest }: Scope, byRunId: ReadonlyMap<string, StepValue>): Values {
  return { ...rest, steps: Object.fromEntries(Object.entries(steps).map(([name, id]) => [name, byRunId.get(id)])) };
}

export function isTrue(source: string, values: Values): boolean {
  const value = evaluate(source, values);
  if (typeof value === 'boolean') return value;
  throw new Refusal(400, `${quoted(source)} must be true or false, and is ${shown(value)}`);
}

/** The step's prompt and variables, or nothing if its `if` is false. A `Refusal` fails the step. */
export function fillStep(
  { prompt, definition, logic }: StepTemplate,
  values: Values,
): { prompt?: string; env: Record<string, string> } | undefined {
  const { if: condition, filledEnv = [] } = logic ?? {};
  if (condition !== undefined && !withArgumentPath(['if'], () => isTrue(condition, values))) return undefined;
  const filled = (path: string[], text: string, maxBytes: number): string =>
    withArgumentPath(path, () => {
      const whole = fill(text, values, maxBytes);
      if (storable(whole) !== whole)
        throw new Refusal(400, `a value holds a NUL or a broken character: ${shown(whole)}`);
      if (path[0] === 'prompt' && !whole.trim()) throw new Refusal(400, 'is blank with its values');
      return whole;
    });
  const env = { ...definition.env };
  for (const name of filledEnv) env[name] = filled(['env', name], env[name] as string, MAX.commandBytes);
  if (Buffer.byteLength(JSON.stringify(filledEnv.map((name) => env[name]))) > MAX.envBytes)
    throw new Refusal(
      400,
      `env: with its values it is over the limit of ${MAX.envBytes} bytes; use $METAPROMPT_INPUTS`,
    );
  return { prompt: prompt && filled(['prompt'], prompt, MAX.promptBytes), env };
}

/** The runs with which a construct begins, and the inputs that it gives them. A `Refusal` fails the step. */
export function expand(program: StepProgram, values: Values): { instances: Instance[]; inputs?: Inputs } {
  const { template, scope } = program;
  const construct = template.logic?.construct;
  if (!construct || construct.kind === 'approval') return { instances: [] };
  if (construct.kind === 'forEach') return { instances: itemsOf(program, construct, values) };
  if (construct.kind === 'loop') return { instances: [roundOf(program, 1)] };
  const call = construct.kind === 'uses' ? construct.call : undefined;
  const inputs =
    call && resolveInputs(call.inputs, withArgumentPath(['with'], () => fillValue(call.with, values)) as Inputs);
  const inner = inputs ? { inputs, steps: {} } : scope;
  return { instances: construct.steps.map((step) => ({ template: step, scope: inner })), inputs };
}

function itemsOf({ template, scope }: StepProgram, { items, each }: ForEach, values: Values): Instance[] {
  const list = withArgumentPath(['forEach'], () => {
    const value = typeof items === 'string' ? evaluate(items, values) : fillValue(items, values);
    if (Array.isArray(value)) return value;
    throw new Refusal(400, `${quoted(items as string)} must be a list, and is ${shown(value)}`);
  });
  if (list.length > MAX.steps)
    throw new Refusal(
      400,
      `forEach: it has ${list.length} items, and the limit is ${MAX.steps}; give each run several`,
    );
  if (list.length * JSON.stringify([each, scope]).length > MAX.graphBytes)
    throw new Refusal(400, `forEach: its runs would be over ${MAX.graphBytes} bytes; put shared text in the repo`);
  return list.map((item, index) => ({
    template: { ...each, id: `${template.id}.${index}` },
    scope: { ...scope, item, index },
    facts: {
      index,
      item: storable(truncate(oneLine(asText(item)), SHOWN_ITEM_BYTES)),
      itemKey: sha256(stableJson(item)).slice(0, 16),
    },
  }));
}

/** A round runs after the last whatever its end, as the loop has decided already. */
export function roundOf({ template, scope }: StepProgram, round: number): Instance {
  const { id, harness, repo, definition } = template;
  const { construct, reads } = template.logic as Logic;
  return {
    template: {
      ...{ id: `${id}.${round}`, after: [], harness, repo },
      definition: { ...definition, ...NO_APPROVAL, readOnly: undefined, fresh: undefined, when: 'always' },
      logic: { construct: { kind: 'round', steps: (construct as Loop).steps }, reads },
    },
    scope: { ...scope, round },
    facts: { round },
  };
}

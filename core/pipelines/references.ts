// Checks every expression of a pipeline before anything starts. A pipeline that another uses is checked by itself.
import { type ArgumentPath, Refusal } from '../errors';
import { orderSteps } from '../runs/graph';
import type { StepArguments } from '../runs/launch';
import { FINAL_STATUSES } from '../runs/run';
import { refusalAt, withArgumentPath } from '../schema';
import { unknownName } from '../suggest';
import { compile, quoted } from './expression';
import { bare, expressionsIn, OPENING } from './fill';
import type { InputSchemas } from './inputs';
import { comparisonsIn, type Reference } from './syntax';

type Schema = Record<string, unknown>;

const STEP_FIELDS = ['status', 'summary', 'output', 'skipped'];
/** Fields of free text, which would take a template as it is written. */
const NEVER_FILLED = ['name', 'cwd', 'model', 'fallback', 'protect', 'land', 'pr'];

interface Written {
  text: unknown;
  path: ArgumentPath;
}

/** What the expressions at one place can read. */
interface Visible {
  inputs: InputSchemas;
  /** The schema of a step's output, or else why the step cannot be read. */
  step(name: string): Schema | string;
  stepNames: string[];
  hasItem?: boolean;
  hasRound?: boolean;
}

/** The templates that a step takes from the top of the file, or from a step that it is inside. */
interface Defaults {
  prompt?: Written;
  env: Record<string, Written>;
  outputSchema?: Schema;
  harness?: string;
}

export interface Pipeline
  extends Pick<StepArguments, 'harness' | 'prompt' | 'env' | 'outputSchema' | 'setup' | 'check' | 'services'> {
  finalCheck?: string;
  inputs?: InputSchemas;
  agents?: StepArguments[];
}

/** A pipeline that uses none of these is plain text throughout. */
export function isProgram({ inputs, agents = [] }: Pipeline): boolean {
  return (
    !!inputs || agents.some((step) => [step.if, step.forEach, step.loop, step.uses].some((each) => each !== undefined))
  );
}

export function stepName({ id }: StepArguments, index: number): string {
  return id ?? `agent_${index}`;
}

/** `earlier` holds the steps of the same parent's earlier spawns. */
export function checkReferences(pipeline: Pipeline, earlier: ReadonlySet<string> = new Set()): void {
  const outside: Visible = { inputs: pipeline.inputs ?? {}, step: () => '', stepNames: [] };
  checkSteps(pipeline.agents ?? [], [], outside, withDefaults({ env: {} }, pipeline, []), earlier);
}

function withDefaults(outer: Defaults, own: Pipeline, path: ArgumentPath): Defaults {
  for (const field of ['setup', 'check', 'finalCheck', 'services'] as const)
    refuseInScript({ text: own[field], path: [...path, field] });
  for (const [field, value] of Object.entries(own))
    if (NEVER_FILLED.includes(field) && JSON.stringify(value ?? '').includes(OPENING))
      throw refusalAt(
        [...path, field],
        `${OPENING} }} is filled in only in prompt, env and with; write this value out, or name it in the prompt`,
      );
  const env = Object.entries(own.env ?? {}).flatMap(([name, text]) =>
    isPlanesOwn(name) ? [] : [[name, { text, path: [...path, 'env', name] }]],
  );
  return {
    prompt: own.prompt === undefined ? outer.prompt : { text: own.prompt, path: [...path, 'prompt'] },
    env: { ...outer.env, ...Object.fromEntries(env) },
    outputSchema: own.outputSchema ?? outer.outputSchema,
    harness: own.harness ?? outer.harness,
  };
}

/** A value in a script would be read as code. */
function refuseInScript({ text = '', path }: Written): void {
  if (!/(?<!\$)\$\{\{/.test(JSON.stringify(text))) return;
  throw refusalAt(
    path,
    `${OPENING} }} is not filled in a script, where a value would be read as code; put it in env, as in env: { NAME: "${OPENING} item }}" }, and use "$NAME". For the text itself, write $${OPENING}`,
  );
}

/** Such a variable can hold text from outside, as a trigger's event does. */
function isPlanesOwn(variable: string): boolean {
  return variable.startsWith('METAPROMPT_');
}

/** Those of a program's variables that have something to fill in. */
export function templatesAmong(env: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).filter(([name, value]) => value.includes(OPENING) && !isPlanesOwn(name)),
  );
}

/** Returns what can be read once all of `steps` have ended. */
function checkSteps(
  steps: readonly StepArguments[],
  at: ArgumentPath,
  outside: Visible,
  defaults: Defaults,
  earlier: ReadonlySet<string> = new Set(),
): Visible {
  const named = steps.map((step, index) => ({ step, index, id: stepName(step, index), after: step.after ?? [] }));
  const own = new Map(named.map((entry) => [entry.id, entry]));
  const names = [...own.keys(), ...earlier];
  const bits = new Map(names.map((name, index) => [name, 1n << BigInt(index)]));
  const seeing = (before: bigint): Visible => ({
    ...outside,
    stepNames: [...names, ...outside.stepNames],
    step(name) {
      const bit = bits.get(name);
      if (!bit) return outside.step(name);
      if (!(before & bit)) return `step ${name} is not before this one; add it to "after"`;
      const found = own.get(name);
      return found ? outputSchemaOf(found.step, defaults) : {};
    },
  });

  const before = new Map<string, bigint>();
  const isCandidate = (name: string): boolean => !!own.get(name.replace(/\.\w+$/, ''))?.step.candidates;
  const others = new Set([...earlier, ...named.flatMap(({ after }) => after).filter(isCandidate)]);
  for (const { step, index, id, after } of orderSteps(named, others, at)) {
    const all = after.reduce((sum, name) => sum | (bits.get(name) ?? 0n) | (before.get(name) ?? 0n), 0n);
    before.set(id, all);
    checkStep(step, [...at, 'agents', index], seeing(all), defaults);
  }
  return seeing(-1n);
}

function outputSchemaOf(step: StepArguments, defaults: Defaults): Schema {
  if (step.forEach !== undefined || step.uses !== undefined) return {};
  if (!step.loop) return step.outputSchema ?? defaults.outputSchema ?? {};
  const properties = step.loop.agents.map((inner, index) => [stepName(inner, index), outputSchemaOf(inner, defaults)]);
  return { properties: Object.fromEntries(properties), additionalProperties: false };
}

function checkStep(step: StepArguments, path: ArgumentPath, outside: Visible, outer: Defaults): void {
  const { forEach, loop, candidates, judge } = step;
  if (step.if !== undefined) checkExpression(step.if, [...path, 'if'], outside, 'bool');
  if (typeof forEach === 'string') checkExpression(forEach, [...path, 'forEach'], outside, 'list');
  else checkText({ text: forEach, path: [...path, 'forEach'] }, outside);

  const visible = forEach === undefined ? outside : { ...outside, hasItem: true };
  const defaults = withDefaults(outer, step, path);
  if (loop) {
    const atEnd = checkSteps(loop.agents, [...path, 'loop'], { ...visible, hasRound: true }, defaults);
    if (loop.until !== undefined) checkExpression(loop.until, [...path, 'loop', 'until'], atEnd, 'bool');
    return;
  }
  const variants = [
    ...(candidates?.map((own, index) => withDefaults(defaults, own, [...path, 'candidates', index])) ?? [defaults]),
    ...(judge ? [withDefaults(defaults, judge, [...path, 'judge'])] : []),
  ];
  for (const { prompt, env, harness } of variants) {
    if (prompt && harness === 'shell' && !step.uses) refuseInScript(prompt);
    for (const written of [...(prompt && !step.uses ? [prompt] : []), ...Object.values(env)])
      checkText(written, visible);
  }
  for (const [name, text] of Object.entries(step.with ?? {}))
    checkText({ text, path: [...path, 'with', name] }, visible);
}

function checkText({ text, path }: Written, visible: Visible): void {
  withArgumentPath(path, () => {
    for (const source of expressionsIn(text)) checkReads(source, visible);
  });
}

function checkExpression(given: string | boolean, path: ArgumentPath, visible: Visible, wanted: 'bool' | 'list'): void {
  withArgumentPath(path, () => {
    const source = bare(given);
    const { type } = compile(source);
    if (type !== 'dyn' && !type.startsWith(wanted))
      throw new Refusal(
        400,
        `${quoted(source)} gives ${type}, and must give ${wanted === 'bool' ? 'true or false' : 'a list'}`,
      );
    checkReads(source, visible);
  });
}

function checkReads(source: string, visible: Visible): void {
  for (const reference of compile(source).references) {
    const fault = faultOf(reference, visible);
    if (fault) throw new Refusal(400, `in ${quoted(source)}: ${fault}`);
  }
  // A status that no step can have would be false in every round.
  for (const { reference, text } of comparisonsIn(compile(source).run.ast)) {
    const isStatus = reference[0] === 'steps' && reference[2] === 'status';
    if (isStatus && !FINAL_STATUSES.some((status) => status === text))
      throw new Refusal(
        400,
        `in ${quoted(source)}: a status is one of ${FINAL_STATUSES.join(', ')}, and never ${quoted(text)}`,
      );
  }
}

function faultOf([variable, name, ...fields]: Reference, visible: Visible): string | undefined {
  if (variable === 'round') return visible.hasRound ? undefined : '"round" has a value only inside a loop';
  if (variable === 'item' || variable === 'index')
    return visible.hasItem ? undefined : `"${variable}" has a value only in the runs of a forEach, and not in its "if"`;
  if (name === undefined) return `name one of the ${variable}, as in ${variable}.NAME`;
  if (variable === 'inputs')
    return Object.hasOwn(visible.inputs, name)
      ? faultOfFields(visible.inputs[name], fields)
      : unknownName('input', name, Object.keys(visible.inputs));
  const schema = visible.step(name);
  if (typeof schema === 'string') return schema || unknownName('step', name, visible.stepNames);
  const [field, ...inside] = fields;
  if (field === undefined) return undefined;
  if (!STEP_FIELDS.includes(field)) return `${unknownName('field', field, STEP_FIELDS)} (of step ${name})`;
  return field === 'output' ? faultOfFields(schema, inside) : undefined;
}

/** Only a schema that allows no other fields can show that one is wrong. */
function faultOfFields(schema: unknown, [field, ...inside]: readonly string[]): string | undefined {
  if (field === undefined || typeof schema !== 'object' || schema === null) return undefined;
  const { properties, additionalProperties, patternProperties } = schema as Schema;
  const known = (properties ?? {}) as Schema;
  if (Object.hasOwn(known, field)) return faultOfFields(known[field], inside);
  return additionalProperties === false && !patternProperties
    ? unknownName('field', field, Object.keys(known))
    : undefined;
}

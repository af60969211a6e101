// The CEL expressions of a pipeline: what each reads, and its value.
import { runInNewContext } from 'node:vm';
import { type ASTNode, Environment, type ParseResult } from '@marcbachmann/cel-js';
import { codeOf, messageOf, Refusal } from '../errors';
import { MAX } from '../limits';
import { unknownName } from '../suggest';
import { oneLine, truncate } from '../text';
import { costOf } from './cost';
import { childrenOf, macroOf, type Reference, referenceAt } from './syntax';

const VARIABLES = ['inputs', 'steps', 'item', 'index', 'round'];
const MOST_REMEMBERED = 1000;
/** A regular expression is the one part whose cost cannot be told beforehand. */
const MATCH_MS = 2000;

/** JSON values, by variable. */
export type Values = Record<string, unknown>;

export interface Expression {
  references: Reference[];
  /** The CEL type of its value, which is `dyn` where only the value can tell. */
  type: string;
  run: ParseResult;
}

function makeEnvironment(): Environment {
  const made = new Environment({
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    limits: { maxDepth: MAX.valueDepth },
  });
  for (const name of VARIABLES) made.registerVariable(name, name === 'index' || name === 'round' ? 'int' : 'dyn');
  // JSON has one kind of number, so a score of 1 must do wherever 0.5 does.
  const operations: Record<string, (a: number, b: number) => number> = {
    '+': (a, b) => a + b,
    '-': (a, b) => a - b,
    '*': (a, b) => a * b,
    '/': (a, b) => a / b,
  };
  for (const [sign, operate] of Object.entries(operations))
    for (const pair of [`int ${sign} double`, `double ${sign} int`])
      made.registerOperator(`${pair}: double`, (a, b) => operate(Number(a), Number(b)));
  return made;
}

let environment: Environment | undefined;
const compiled = new Map<string, Expression>();

export function quoted(source: string): string {
  return `"${truncate(oneLine(source), 200)}"`;
}

/** A value, short enough for a message. */
export function shown(value: unknown): string {
  return truncate(JSON.stringify(value ?? null), 300);
}

function summaryOf(error: unknown): string {
  return (error as { summary?: string }).summary ?? messageOf(error);
}

/** Refuses what is not an expression over the pipeline's variables. */
export function compile(source: string): Expression {
  const known = compiled.get(source);
  if (known) return known;
  if (Buffer.byteLength(source) > MAX.expressionBytes)
    throw new Refusal(400, `an expression is over the limit of ${MAX.expressionBytes} bytes; compute it in a step`);
  environment ??= makeEnvironment();
  let expression: Expression;
  try {
    const run = environment.parse(source);
    const references = referencesIn(run.ast, new Set());
    const stray = references.find(([name]) => !VARIABLES.includes(name));
    if (stray) throw new Error(strayAdvice(stray[0], source));
    const { type = 'dyn', error } = run.check();
    if (error) throw error;
    expression = { references, type, run };
  } catch (error) {
    throw new Refusal(400, `in ${quoted(source)}: ${summaryOf(error)}`);
  }
  if (compiled.size > MOST_REMEMBERED) compiled.clear();
  compiled.set(source, expression);
  return expression;
}

function strayAdvice(name: string, source: string): string {
  const [, variable, dashed] = /\b(steps|inputs)\.(\w+(?:-\w+)+)/.exec(source) ?? [];
  if (dashed) return `"-" subtracts; write ${variable}["${dashed}"]`;
  return name === 'cel' ? 'cel.bind is not offered; compute it in a step' : unknownName('variable', name, VARIABLES);
}

const TYPE_NAMES = ['bool', 'int', 'double', 'string', 'list', 'map', 'null_type', 'type', 'optional'];

function referencesIn(node: ASTNode, bound: ReadonlySet<string>): Reference[] {
  const reference = referenceAt(node);
  if (reference) return bound.has(reference[0]) || TYPE_NAMES.includes(reference[0]) ? [] : [reference];
  const macro = macroOf(node);
  if (!macro) return childrenOf(node).flatMap((child) => referencesIn(child, bound));
  const inside = new Set([...bound, macro.variable]);
  return [...referencesIn(macro.range, bound), ...macro.bodies.flatMap((body) => referencesIn(body, inside))];
}

/** Objects become maps, so that no key means anything to JavaScript. */
function toCel(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toCel);
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value !== 'object' || value === null) return value ?? null;
  return new Map(Object.entries(value).map(([key, part]) => [key, toCel(part)]));
}

function fromCel(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(fromCel);
  if (typeof value === 'bigint') return Number(value);
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return value;
  const isPlain = typeof value === 'object' && [Object.prototype, null].includes(Object.getPrototypeOf(value));
  if (!isPlain && !(value instanceof Map))
    throw new Error('its value is not one that JSON has; end it with string() or orValue()');
  const entries = value instanceof Map ? [...value] : Object.entries(value as object);
  return Object.fromEntries(entries.map(([key, part]) => [String(key), fromCel(part)]));
}

/** The longest start of a reference that has a value, and that value. */
export function lookUp(values: Values, reference: Reference): { found: string; value: unknown } {
  let value: unknown = values;
  const found: string[] = [];
  for (const key of reference) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) break;
    value = (value as Values)[key];
    found.push(key);
  }
  return { found: found.join('.'), value: found.length ? value : null };
}

/** "steps.review.output.approved is false", for each value that an expression reads. */
export function describeValues(source: string, values: Values): string {
  const parts = compile(source).references.map((reference) => lookUp(values, reference));
  return [...new Set(parts.map(({ found, value }) => `${found} is ${shown(value)}`))].slice(0, 4).join(', ');
}

/** The expression's value, as JSON. A refusal shows the values that it read. */
export function evaluate(source: string, values: Values): unknown {
  const { run } = compile(source);
  if (costOf(run.ast, (reference) => lookUp(values, reference).value) > MAX.expressionCost)
    throw new Refusal(400, `${quoted(source)} would cost too much on values this large; compute it in a step`);
  const compute = (): unknown => fromCel(run(Object.fromEntries(toCel(values) as Map<string, unknown>)));
  try {
    return /\bmatches\b/.test(source) ? runInNewContext('compute()', { compute }, { timeout: MATCH_MS }) : compute();
  } catch (error) {
    const cause = codeOf(error) === 'ERR_SCRIPT_EXECUTION_TIMEOUT' ? 'its pattern takes too long' : summaryOf(error);
    const read = describeValues(source, values);
    throw new Refusal(400, `${quoted(source)} has no value (${cause})${read && `: ${read}`}`);
  }
}

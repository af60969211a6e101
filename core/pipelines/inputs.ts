import { parse } from 'yaml';
import { type ArgumentPath, messageOf, orUndefined } from '../errors';
import { jsonFault } from '../json';
import { compileSchema } from '../json-schema';
import { MAX } from '../limits';
import { refusalAt } from '../schema';
import { unknownName } from '../suggest';
import { storable } from '../text';
import { shown } from './expression';

/** A JSON Schema for each input. */
export type InputSchemas = Record<string, Record<string, unknown>>;

export type Inputs = Record<string, unknown>;

function faultOf(schema: Record<string, unknown>, value: unknown): string | undefined {
  const validate = compileSchema(schema);
  if (validate(value)) return undefined;
  const { instancePath = '', message, params } = validate.errors?.[0] ?? {};
  const choices = params?.allowedValues ? ` (${shown(params.allowedValues)})` : '';
  const advice = schema.type === 'array' && typeof value === 'string' ? '; a list is written [a, b]' : '';
  return `${instancePath && `${instancePath} `}${message}${choices}, and the value is ${shown(value)}${advice}`;
}

export function checkSchemas(schemas: InputSchemas): void {
  for (const [name, schema] of Object.entries(schemas)) {
    if (typeof schema.required === 'boolean')
      throw refusalAt(['inputs', name, 'required'], 'leave it out; an input is required unless it has a default');
    try {
      compileSchema(schema);
    } catch (error) {
      throw refusalAt(['inputs', name], `is not a valid JSON Schema: ${messageOf(error)}`);
    }
    const fault = 'default' in schema && faultOf(schema, schema.default);
    if (fault) throw refusalAt(['inputs', name, 'default'], fault);
  }
}

/** Refuses a name that is no input, and an input that gets no value. `at` is the object that has `with`. */
export function checkNames(
  schemas: InputSchemas,
  given: Inputs,
  at: ArgumentPath,
  missingAt: (name: string) => ArgumentPath,
): void {
  const stray = Object.keys(given).find((name) => !Object.hasOwn(schemas, name));
  if (stray !== undefined) throw refusalAt([...at, 'with', stray], unknownName('input', stray, Object.keys(schemas)));
  for (const [name, schema] of Object.entries(schemas)) {
    if (Object.hasOwn(given, name) || 'default' in schema) continue;
    const about = typeof schema.description === 'string' ? ` (${schema.description.replace(/\.$/, '')})` : '';
    throw refusalAt(
      missingAt(name),
      `input ${name}${about} has no value; give it in "with", or as --input ${name}=...`,
    );
  }
}

export function checkValue(schema: Record<string, unknown>, value: unknown, path: ArgumentPath): void {
  const fault = faultOf(schema, value);
  if (fault) throw refusalAt(path, fault);
}

/** The value of every input. */
export function resolveInputs(schemas: InputSchemas, given: Inputs): Inputs {
  checkNames(schemas, given, [], (name) => ['inputs', name]);
  const tooLarge = jsonFault(given, MAX.inputBytes);
  if (tooLarge) throw refusalAt(['with'], `${tooLarge}; hand the bulk over in a file`);
  JSON.stringify(given, (key, part) => {
    const text = `${key} ${typeof part === 'string' ? part : ''}`;
    if (storable(text) !== text) throw refusalAt(['with'], 'holds a NUL or a broken character; remove it');
    return part;
  });
  for (const [name, value] of Object.entries(given)) checkValue(schemas[name] ?? {}, value, ['with', name]);
  return Object.fromEntries(
    Object.entries(schemas).map(([name, schema]) => [name, Object.hasOwn(given, name) ? given[name] : schema.default]),
  );
}

/** A command line has only text, so text that an input does not take as it is is read as YAML, as in `3` or `[a, b]`. */
export function readTyped(schemas: InputSchemas, given: Inputs): Inputs {
  const read = (schema: Record<string, unknown> | undefined, value: unknown): unknown => {
    if (!schema || typeof value !== 'string' || !faultOf(schema, value)) return value;
    const typed = orUndefined(() => parse(value, { logLevel: 'error' }));
    return typed === undefined || jsonFault(typed, MAX.inputBytes) || faultOf(schema, typed) ? value : typed;
  };
  return Object.fromEntries(
    Object.entries(given).map(([name, value]) => [
      name,
      read(Object.hasOwn(schemas, name) ? schemas[name] : undefined, value),
    ]),
  );
}

// A tool's arguments as JSON Schema. The plane checks a call against the tool's zod schema, whatever was published.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { getOrAdd, mapValues, pickByName } from '../../core/collections';
import type { Tool } from './tool';

export interface Schema {
  type?: string | string[];
  description?: string;
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  enum?: unknown[];
  const?: unknown;
  default?: unknown;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  minItems?: number;
  $ref?: string;
}

export type ObjectSchema = Schema & { type: 'object'; properties: Record<string, Schema> };

const exact = new Map<Tool, ObjectSchema>();
const portable = new Map<Tool, ObjectSchema>();

export function inputSchemaOf(tool: Tool): ObjectSchema {
  return getOrAdd(exact, tool, () => {
    const { $schema: _, ...schema } = z.toJSONSchema(tool.input, { io: 'input' });
    return schema as ObjectSchema;
  });
}

/** What a listing shows. Clients hand it to a model's API, which refuses the whole request for one keyword that it lacks. */
export function portableSchemaOf(tool: Tool): ObjectSchema {
  return getOrAdd(portable, tool, () => toPortable(inputSchemaOf(tool)) as ObjectSchema);
}

/** Gemini wants a type everywhere and has no references, so "any value" is spelt out down to a list of lists. */
function anyValue(depth = 2): Schema {
  const plain = ['object', 'string', 'number', 'boolean'].map((type) => ({ type }));
  return { anyOf: depth ? [...plain, { type: 'array', items: anyValue(depth - 1) }] : plain };
}

/** The branches of a union, with those of a union inside it. */
function branchesOf(schema: Schema): Schema[] {
  const branches = schema.anyOf ?? schema.oneOf;
  if (branches) return branches.flatMap(branchesOf);
  if (Array.isArray(schema.type)) return schema.type.map((type) => ({ ...schema, type }));
  return schema.type ? [schema] : branchesOf(anyValue());
}

function toPortable(schema: Schema): Schema {
  const fallback = 'default' in schema && `Default: ${JSON.stringify(schema.default)}.`;
  const description = [schema.description, fallback].filter(Boolean).join(' ');
  const branches = branchesOf(schema)
    .filter(({ type }) => type !== 'null')
    .map((branch) => (branch === schema ? typedPart(branch) : toPortable(branch)));
  // Vertex refuses any keyword beside anyOf, so the first branch carries the description.
  const [first = {}, ...others] = branches;
  const described = description ? { ...first, description } : first;
  return others.length ? { anyOf: [described, ...others] } : described;
}

function typedPart(schema: Schema): Schema {
  const { type, properties, required, items, minItems, maximum } = schema;
  const minimum = schema.minimum ?? schema.exclusiveMinimum;
  // A bound in the millions tells a model nothing.
  const isTelling = (bound?: number): boolean => bound !== undefined && Math.abs(bound) < 1e6;
  const part = {
    type,
    enum: type === 'string' ? (schema.enum ?? ('const' in schema ? [schema.const] : undefined)) : undefined,
    properties: properties && mapValues(properties, toPortable),
    required,
    items: type === 'array' ? toPortable(items ?? {}) : undefined,
    minItems,
    minimum: isTelling(minimum) ? minimum : undefined,
    maximum: isTelling(maximum) ? maximum : undefined,
  };
  return Object.fromEntries(Object.entries(part).filter(([, value]) => value !== undefined));
}

/** Only these arguments and the required ones. `agents.id` is a field of the argument `agents`, or of its items. */
export function narrowed(schema: Schema, paths: readonly string[]): Schema {
  if (paths.length === 0) return schema;
  if (schema.anyOf) return { anyOf: schema.anyOf.map((branch) => narrowed(branch, paths)) };
  if (schema.items) return { ...schema, items: narrowed(schema.items, paths) };
  if (!schema.properties) return schema;
  const below = (name: string): string[] =>
    paths.flatMap((path) => (path.startsWith(`${name}.`) ? path.slice(name.length + 1) : []));
  const kept = pickByName(
    schema.properties,
    (name) => paths.includes(name) || below(name).length > 0 || schema.required?.includes(name),
  );
  return { ...schema, properties: mapValues(kept, (field, name) => narrowed(field, below(name))) };
}

/** The exact schema, for an agent to read. A step repeats most of a launch's arguments, so it refers to those. */
export function describedSchemaOf(tool: Tool): Schema {
  const schema = inputSchemaOf(tool);
  const withReferences = (field: Schema): Schema => {
    const own = field.items?.properties;
    if (!own) return field;
    const properties = mapValues(own, (inner, name) =>
      isDeepStrictEqual(inner, schema.properties[name]) ? { $ref: `#/properties/${name}` } : inner,
    );
    return { ...field, items: { ...field.items, properties } };
  };
  return { ...schema, properties: mapValues(schema.properties, withReferences) };
}

import { z } from 'zod';
import { type ArgumentPath, Refusal } from './errors';
import { jsonFault } from './json';
import { MAX } from './limits';
import { unknownName } from './suggest';
import { storable } from './text';

/** An object that refuses unknown keys and suggests the nearest known one. */
export function strict<Shape extends z.ZodRawShape>(
  shape: Shape,
  noun = 'argument',
): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? unknownName(noun, issue.keys[0] ?? '', Object.keys(shape)) : undefined,
  });
}

/** The same for a part of a config file, whose fields are called keys. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return strict(shape, 'key');
}

export function text(maxBytes: number): z.ZodString {
  return z
    .string()
    .refine((value) => Buffer.byteLength(value) <= maxBytes, {
      error: `is over the limit of ${maxBytes} bytes; shorten it`,
      abort: true,
    })
    .refine((value) => storable(value) === value, 'holds a NUL or a broken character; remove it');
}

export const name = z
  .string()
  .regex(
    /^[A-Za-z0-9_][A-Za-z0-9._-]{0,99}$/,
    'must be 1 to 100 letters, digits, ".", "_" or "-", and start with neither "." nor "-"',
  );

export const variableName = z
  .string()
  .regex(/^[A-Za-z_][A-Za-z0-9_]{0,199}$/, 'is not the name of an environment variable');

/** The id of a stored record, or any other short word that is only looked up. */
export const id = text(MAX.idBytes).min(1);

export const httpUrl = text(MAX.urlBytes).check(z.url({ protocol: /^https?$/ }));

/** For `superRefine`, on a value of any shape. */
export function jsonOfAtMost(maxBytes: number): (value: unknown, context: z.RefinementCtx) => void {
  return (value, context) => {
    const fault = jsonFault(value, maxBytes);
    if (fault) context.addIssue({ code: 'custom', message: `${fault}; put the bulk in an artifact or a file` });
  };
}

function formatPath(path: ArgumentPath): string {
  return path.map((part, index) => (typeof part === 'number' ? `[${part}]` : index ? `.${part}` : part)).join('');
}

export function refusalAt(path: ArgumentPath, message: string, status: Refusal['status'] = 400): Refusal {
  return new Refusal(status, path.length ? `${formatPath(path)}: ${message}` : message, path);
}

/** Makes a refusal from `compute` name the argument at `path`. */
export function withArgumentPath<Value>(path: ArgumentPath, compute: () => Value): Value {
  try {
    return compute();
  } catch (error) {
    throw error instanceof Refusal ? refusalAt(path, error.message, error.status) : error;
  }
}

function describe(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type' && issue.input === undefined) return 'is required';
  if (issue.code === 'invalid_key') return issue.issues[0]?.message;
  return undefined;
}

export function parseOrRefuse<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const parsed = schema.safeParse(value, { error: describe });
  if (parsed.success) return parsed.data;
  // A misspelt key also leaves the real one missing, and the spelling is the useful half.
  const { issues } = parsed.error;
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? (issues[0] as z.core.$ZodIssue);
  const path = issue.path as ArgumentPath;
  const { message } = refusalAt(path, issue.message);
  throw new Refusal(400, message, issue.code === 'unrecognized_keys' ? [...path, issue.keys[0] ?? ''] : path);
}

// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this file is about that syntax
// Text with `${{ expression }}` in it. It is read once, so a value that is filled in is never read as a template.
import { Refusal } from '../errors';
import { MAX } from '../limits';
import { evaluate, quoted, type Values } from './expression';

export const OPENING = '${{';

type Part = string | { expression: string };

/** Where the expression that begins at `start` ends: at the first `}}` outside its own strings and braces. */
function endOf(text: string, start: number): number {
  const token = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[{}]/g;
  const rest = text.slice(start, start + 2 * MAX.expressionBytes);
  let depth = 0;
  for (const { 0: found, index } of rest.matchAll(token)) {
    if (found === '}' && depth <= 0 && rest[index + 1] === '}') return start + index;
    depth += found === '{' ? 1 : found === '}' ? -1 : 0;
  }
  throw new Refusal(
    400,
    `${quoted(OPENING + rest.slice(0, 40))} has no "}}" within ${MAX.expressionBytes} bytes; close it, or write "$${OPENING}" for the text itself`,
  );
}

function partsOf(text: string): Part[] {
  const parts: Part[] = [];
  let from = 0;
  for (let at = text.indexOf(OPENING); at >= 0; at = text.indexOf(OPENING, from)) {
    const isEscaped = at > from && text[at - 1] === '$';
    const start = at + OPENING.length;
    const end = isEscaped ? start : endOf(text, start);
    if (isEscaped) parts.push(text.slice(from, at - 1), OPENING);
    else parts.push(text.slice(from, at), { expression: text.slice(start, end).trim() });
    from = isEscaped ? end : end + 2;
  }
  return [...parts, text.slice(from)];
}

/** The expressions in a text, or in any text of a list or a map. */
export function expressionsIn(value: unknown): string[] {
  if (typeof value === 'object' && value !== null) return Object.values(value).flatMap(expressionsIn);
  if (typeof value !== 'string') return [];
  return partsOf(value).flatMap((part) => (typeof part === 'string' ? [] : part.expression));
}

/** The template that gives just this text. */
export function literal(text: string): string {
  return text.replaceAll(OPENING, () => `$${OPENING}`);
}

export function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export function fill(text: string, values: Values, maxBytes: number): string {
  let bytes = 0;
  const pieces = partsOf(text).map((part) => {
    const piece = typeof part === 'string' ? part : asText(evaluate(part.expression, values));
    bytes += Buffer.byteLength(piece);
    if (bytes > maxBytes)
      throw new Refusal(400, `with its values it is over the limit of ${maxBytes} bytes; hand the bulk over in a file`);
    return piece;
  });
  return pieces.join('');
}

/** The expression of a text that is nothing else. */
export function loneExpression(text: string): string | undefined {
  const [before, part, after, ...more] = partsOf(text.trim());
  return typeof part === 'object' && !before && !after && !more.length ? part.expression : undefined;
}

/** Fills every text in a value. A text that is one expression and nothing else keeps the type of its value. */
export function fillValue(value: unknown, values: Values): unknown {
  if (Array.isArray(value)) return value.map((part) => fillValue(part, values));
  if (typeof value === 'object' && value !== null)
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, fillValue(part, values)]));
  if (typeof value !== 'string') return value;
  const lone = loneExpression(value);
  return lone === undefined ? fill(value, values, MAX.inputBytes) : evaluate(lone, values);
}

/** `if`, `forEach` and `until` are expressions already, but people also write them in braces. */
export function bare(given: string | boolean): string {
  return loneExpression(String(given)) ?? String(given);
}

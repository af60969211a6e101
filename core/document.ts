import {
  type Document,
  isCollection,
  isMap,
  isNode,
  isScalar,
  LineCounter,
  parseDocument,
  type Scalar,
  visit,
} from 'yaml';
import type { z } from 'zod';
import { type ArgumentPath, messageOf, Refusal } from './errors';
import { jsonFault } from './json';
import { MAX } from './limits';
import { parseOrRefuse } from './schema';
import { decodeText } from './text';

export interface ReadDocument<Value> {
  value: Value;
  /** The same before the schema's defaults are filled in. */
  written: unknown;
  /** `plan.yaml:12`, for a fault that is found later. */
  locate(path: ArgumentPath): string;
}

/** Reads a YAML or JSON file that a person wrote. Every error names its line. */
export function readDocument<Schema extends z.ZodType>(
  fileName: string,
  bytes: Uint8Array,
  schema: Schema,
): ReadDocument<z.output<Schema>> {
  if (bytes.length > MAX.documentBytes)
    throw new Refusal(400, `${fileName}: is over the limit of ${MAX.documentBytes} bytes; keep long text in the repo`);
  const lineCounter = new LineCounter();
  const source = decodeText(fileName, bytes).replace(/\r\n?/g, '\n');
  const document = parseDocument(source, { lineCounter, merge: true, prettyErrors: false });
  const at = (offset: number): string => `${fileName}:${lineCounter.linePos(offset).line}`;
  const locate = (path: ArgumentPath): string => at(offsetOf(document, path));

  const [fault] = [...document.errors, ...document.warnings];
  if (fault)
    throw new Refusal(
      400,
      `${at(fault.pos[0])}: ${explain(fault.message, source.slice(source.lastIndexOf('\n', fault.pos[0]) + 1).split('\n', 1)[0] ?? '')}`,
    );
  visit(document, {
    Scalar(_, { type, tag, comment, range }) {
      // To YAML a lone "!" only says that text follows, so `if: ! done` would mean the opposite.
      if (tag === '!')
        throw new Refusal(
          400,
          `${at(range?.[0] ?? 0)}: the "!" would be dropped as a YAML tag; put the text in quotes`,
        );
      if (type !== 'PLAIN' || !/^\d/.test(comment ?? '')) return;
      throw new Refusal(
        400,
        `${at(range?.[1] ?? 0)}: "#${comment}" would be dropped as a comment; put the text in quotes, or a space after the #`,
      );
    },
  });
  try {
    readAsMeant(document, schema);
    const written = plain(document);
    return { value: parseOrRefuse(schema, written), written, locate };
  } catch (error) {
    throw new Refusal(400, `${locate((error instanceof Refusal && error.path) || [])}: ${messageOf(error)}`);
  }
}

/** The parser's own words often miss the cause. */
function explain(message: string, line: string): string {
  if (/^\s*```/.test(line)) return 'this is a Markdown code fence; remove it, and the one at the end';
  if (/^\s*\/\//.test(line)) return 'comments start with "#", not "//"';
  if (line.includes('\u00a0')) return 'this line has a no-break space, as text from a web page does; type a plain one';
  return /Nested mappings|Unresolved tag/.test(message) ? `${message}; put the text in quotes` : message;
}

function expanded(document: Document): unknown {
  try {
    return document.toJS({ maxAliasCount: MAX.documentAliases });
  } catch (error) {
    if (!messageOf(error).startsWith('Excessive alias count')) throw error;
    throw new Refusal(
      400,
      `with its aliases written out, it uses an anchor over ${MAX.documentAliases} times; use fewer`,
    );
  }
}

/** Top-level `x-` keys hold anchors, and `$schema` is for editors. */
function plain(document: Document): unknown {
  const value = expanded(document) ?? {};
  const fault = jsonFault(value, MAX.documentBytes);
  if (fault) throw new Refusal(400, `with its aliases written out, it ${fault}`);
  if (!isMap(document.contents)) return value;
  return Object.fromEntries(Object.entries(value as object).filter(([key]) => !/^(x-|\$schema$)/.test(key)));
}

/** Where the schema leaves no doubt, `after: build` is a list of one, `PORT: 3000` is text and `retries: "2"` is a number. */
function readAsMeant(document: Document, schema: z.ZodType): void {
  const mend = (change: (node: Scalar, expected: string, path: PropertyKey[]) => void): void => {
    for (const issue of schema.safeParse(plain(document)).error?.issues ?? []) {
      const node = document.getIn(issue.path, true);
      if (issue.code === 'invalid_type' && isScalar(node) && issue.path.length)
        change(node, issue.expected, issue.path);
    }
  };
  // A key with nothing behind it is what remains when its items are commented out. An empty `readers` must not mean everyone.
  mend((node, expected, path) => {
    if (expected === 'array') document.setIn(path, document.createNode(node.value === null ? [] : [node]));
  });
  visit(document, {
    Pair: (_, pair) => (isScalar(pair.value) && pair.value.value === null ? visit.REMOVE : undefined),
  });
  mend((node, expected) => {
    const typed = node.source ?? '';
    if (expected === 'string') node.value = typed;
    else if ((expected === 'number' || expected === 'int') && /^\d+(\.\d+)?$/.test(typed)) node.value = Number(typed);
    else if (expected === 'boolean' && /^(true|yes|on|false|no|off)$/i.test(typed))
      node.value = /^(true|yes|on)$/i.test(typed);
  });
}

function offsetOf(document: Document, path: ArgumentPath): number {
  let node: unknown = document.contents;
  let offset = isNode(node) ? (node.range?.[0] ?? 0) : 0;
  for (const part of path) {
    if (!isCollection(node)) break;
    const marker = isMap(node) ? node.items.find(({ key }) => String(key) === String(part))?.key : node.get(part, true);
    if (isNode(marker)) offset = marker.range?.[0] ?? offset;
    node = node.get(part, true);
  }
  return offset;
}

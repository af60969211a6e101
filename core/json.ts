import { orUndefined } from './errors';
import { MAX } from './limits';

/** Why a value cannot be stored as JSON, if it cannot. With aliases, a small file can hold an endless one. */
export function jsonFault(value: unknown, maxBytes: number): string | undefined {
  const tooLarge = `is over the limit of ${maxBytes} bytes`;
  let leastBytes = 0;
  const faultIn = (part: unknown, depth: number): string | undefined => {
    leastBytes += typeof part === 'string' ? part.length + 2 : 1;
    if (leastBytes > maxBytes) return tooLarge;
    if (typeof part !== 'object' || part === null) return undefined;
    if (depth === MAX.valueDepth) return `is nested more than ${MAX.valueDepth} deep`;
    if (!Array.isArray(part)) for (const key of Object.keys(part)) leastBytes += key.length;
    for (const item of Object.values(part)) {
      const fault = faultIn(item, depth + 1);
      if (fault) return fault;
    }
    return undefined;
  };
  return faultIn(value, 0) ?? (Buffer.byteLength(JSON.stringify(value ?? null)) > maxBytes ? tooLarge : undefined);
}

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, OPEN_MAP, CLOSE_LIST, CLOSE_MAP] = Buffer.from('"\\,[{]}');

/** Why JSON in UTF-8 would take too much memory or stack to parse and check, if it would. */
export function shapeFault(json: Uint8Array): string | undefined {
  for (let at = 0, depth = 0, values = 1; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) while (++at < json.length && json[at] !== QUOTE) at += json[at] === BACKSLASH ? 1 : 0;
    else if (byte === CLOSE_LIST || byte === CLOSE_MAP) depth--;
    else if (byte === COMMA || byte === OPEN_LIST || byte === OPEN_MAP) {
      if (byte !== COMMA && ++depth > MAX.requestDepth)
        return `is nested more than ${MAX.requestDepth} deep; flatten it`;
      if (++values > MAX.requestValues) return `holds more than ${MAX.requestValues} values; send fewer at a time`;
    }
  }
  return undefined;
}

/** Returns nothing if the text is not JSON. */
export function parseJson<Value>(text: string): Value | undefined {
  return orUndefined(() => JSON.parse(text));
}

/** The same text for equal values, in whatever order their keys stand. */
export function stableJson(value: unknown): string {
  const sorted = (_key: string, part: unknown): unknown =>
    typeof part === 'object' && part !== null && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part;
  return JSON.stringify(value ?? null, sorted);
}

import { jsonFault } from '../../../core/json';
import { MAX } from '../../../core/limits';
import { truncate } from '../../../core/text';

/** The lengths to which the strings of a long input are cut, one after another, until it fits. */
const STRING_BYTES = [MAX.toolTextBytes, 1500, 700, 300, 100];

/**
 * A tool's input for its event, masked and within `toolTextBytes`. Long strings are cut first, so that
 * it keeps its shape. Returns nothing if it is still too large or too deep, or has a secret in a key or a number.
 */
export function boundedInput(input: unknown, masked: (text: string) => string): unknown {
  for (const bytes of STRING_BYTES) {
    const json = JSON.stringify(input, (_, value) =>
      typeof value === 'string' ? truncate(masked(value), bytes) : value,
    );
    const cut: unknown = JSON.parse(json);
    if (!jsonFault(cut, MAX.toolTextBytes)) return masked(json) === json ? cut : undefined;
  }
  return undefined;
}

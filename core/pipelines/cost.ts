// An upper bound on the work of an expression, from the sizes of the values that it reads. The library has no such
// limit, and a timer would give another verdict on a busy machine.
import type { ASTNode } from '@marcbachmann/cel-js';
import { childrenOf, macroOf, type Reference, referenceAt } from './syntax';

/** Bounds on a value: all its bytes, the entries of its longest list or map, and the bytes of its largest entry. */
interface Size {
  bytes: number;
  entries: number;
  entryBytes: number;
}

const WORD_BYTES = 8;

function sizeOf(value: unknown): Size {
  if (typeof value !== 'object' || value === null)
    return { bytes: WORD_BYTES + (typeof value === 'string' ? value.length : 0), entries: 0, entryBytes: 0 };
  const size = { bytes: WORD_BYTES, entries: Object.keys(value).length, entryBytes: 0 };
  for (const [key, part] of Object.entries(value)) {
    const { bytes, entries } = sizeOf(part);
    size.bytes += key.length + bytes;
    size.entries = Math.max(size.entries, entries);
    size.entryBytes = Math.max(size.entryBytes, key.length + bytes);
  }
  return size;
}

/** One for each operation, and one for each word of data that it makes. */
export function costOf(root: ASTNode, read: (reference: Reference) => unknown): number {
  let cost = 0;
  const measure = (node: ASTNode, times: number, bound: ReadonlyMap<string, Size>): Size => {
    cost += times;
    if (node.op === 'value') return sizeOf(node.args instanceof Uint8Array ? String(node.args) : node.args);
    const reference = referenceAt(node);
    if (reference) return bound.get(reference[0]) ?? sizeOf(read(reference));
    const macro = macroOf(node);
    if (macro) {
      const range = measure(macro.range, times, bound);
      const inside = new Map([...bound, [macro.variable, { ...range, bytes: range.entryBytes }]]);
      const body = macro.bodies.map((each) => measure(each, times * range.entries, inside)).at(-1) ?? range;
      if (macro.name !== 'map') return macro.name === 'filter' ? range : sizeOf(true);
      const entries = Math.max(range.entries, body.entries);
      return { bytes: WORD_BYTES + range.entries * body.bytes, entries, entryBytes: body.bytes };
    }
    const parts = childrenOf(node).map((child) => measure(child, times, bound));
    const size = resultOf(node, parts);
    cost += (times * (isLookUp(node) ? 0 : Math.max(size.bytes, total(parts, 'bytes')))) / WORD_BYTES;
    return size;
  };
  const { bytes } = measure(root, 1, new Map());
  return cost + bytes / WORD_BYTES;
}

function total(parts: readonly Size[], figure: keyof Size): number {
  return parts.reduce((sum, part) => sum + part[figure], 0);
}

function isLookUp({ op }: ASTNode): boolean {
  return ['.', '.?', '[]', '[?]'].includes(op);
}

function resultOf(node: ASTNode, parts: readonly Size[]): Size {
  const [first = sizeOf(null), second = sizeOf(null)] = parts;
  const name = node.op === 'call' || node.op === 'rcall' ? node.args[0] : node.op;
  if (isLookUp(node)) return { ...first, bytes: first.entryBytes };
  if (/^([=!<>]=|[<>]|in|&&|\|\||!_|has|size|contains|matches|startsWith|endsWith)$/.test(name)) return sizeOf(true);
  if (name === 'join') return { ...sizeOf(''), bytes: first.bytes + first.entries * second.bytes };
  if (name === 'split' || name === 'json')
    return { bytes: first.bytes * WORD_BYTES, entries: first.bytes, entryBytes: first.bytes };
  // Encodings, such as hex, make text up to this many times as long.
  const growth = /^(bytes|hex|base64|upperAscii)$/.test(name) ? 3 : 1;
  const bytes = WORD_BYTES + growth * total(parts, 'bytes');
  if (name === 'list' || name === 'map')
    return { bytes, entries: Math.max(parts.length, ...parts.map(({ entries }) => entries)), entryBytes: bytes };
  return { bytes, entries: total(parts, 'entries'), entryBytes: Math.max(0, ...parts.map((part) => part.entryBytes)) };
}

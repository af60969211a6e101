// The few shapes in a CEL syntax tree that the checks of references and of cost look for.
import type { ASTNode } from '@marcbachmann/cel-js';

/** A variable and the fields that are named after it, as in `steps.plan.output`. */
export type Reference = [string, ...string[]];

const MACROS = ['all', 'exists', 'exists_one', 'map', 'filter'];

export function referenceAt(node: ASTNode): Reference | undefined {
  if (node.op === 'id') return [node.args];
  if (node.op !== '.' && node.op !== '.?' && node.op !== '[]' && node.op !== '[?]') return undefined;
  const [whole, part] = node.args;
  const key = typeof part === 'string' ? part : part.op === 'value' && part.args;
  const start = typeof key === 'string' && referenceAt(whole);
  return start ? [...start, key] : undefined;
}

/** A call such as `range.map(variable, body)`. */
export function macroOf(
  node: ASTNode,
): { name: string; range: ASTNode; variable: string; bodies: ASTNode[] } | undefined {
  if (node.op !== 'rcall') return undefined;
  const [name, range, [first, ...bodies]] = node.args;
  return MACROS.includes(name) && first?.op === 'id' ? { name, range, variable: first.args, bodies } : undefined;
}

/** Each comparison of a reference with a text, as in `steps.test.status == "failed"` or `... in ["failed"]`. */
export function comparisonsIn(node: ASTNode): { reference: Reference; text: string }[] {
  const inner = childrenOf(node).flatMap(comparisonsIn);
  if (node.op !== '==' && node.op !== '!=' && node.op !== 'in') return inner;
  const sides = childrenOf(node);
  const reference = sides.map(referenceAt).find(Boolean);
  const values = sides.flatMap((side) => (side.op === 'list' ? childrenOf(side) : side));
  const texts = values.flatMap((value) => (value.op === 'value' && typeof value.args === 'string' ? value.args : []));
  return reference ? [...inner, ...texts.map((text) => ({ reference, text }))] : inner;
}

export function childrenOf(node: ASTNode): ASTNode[] {
  if (node.op === 'value' || node.op === 'id') return [];
  return [node.args as unknown].flat(2).filter((part) => typeof part !== 'string') as ASTNode[];
}

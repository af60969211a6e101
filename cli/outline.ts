import type { OutlinedStep } from '../core/pipelines/outline';
import { counted, oneLine } from '../core/text';
import { excerpt, table } from './output';

interface DryRun {
  order: string[][];
  outline?: OutlinedStep[];
  name?: string;
  with?: Record<string, unknown>;
}

function factsOf({ harness, after, forEach, loop, uses, readOnly, approval, if: condition }: OutlinedStep): string {
  const facts = [
    condition && `if ${condition}`,
    approval && 'awaits approval',
    forEach && `for each of ${forEach}`,
    loop && `up to ${counted(loop.max, 'round')}${loop.until ? `, until ${loop.until}` : ''}`,
    uses && `uses ${uses}`,
    harness,
    readOnly && 'read-only',
    after.length > 0 && `after ${after.join(', ')}`,
  ];
  return oneLine(facts.filter(Boolean).join('; '));
}

/** Steps with the same number can run side by side, and those inside a step stand below it. */
export function describeDryRun({ order, outline, name, with: inputs = {} }: DryRun): string {
  if (!outline) return order.map((stage, index) => `${index + 1}. ${stage.join(', ')}`).join('\n');
  const values = Object.entries(inputs).map(([input, value]) => `  ${input} = ${excerpt(JSON.stringify(value), 100)}`);
  const rows = outline.map((step) => [`${'   '.repeat(step.depth)}${step.stage}. ${step.id}`, factsOf(step)]);
  return [...(name ? [name] : []), ...values, table(rows)].join('\n');
}

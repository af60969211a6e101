import { costInWords } from '../budgets/cost';
import { MAX } from '../limits';
import { labelOf, type RunRecord } from '../runs/run';
import { secretKindIn } from '../secrets/secret-like';
import { oneLine, truncate } from '../text';

const BEGIN = '<!-- metaprompt:begin -->';
const END = '<!-- metaprompt:end -->';

export type Reported = Pick<
  RunRecord,
  | 'id'
  | 'spawnKey'
  | 'harness'
  | 'status'
  | 'skipped'
  | 'summary'
  | 'usage'
  | 'definition'
  | 'origin'
  | 'snapshotId'
  | 'warnings'
>;

/** A run whose work is in the pull request, and its steps. A single run is its own step. */
export interface Contribution {
  run: Reported;
  steps: Reported[];
  /** A pipeline's name and inputs. */
  title?: string;
}

/** The steps whose work is in the result: no judge, and of candidates only the winner. */
export function authorsOf<Step extends Reported>(steps: readonly Step[]): Step[] {
  const chosen = steps.flatMap(({ origin, snapshotId }) => (origin.kind === 'choice' ? [snapshotId] : []));
  return steps.filter(
    ({ status, snapshotId, origin: { kind } }) =>
      status === 'succeeded' &&
      kind !== 'choice' &&
      kind !== 'judge' &&
      (kind !== 'candidate' || chosen.includes(snapshotId)),
  );
}

function publishable(text: string): string {
  const kind = secretKindIn(text);
  return kind ? `(withheld, as it seems to hold a secret: ${kind})` : text;
}

/** In a fence, an agent's words mention nobody, close no issue and load no image. */
function fenced(text: string): string {
  const words = truncate(publishable(text), 4000).replaceAll('<!-- metaprompt:', '<!-- metaprompt ');
  const fence = '`'.repeat(Math.max(2, ...(words.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}text\n${words}\n${fence}`;
}

function sectionOf(step: Reported): string {
  const { harness, definition, status, skipped, summary, usage } = step;
  const facts = [harness, skipped ? 'skipped' : status, costInWords(usage)];
  return [
    `**\`${labelOf(step)}\`**: ${facts.join(', ')}`,
    summary && fenced(summary),
    status === 'succeeded' && !skipped && definition.check && `Check passed:\n\n${fenced(definition.check)}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Our part of a description. `combined` says that the branch's files are not those of the last run's result. */
export function reportOf(
  contributions: readonly Contribution[],
  { closes, combined }: { closes?: number; combined?: { isChecked: boolean } } = {},
): string {
  const steps = contributions.flatMap((contribution) => contribution.steps);
  let length = 0;
  const sections = steps.map(sectionOf).filter((section) => {
    length += section.length + 2;
    return length <= MAX.reportCharacters;
  });
  const runs = contributions.map(({ run }) => run);
  const warnings = runs
    .flatMap((run) => run.warnings ?? [])
    .map(({ kind, message }) => publishable(`${kind}: ${message}`));
  const finalCheck = runs.findLast(({ definition }) => definition.finalGate)?.definition.finalGate?.checks.join('\n');
  const costUsd = runs.reduce((sum, { usage }) => sum + usage.costUsd, 0);
  const unpricedTokens = runs.reduce((sum, { usage }) => sum + usage.unpricedTokens, 0);
  return [
    BEGIN,
    closes && `Closes #${closes}`,
    warnings.length > 0 && `**Warnings**\n\n${fenced(warnings.join('\n'))}`,
    ...sections,
    sections.length < steps.length && `${steps.length - sections.length} more steps are not shown.`,
    finalCheck && `Final check passed:\n\n${fenced(finalCheck)}`,
    !finalCheck &&
      !steps.some(({ status, definition }) => status === 'succeeded' && definition.check) &&
      'No check was run.',
    combined &&
      (combined.isChecked
        ? 'The work was combined with other commits, and the checks passed on the result.'
        : 'The branch has other commits too, and the checks did not run on them.'),
    `Cost: ${costInWords({ costUsd, unpricedTokens })}. Made by Metaprompt in ${runs
      .slice(0, 50)
      .map(({ id }) => `\`${id}\``)
      .join(', ')}.`,
    END,
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** Replaces our part of a description, and keeps what people wrote around it. */
export function withReport(description: string, report: string): string {
  const begin = description.indexOf(BEGIN);
  const end = description.indexOf(END, begin);
  if (begin < 0 || end < 0) return [description.replaceAll(BEGIN, ''), report].filter(Boolean).join('\n\n');
  return description.slice(0, begin) + report + description.slice(end + END.length);
}

export function titleOf({ run, steps, title }: Contribution): string {
  const summary = title ?? authorsOf(steps).find((step) => step.summary?.trim())?.summary ?? '';
  const line = secretKindIn(summary) ? '' : oneLine(summary.trim().split('\n')[0] ?? '');
  return truncate(line, MAX.defaultTitleBytes) || `Work of ${run.id}`;
}

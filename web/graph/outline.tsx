import type { JSX } from 'preact';
import { cost } from '../../core/budgets/cost';
import { constructName, describeInside } from '../../core/runs/folding';
import type { Run } from '../../mcp-gateway/tool-types';
import { runLink } from '../router';
import { firstLine } from '../ui/format';
import { Status, stateOf, toneOf } from '../ui/status';
import { WarningMark } from '../ui/warnings';
import { nameOf, type RowProps, Rows, Took } from './rows';
import type { Step } from './steps';

const MOST_NAMED = 5;

export function kindOf(run: Run): string {
  return run.final === 'check' ? 'checks' : (constructName(run) ?? run.harness);
}

export function insideOf(run: Run): string | undefined {
  return run.construct && run.steps && describeInside(run, run.steps.counts);
}

function wordsOf(run: Run): string {
  const { status, awaiting, reason, summary, after = [] } = run;
  if (status === 'blocked' && after.length) return `after ${after.slice(0, MOST_NAMED).join(', ')}`;
  return firstLine(awaiting?.question ?? (status === 'succeeded' && !run.skipped ? (summary ?? reason) : reason));
}

function Row({ step: { run }, lead, depth }: RowProps): JSX.Element {
  // A loop can fail though each of its rounds succeeded.
  const isLoopAtFault = run.construct === 'loop' && run.status === 'failed';
  return (
    <li class={toneOf(stateOf(run))} style={{ '--depth': depth }}>
      {lead}
      <span class="wide muted">{kindOf(run)}</span>
      <span class="gist">
        <WarningMark warnings={run.warnings} bare /> {(!isLoopAtFault && insideOf(run)) || wordsOf(run)}
      </span>
      <Took run={run} />
      <span class="figure">{cost(run.usage)}</span>
    </li>
  );
}

/** Steps as a list, which stays readable where a drawing of them would not. */
export function Outline({ steps, construct }: { steps: Step[]; construct?: string }): JSX.Element {
  return (
    <ol class="card outline" aria-label="Outline of steps">
      <Rows construct={construct} steps={steps} Row={Row} />
    </ol>
  );
}

export function isInTrouble({ run }: Step): boolean {
  return !!run.awaiting || run.status === 'failed';
}

/** Goes above a graph that is too large to take in at a glance. */
export function Trouble({ steps }: { steps: Step[] }): JSX.Element | null {
  const troubled = steps.filter(isInTrouble);
  return troubled.length === 0 ? null : (
    <ul class="trouble" aria-label="Steps that failed or need you">
      {troubled.slice(0, MOST_NAMED).map(({ run }) => (
        <li key={run.id}>
          <a class="button" href={runLink(run.id)} title={wordsOf(run)}>
            <Status state={stateOf(run)} bare /> <span class="name">{nameOf(run)}</span>
          </a>
        </li>
      ))}
      {troubled.length > MOST_NAMED && <li class="muted">and {troubled.length - MOST_NAMED} more</li>}
    </ul>
  );
}

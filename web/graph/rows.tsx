// A list of steps in which those with others inside them unfold. The outline and the timeline each give it their rows.
import type { ComponentChildren, ComponentType, JSX } from 'preact';
import { useState } from 'preact/hooks';
import { describeRest, isUrgent, placeName, shownOf, urgencyOf } from '../../core/runs/folding';
import type { Run } from '../../mcp-gateway/tool-types';
import { runLink } from '../router';
import { titleOf } from '../runs/title';
import { plain } from '../ui/format';
import { Status, stateOf } from '../ui/status';
import { Elapsed } from '../ui/time';
import type { Step } from './steps';
import { useSteps } from './use-steps';

/** Each one that unfolds by itself costs a read. */
const MOST_UNFOLDED = 3;

export interface RowProps {
  step: Step;
  /** Its fold, state and name. */
  lead: ComponentChildren;
  depth: number;
}

interface ListProps {
  /** That of the run whose children the steps are. */
  construct?: string;
  steps: readonly Step[];
  Row: ComponentType<RowProps>;
  depth?: number;
}

export function nameOf(run: Run): string {
  return plain(placeName(run) ?? run.spawnKey ?? titleOf(run));
}

/** A reused step took its time in an earlier pipeline. */
export function Took({ run }: { run: Run }): JSX.Element {
  if (!run.reusedFrom && !run.skipped) return <Elapsed {...run} />;
  return <span class="figure">{run.reusedFrom ? 'reused' : 'skipped'}</span>;
}

/** A step that allows failures succeeds with some inside it. */
function urgencyWithin({ run }: Step): number {
  const holdsFailure = run.construct === 'forEach' && run.steps?.counts.failed;
  return Math.min(urgencyOf(run), holdsFailure ? urgencyOf({ status: 'failed' }) : Infinity);
}

function Inside({ run, Row, depth }: { run: Run } & Pick<ListProps, 'Row' | 'depth'>): JSX.Element {
  const { reading, steps } = useSteps(run);
  if (steps.length) return <Rows construct={run.construct} steps={steps} Row={Row} depth={depth} />;
  return (
    <li class="rest" style={{ '--depth': depth }}>
      {reading.error?.message ?? (reading.value ? 'Its steps were not shared with you.' : 'Loading')}
    </li>
  );
}

function Entry({
  step,
  Row,
  depth,
  unfolds,
}: { step: Step; unfolds: boolean } & Required<Pick<ListProps, 'Row' | 'depth'>>): JSX.Element {
  const { run } = step;
  const [chosen, setChosen] = useState<boolean>();
  const canFold = !!run.construct && run.children.length > 0;
  const isOpen = canFold && (chosen ?? unfolds);
  const lead = (
    <span class="lane-name">
      {canFold ? (
        <button
          type="button"
          class="unfold"
          aria-expanded={isOpen}
          aria-label={`Steps of ${nameOf(run)}`}
          onClick={() => setChosen(!isOpen)}
        />
      ) : (
        <span class="unfold" />
      )}
      <Status state={stateOf(run)} bare />
      <a class="name whole-row" href={runLink(run.id)} title={nameOf(run)} data-row>
        {nameOf(run)}
      </a>
    </span>
  );
  return (
    <>
      <Row step={step} lead={lead} depth={depth} />
      {isOpen && <Inside run={run} Row={Row} depth={depth + 1} />}
    </>
  );
}

export function Rows({ construct, steps, Row, depth = 0 }: ListProps): JSX.Element {
  const [wantsAll, setWantsAll] = useState(false);
  const first = shownOf(construct, steps, urgencyWithin);
  const isFirst = new Set(first);
  const rest = steps.filter((step) => !isFirst.has(step));
  const urgent = first.filter((step) => step.run.construct && isUrgent(urgencyWithin(step)));
  const unfolded = construct === 'loop' ? steps.slice(-1) : urgent.slice(0, MOST_UNFOLDED);
  const more = rest.length > 0 && (
    <li class="rest" style={{ '--depth': depth }}>
      {!wantsAll && (
        <span>
          {describeRest(
            construct,
            rest.map(({ run }) => run),
            first.length === 0,
          )}
        </span>
      )}
      <button type="button" class="small" onClick={() => setWantsAll(!wantsAll)}>
        {wantsAll ? 'Show fewer' : 'Show all'}
      </button>
    </li>
  );
  const isAbove = construct === 'loop' || wantsAll;
  return (
    <>
      {isAbove && more}
      {(wantsAll ? steps : first).map((step) => (
        <Entry key={step.run.id} step={step} Row={Row} depth={depth} unfolds={unfolded.includes(step)} />
      ))}
      {!isAbove && more}
    </>
  );
}

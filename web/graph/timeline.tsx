import { createContext, type JSX } from 'preact';
import { useContext, useMemo } from 'preact/hooks';
import { cost } from '../../core/budgets/cost';
import { duration } from '../../core/duration';
import { toneOf } from '../ui/status';
import { useNow } from '../ui/time';
import { kindOf } from './outline';
import { type RowProps, Rows, Took } from './rows';
import type { Step } from './steps';

const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** A bar without an end reaches to the present, which is one variable for all of them. */
function Bar({ look, from, to, title }: { look: string; from: number; to?: number; title?: string }): JSX.Element {
  return <span class={`span ${look}`} title={title} style={{ '--from': from, '--to': to ?? 'var(--whole)' }} />;
}

/** When the timeline begins. */
const Zero = createContext(0);

function Row({ step: { run, readyAt, critical }, lead, depth }: RowProps): JSX.Element {
  const zero = useContext(Zero);
  // A step that a retry has reused ran before this pipeline began.
  const since = (at?: number): number | undefined => at && Math.max(0, at - zero);
  const [ready, started, ended] = [readyAt, run.startedAt, run.endedAt].map(since);
  const waited =
    ready !== undefined &&
    (started ?? ended) !== undefined &&
    `queued for ${duration((started ?? ended ?? 0) - ready)}`;
  return (
    <li class={critical ? 'critical' : undefined} style={{ '--depth': depth }}>
      {lead}
      <span class="wide muted">{kindOf(run)}</span>
      <span class="track">
        {ready !== undefined && <Bar look="queued" title={waited || undefined} from={ready} to={started ?? ended} />}
        {started !== undefined && !run.reusedFrom && (
          <Bar look={`ran ${toneOf(run.endedAt ? run.status : 'running')}`} from={started} to={ended} />
        )}
        {run.holds?.map(({ cause, from, to }) => (
          <Bar key={from} look="hold held" title={`Held: ${cause}`} from={from - zero} to={since(to)} />
        ))}
        <span class="unseen">
          {waited}
          {run.holds && `, held (${[...new Set(run.holds.map(({ cause }) => cause))].join(', ')})`}
          {critical && ', on the critical path'}
        </span>
      </span>
      <Took run={run} />
      <span class="figure">{cost(run.usage)}</span>
    </li>
  );
}

export function Timeline({ steps, construct }: { steps: Step[]; construct?: string }): JSX.Element {
  const now = useNow(steps.some(({ run }) => !run.endedAt));
  const zero = steps[0]?.run.createdAt ?? now;
  const whole = Math.max(1, ...steps.map(({ run }) => (run.endedAt ?? now) - zero));
  const rows = useMemo(() => <Rows construct={construct} steps={steps} Row={Row} />, [steps]);
  return (
    <div class="card timeline" style={{ '--whole': whole }}>
      <div class="axis" aria-hidden="true">
        <span>Step</span>
        <span class="wide">Harness</span>
        <span class="ticks">
          {TICKS.map((part) => (
            <span key={part}>{part ? duration(whole * part) : '0'}</span>
          ))}
        </span>
        <span class="figure">Time</span>
        <span class="figure">Cost</span>
      </div>
      <ol aria-label="Timeline of steps">
        <Zero.Provider value={zero}>{rows}</Zero.Provider>
      </ol>
      <p class="legend">
        <span>
          <span class="span queued" /> Queued
        </span>
        <span>
          <span class="span hold held" /> Held
        </span>
        <span>
          <span class="span ran good" /> Running
        </span>
        <span class="critical">
          <span class="span ran good" /> Critical path
        </span>
      </p>
    </div>
  );
}

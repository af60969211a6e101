import type { JSX } from 'preact';
import { cost } from '../../core/budgets/cost';
import { FINAL_STATUSES, LIVE_STATUSES } from '../../core/runs/run';
import { lastWordsOf } from '../../core/runs/title';
import type { Run } from '../../mcp-gateway/tool-types';
import { isAdmin } from '../data/session';
import { useTool } from '../data/use-tool';
import { Overview } from '../home/overview';
import { SearchBox } from '../home/search';
import { go, linkWith, runLink } from '../router';
import { savedPipeline } from '../start/saved';
import { ActionButton } from '../ui/dialog';
import { capitalized, firstLine, plain } from '../ui/format';
import { Choices, Empty, Heading, Loaded } from '../ui/parts';
import { stateOf, toneOf } from '../ui/status';
import { Lead, Table } from '../ui/table';
import { Elapsed, When } from '../ui/time';
import { WarningMark } from '../ui/warnings';
import { newPipeline, newRun } from './launch';
import { countSteps, titleOf } from './title';

const PAGE = 50;
const FILTERS = ['search', 'status', 'kind', 'harness', 'repo', 'owner', 'cron'];
/** Choices of the status filter that are not one status. */
const GROUPS: Record<string, object> = { active: { live: true }, awaiting: { awaiting: true } };

function Progress({ steps }: Pick<Run, 'steps'>): JSX.Element | null {
  if (!steps) return null;
  return (
    <span class="progress">
      <span class="bar" aria-hidden="true">
        {[...FINAL_STATUSES, ...LIVE_STATUSES.toReversed()].map(
          (status) =>
            steps.counts[status] && (
              <span key={status} class={toneOf(status)} style={{ flexGrow: steps.counts[status] }} />
            ),
        )}
      </span>
      {steps.counts.succeeded ?? 0} of {countSteps({ steps })} steps
      {steps.counts.failed && <strong class="bad">, {steps.counts.failed} failed</strong>}
      {steps.awaiting > 0 && <strong class="held">, {steps.awaiting} awaiting a person</strong>}
    </span>
  );
}

function RunTable({ runs }: { runs: Run[] }): JSX.Element {
  const showRun = (run: Run): JSX.Element => (
    <Lead state={stateOf(run)} name={titleOf(run)} link={runLink(run.id)}>
      <WarningMark warnings={run.warnings} />
      <Progress {...run} />
      {run.rootTitle && <span class="within">in {plain(run.rootTitle)}</span>}
      {run.reusedFrom && <span class="tag within">reused</span>}
      {run.continuedBy && <span class="tag within">continued</span>}
      {run.endedAt ? firstLine(run.reason ?? lastWordsOf(run)) : capitalized(stateOf(run))}
    </Lead>
  );
  return (
    <Table
      label="Runs"
      rows={runs}
      keyOf={({ id }) => id}
      columns={[
        { name: 'Run', look: 'main', show: showRun },
        { name: 'Harness', look: 'wide', show: ({ harness }) => <span class="tag">{harness}</span> },
        { name: 'Repo', look: 'wide', show: ({ repo }) => repo ?? '–' },
        { name: 'Owner', look: 'wide', show: ({ owner }) => owner },
        { name: 'Created', look: 'wide', show: ({ createdAt }) => <When at={createdAt} /> },
        { name: 'Time', look: 'number', show: (run) => <Elapsed {...run} /> },
        { name: 'Cost', look: 'number', show: ({ usage }) => cost(usage) },
      ]}
    />
  );
}

function Filter({ name, value = '', options }: { name: string; value?: string; options: string[] }): JSX.Element {
  return (
    <select
      aria-label={capitalized(name)}
      class={value ? 'set' : undefined}
      value={value}
      onChange={({ currentTarget }) => go(linkWith({ [name]: currentTarget.value, before: undefined }))}
    >
      <option value="">Any {name}</option>
      {[...new Set([...options, value])].map((option) => option && <option key={option}>{option}</option>)}
    </select>
  );
}

export function RunList({ query }: { query: URLSearchParams }): JSX.Element {
  const chosen = Object.fromEntries(FILTERS.map((name) => [name, query.get(name) || undefined]));
  const { status, ...others } = chosen;
  const cursor = query.get('before') ?? undefined;
  // A step that awaits someone is what that filter is for.
  const rootsOnly = !query.has('steps') && status !== 'awaiting';
  const filter = { ...others, ...(GROUPS[status ?? ''] ?? { status }), rootsOnly, cursor };
  const reading = useTool('run.list', { ...filter, newestFirst: true, withSteps: true, limit: PAGE + 1 }, ['runs']);
  const names = (entries: { name: string }[] = []): string[] => entries.map(({ name }) => name);
  const [harnesses, repos] = [useTool('harness.list').value, useTool('repo.list').value];
  const isFiltered = Object.values(chosen).some(Boolean);

  return (
    <>
      <Heading title="Runs">
        <SearchBox value={chosen.search ?? ''} />
        <ActionButton action={savedPipeline} />
        <ActionButton action={newPipeline} />
        <ActionButton action={newRun} />
      </Heading>
      {!chosen.search && <Overview />}
      <search class="toolbar">
        <Choices
          label="Show"
          name="steps"
          chosen={query.get('steps') ?? ''}
          options={[
            ['', 'Top level'],
            ['1', 'With steps'],
          ]}
        />
        <Filter name="status" value={status} options={[...Object.keys(GROUPS), ...LIVE_STATUSES, ...FINAL_STATUSES]} />
        <Filter name="kind" value={chosen.kind} options={['job', 'pipeline', 'session']} />
        <Filter name="harness" value={chosen.harness} options={names(harnesses)} />
        <Filter name="repo" value={chosen.repo} options={names(repos)} />
        {(isAdmin() || chosen.owner) && (
          <input
            key={chosen.owner}
            aria-label="Owner"
            placeholder="Any owner"
            size={10}
            defaultValue={chosen.owner}
            onChange={({ currentTarget }) => go(linkWith({ owner: currentTarget.value.trim(), before: undefined }))}
          />
        )}
        {chosen.cron && <Filter name="cron" value={chosen.cron} options={[]} />}
        {isFiltered && <a href="#/runs">Clear filters</a>}
      </search>
      <Loaded from={reading}>
        {(runs) =>
          runs.length > 0 ? (
            <RunTable runs={runs.slice(0, PAGE)} />
          ) : isFiltered || cursor ? (
            <Empty icon="runs" title="No run matches">
              {chosen.search
                ? 'A search finds whole words and their beginnings. Try fewer, or clear a filter.'
                : 'Clear a filter, or look among the steps too.'}
            </Empty>
          ) : (
            <Empty icon="prompt" title="No runs yet" command={'metaprompt run "fix the flaky date test"'}>
              Start one with New run, or from a terminal in your repository. It shows up here at once.
            </Empty>
          )
        }
      </Loaded>
      <div class="actions">
        {cursor && (
          <a class="button" href={linkWith({ before: undefined })}>
            Newest
          </a>
        )}
        {reading.value?.[PAGE] && (
          <a class="button" href={linkWith({ before: reading.value[PAGE - 1]?.id })}>
            Older
          </a>
        )}
      </div>
    </>
  );
}

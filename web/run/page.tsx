import { Fragment, type JSX } from 'preact';
import { cost, dollars, tokens } from '../../core/budgets/cost';
import { causeOfWait } from '../../core/protocol/workflow-status';
import type { Run } from '../../mcp-gateway/tool-types';
import { useTool } from '../data/use-tool';
import { Conversation } from '../fleet/conversation';
import { Graph } from '../graph/graph';
import { Timeline } from '../graph/timeline';
import { useSteps } from '../graph/use-steps';
import { runLink } from '../router';
import { RunActions } from '../runs/actions';
import { NeedsYou } from '../runs/needs';
import { titleOf } from '../runs/title';
import { TemporalLink } from '../temporal';
import { firstLine, plain, readable, tokensOf } from '../ui/format';
import { Choices, Facts, Heading, Loaded, Output } from '../ui/parts';
import { isOverBudget, Status, stateOf, toneOf } from '../ui/status';
import { Elapsed, Held, When } from '../ui/time';
import { Warnings } from '../ui/warnings';
import { Artifacts } from './artifacts';
import { Attempts } from './attempts';
import { Checks } from './checks';
import { Diff } from './diff';
import { Transcript } from './transcript';

/** The run or swarm whose budget holds this one. The daily cap is lifted from the root. */
function cappedBy({ reason, rootRunId }: Run): string {
  return /^budget reached: (\S+)/.exec(reason ?? '')?.[1] ?? rootRunId;
}

function RunFacts({ run }: { run: Run }): JSX.Element {
  const { usage, budgetUsd, continuedUsage, sharedBudget, repo, sha, originRunId } = run;
  const used = tokensOf(usage);
  return (
    <Facts
      of={{
        harness: run.kind !== 'pipeline' && run.harness,
        model: plain(run.usedModels?.join(', ') ?? '') || (run.model !== 'none' && run.model),
        repo: repo && (
          <>
            {repo} <code class="muted">{sha?.slice(0, 8)}</code>
          </>
        ),
        owner: run.owner,
        created: <When at={run.createdAt} />,
        time: <Elapsed {...run} />,
        held: run.holds && <Held {...run} />,
        cost: (
          <>
            {cost(usage)} {budgetUsd !== undefined && <span class="muted">of {dollars(budgetUsd)}</span>}
          </>
        ),
        'spent by what continues it': continuedUsage && cost(continuedUsage),
        'shared budget': sharedBudget && (
          <a href={runLink(sharedBudget.runId)}>
            {cost(sharedBudget.usage)} of {dollars(sharedBudget.budgetUsd)}
          </a>
        ),
        tokens: used > 0 && tokens(used),
        in: run.rootTitle && <a href={runLink(run.rootRunId)}>{plain(run.rootTitle)}</a>,
        'continued by': run.continuedBy?.map((id) => (
          <a key={id} href={runLink(id)}>
            <code>{id}</code>{' '}
          </a>
        )),
        attempt: run.attempt > 1 && run.attempt,
        'reused from': run.reusedFrom && (
          <a href={runLink(run.reusedFrom)}>
            <code>{run.reusedFrom}</code>
          </a>
        ),
        continues: originRunId && originRunId !== run.reusedFrom && (
          <a href={runLink(originRunId)}>
            <code>{originRunId}</code>
          </a>
        ),
      }}
    />
  );
}

/** Where its work stands in the merge queue. A landing that failed is under Needs you. */
function Landings({ runId }: { runId: string }): JSX.Element {
  const landings = useTool('repo.queue', { runId }, ['queue']).value ?? [];
  return (
    <>
      {landings.map(({ id, state, remote, branch, sha, endedAt }) => {
        const target = plain(remote ? `${remote}/${branch}` : branch);
        return state === 'landed' ? (
          <p key={id} class="callout good">
            Landed on {target} as <code>{sha?.slice(0, 8)}</code>.
          </p>
        ) : (
          !endedAt && (
            <p key={id} class="callout held">
              It is in the <a href="#/queue">merge queue</a> for {target}.
            </p>
          )
        );
      })}
    </>
  );
}

/** Why a run waits, where its row does not say. */
function Wait({ run }: { run: Run }): JSX.Element | null {
  const keys = [`run:${run.id}`, ...(run.parentRunId ? [`children:${run.parentRunId}`] : [])];
  const { value } = useTool('run.inspect', { runId: run.id }, keys);
  const cause = value && causeOfWait(value.run);
  return cause ? <p class="callout held">It is waiting for {cause}.</p> : null;
}

/** Its prompt, and how it ended or why it waits. */
function Words({ run }: { run: Run }): JSX.Element {
  const { output } = useTool('run.result', { runId: run.id }).value ?? {};
  const { prompt, summary, reason, status } = run;
  const isHeld = isOverBudget(run) && cappedBy(run) !== run.id;
  const said = [!run.awaiting && !isOverBudget(run) && reason, summary].filter(Boolean).join('\n');
  const fold = (name: string, text: string): JSX.Element => (
    <details class="card fold">
      <summary>
        <strong>{name}</strong> <span class="gist">{firstLine(text.slice(0, 1000).replace(/\s+/g, ' '))}</span>
      </summary>
      <Output text={text} />
    </details>
  );
  return (
    <>
      {prompt && fold('Prompt', plain(prompt))}
      {isHeld && (
        <p class="callout held">
          It waits for more budget, which is set on{' '}
          {cappedBy(run).startsWith('run_') ? (
            <a href={runLink(cappedBy(run))}>{run.originRunId ? 'the run whose budget it shares' : 'a run above it'}</a>
          ) : (
            <a href={`#/swarms/${cappedBy(run)}`}>its swarm</a>
          )}
          .
        </p>
      )}
      {['blocked', 'queued', 'pending'].includes(status) && !reason && <Wait run={run} />}
      {said && (
        <div class={`callout ${toneOf(status)}`}>
          <Output text={plain(said)} />
        </div>
      )}
      {run.endedAt && run.repo && <Landings runId={run.id} />}
      <Warnings warnings={run.warnings} />
      {run.sideBranches && fold('Side branches', plain(run.sideBranches.join('\n')))}
      {output !== undefined && fold('Output', readable(output))}
    </>
  );
}

function Details({ run, wanted }: { run: Run; wanted: string | null }): JSX.Element {
  const { id, kind, partyId, parentRunId } = run;
  const hasChildren = run.children.length > 0;
  const { reading, steps } = useSteps(run);
  const withSteps = (View: typeof Graph) => () => (
    <Loaded from={reading}>
      {() =>
        steps.length ? (
          <View steps={steps} construct={run.construct} />
        ) : (
          <p class="card note">Its steps were not shared with you.</p>
        )
      }
    </Loaded>
  );
  const graphs = hasChildren && { Graph: withSteps(Graph), Timeline: withSteps(Timeline) };
  const transcript = (): JSX.Element => <Transcript run={run} />;
  const views: Record<string, () => JSX.Element> = {
    ...(kind !== 'pipeline' && { Transcript: transcript }),
    ...graphs,
    Diff: () => <Diff key={run.status} run={run} />,
    ...(kind === 'pipeline'
      ? { Log: transcript }
      : { Checks: () => <Checks run={run} />, Attempts: () => <Attempts run={run} /> }),
    Artifacts: () => <Artifacts partyId={partyId} />,
    Party: () => <Conversation partyId={partyId} />,
  };
  const tabs = Object.keys(views);
  const tab = tabs.find((name) => name.toLowerCase() === wanted) ?? (tabs[0] as string);

  return (
    <>
      <Heading
        title={titleOf(run)}
        id={id}
        above={{ Runs: '#/runs', Parent: parentRunId && runLink(parentRunId) }}
        beside={<Status state={stateOf(run)} />}
      >
        <TemporalLink url={run.temporalUrl} />
        <RunActions run={run} />
      </Heading>
      <RunFacts run={run} />
      <NeedsYou runId={id} />
      <Words key={!!run.endedAt} run={run} />
      <Choices
        label="Views of this run"
        look="tabs"
        name="tab"
        chosen={tab.toLowerCase()}
        options={tabs.map((name) => [name.toLowerCase(), name])}
      />
      <Fragment key={tab}>{views[tab]?.()}</Fragment>
    </>
  );
}

export function RunPage({ runId, query }: { runId: string; query: URLSearchParams }): JSX.Element {
  const reading = useTool('run.get', { runId }, [`run:${runId}`, `children:${runId}`]);
  return (
    <>
      {!reading.value && <Heading title="Run" id={runId} above={{ Runs: '#/runs' }} />}
      <Loaded from={reading}>{(run) => <Details run={run} wanted={query.get('tab')} />}</Loaded>
    </>
  );
}

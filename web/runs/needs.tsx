import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { cost, dollars } from '../../core/budgets/cost';
import { budgetedUsage } from '../../core/budgets/shared-budget';
import type { SwarmView } from '../../core/swarms/view';
import type { Answer, Run } from '../../mcp-gateway/tool-types';
import { controls, isAdmin } from '../data/session';
import { useTool } from '../data/use-tool';
import { resume } from '../fleet/swarms';
import { runLink } from '../router';
import { type Action, ActionButton } from '../ui/dialog';
import { firstLine, plain } from '../ui/format';
import { isOverBudget, Status, stateOf } from '../ui/status';
import { When } from '../ui/time';
import { WarningMark } from '../ui/warnings';
import { Whereabouts } from './about';
import { canFollowUp, decisions, dismiss, followUp, raiseBudget, remediesFor } from './actions';
import { land } from './land';
import { titleOf } from './title';

const SHOWN_AT_FIRST = 4;
/** How many of each kind are read at first, and once a person asks for more. */
export const LIMITS = { few: 50, all: 1000 };

type Attention = Answer<'run.attention'>;

export interface Need {
  title: string;
  link: string;
  state: string;
  detail: string;
  actions: Action[];
  run?: Run;
  expiresAt?: number;
  /** Where to see the work in question. */
  diffLink?: string;
}

export function about(run: Run): Pick<Need, 'title' | 'link' | 'run'> {
  return { title: titleOf(run), link: runLink(run.id), run };
}

function awaitingNeed(run: Run): Need {
  const { kind, question, landingId, expiresAt } = run.awaiting ?? {};
  const detail = question ?? (run.spawnKey ? firstLine(run.prompt) : 'It starts once you approve.');
  const diffLink = kind === 'approval' && (landingId || run.after?.length) ? runLink(run.id, 'diff') : undefined;
  return { ...about(run), state: stateOf(run), detail, actions: decisions(run), expiresAt, diffLink };
}

function budgetNeed(run: Run): Need {
  const { budgetUsd = Number.POSITIVE_INFINITY, spentUsd = 0, reason = '' } = run;
  const usage = budgetedUsage(run);
  // A run that waits for its children gives that as its reason, so its own spending must tell which cap holds them.
  const isDaily = isOverBudget(run) ? reason.startsWith('daily') : spentUsd < budgetUsd - 1e-9;
  const detail = isDaily
    ? `The daily budget of ${run.owner} is used up. It goes on at midnight UTC, or when an admin gives it a budget.`
    : run.endedAt
      ? `${cost(usage)} of its ${dollars(budgetUsd)} is used, and what continues it waits with its work saved.`
      : `It has used ${cost(usage)} of ${dollars(budgetUsd)}, and waits with its work saved.`;
  const may = isDaily ? isAdmin() : controls(run);
  return {
    ...about(run),
    state: 'over budget',
    detail,
    actions: may ? [{ ...raiseBudget(run), look: 'primary' }] : [],
  };
}

/** A step that is listed belongs to a pipeline that is still at work, which cannot be retried yet. */
function failureNeed(run: Run): Need {
  const remedies = run.parentRunId ? (canFollowUp(run) ? [followUp(run)] : []) : remediesFor(run);
  return { ...about(run), state: 'failed', detail: run.reason ?? '', actions: [...remedies, dismiss(run)] };
}

function landingNeed({ run, branch, reason }: Attention['landings'][number]): Need {
  return {
    ...about(run),
    state: 'did not land',
    detail: `On ${branch}: ${reason}`,
    actions: [...(canFollowUp(run) ? [followUp(run)] : []), { ...land(run), look: undefined }, dismiss(run)],
  };
}

function cronNeed({ name, problem }: Attention['crons'][number]): Need {
  return { title: name, link: '#/crons', state: 'cannot start', detail: problem, actions: [] };
}

function swarmNeed(swarm: SwarmView): Need {
  return {
    title: swarm.name,
    link: `#/swarms/${swarm.id}`,
    state: 'paused',
    detail: swarm.reason ?? '',
    actions: swarm.canResume ? [resume(swarm)] : [],
  };
}

function Row({ need }: { need: Need }): JSX.Element {
  const { title, link, state, detail, actions, run, expiresAt, diffLink } = need;
  return (
    <li>
      <Status state={state} />
      <div class="need">
        <a class="name" href={link} data-row>
          {title}
        </a>
        {run && <Whereabouts run={run} />}
        <p>
          {run && <WarningMark warnings={run.warnings} />} {plain(detail)}{' '}
          {expiresAt && (
            <>
              Expires <When at={expiresAt} />.
            </>
          )}
        </p>
      </div>
      <div class="actions">
        {diffLink && (
          <a class="button small" href={diffLink}>
            See the diff
          </a>
        )}
        {actions.map((action) => (
          <ActionButton key={action.label} action={action} small />
        ))}
      </div>
    </li>
  );
}

interface NeedsProps {
  heading: string;
  needs: Need[];
  /** With those that have not been read. */
  total: number;
  all: boolean;
  onShowAll(): void;
}

export function Needs({ heading, needs, total, all, onShowAll }: NeedsProps): JSX.Element | null {
  if (needs.length === 0) return null;
  const shown = needs.slice(0, all ? undefined : SHOWN_AT_FIRST);
  const id = heading.toLowerCase().replaceAll(' ', '-');
  const rest = (total - shown.length).toLocaleString('en');
  return (
    <section aria-labelledby={id}>
      <h2 id={id}>
        {heading} <span class="count">{total.toLocaleString('en')}</span>
      </h2>
      <ul class="card needs">
        {shown.map((need) => (
          <Row key={`${need.link} ${need.state} ${need.title}`} need={need} />
        ))}
        {total > shown.length && (
          <li>
            {all ? (
              <span class="muted">and {rest} more</span>
            ) : (
              <button type="button" class="quiet small" onClick={onShowAll}>
                Show {rest} more
              </button>
            )}
          </li>
        )}
      </ul>
    </section>
  );
}

/** What needs the person: with `runId` in that run and below it, and otherwise anywhere. */
export function NeedsYou({ runId, paused = [] }: { runId?: string; paused?: SwarmView[] }): JSX.Element | null {
  const [all, showAll] = useState(false);
  const { value } = useTool('run.attention', { runId, limit: all ? LIMITS.all : LIMITS.few }, ['runs', 'crons']);
  if (!value) return null;
  const needs = [
    ...value.awaiting.map(awaitingNeed),
    ...value.capped.map(budgetNeed),
    ...paused.map(swarmNeed),
    ...value.crons.map(cronNeed),
    ...value.landings.map(landingNeed),
    ...value.failed.map(failureNeed),
  ];
  const total = value.total + paused.length;
  return <Needs heading="Needs you" needs={needs} total={total} all={all} onShowAll={() => showAll(true)} />;
}

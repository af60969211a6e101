import type { JSX } from 'preact';
import { cost, dollars } from '../../core/budgets/cost';
import { budgetedUsage } from '../../core/budgets/shared-budget';
import { describeEffect, type Effect } from '../../core/protocol/effect';
import { isOnlyConflict } from '../../core/repos/conflicts';
import type { Arguments, Run } from '../../mcp-gateway/tool-types';
import type { Requirement } from '../data/allowed';
import type { Call } from '../data/api';
import { controls } from '../data/session';
import { go, runLink } from '../router';
import { type Action, ActionButton, told } from '../ui/dialog';
import { BudgetField, Field, numberIn } from '../ui/fields';
import { isOverBudget } from '../ui/status';
import { Asked } from './about';
import { ResolveFields } from './conflict';
import { land } from './land';
import { openPullRequest } from './pull-request';
import { share } from './share';
import { longTitleOf } from './title';

function Words({ label, hint, required }: { label: string; hint?: string; required?: boolean }): JSX.Element {
  return (
    <Field label={label} hint={hint ?? (required ? undefined : 'optional')}>
      <textarea name="words" rows={4} required={required} />
    </Field>
  );
}

function ByHand({ run }: { run: Run }): JSX.Element | null {
  return run.kind === 'session' || run.harness === 'agentcore' ? null : (
    <p class="muted">
      To do the work yourself, run <code>metaprompt takeover {run.id}</code> in a terminal.
    </p>
  );
}

export function started(runId: string, answer: Effect = {}): string {
  go(runLink(runId));
  return describeEffect(answer, 'Started');
}

/** Yes and no, to an approval or a question. */
export function decisions(run: Run): Action[] {
  const { id: runId, awaiting } = run;
  if (!awaiting) return [];
  const { questionId } = awaiting;
  const isQuestion = awaiting.kind === 'answer';
  const asked = <Asked run={run} />;
  const yes = isQuestion ? 'Answer' : 'Approve';
  const no = isQuestion ? 'Say no' : 'Reject';
  const about = `${runId} ${questionId}`;
  // A coordinator of its party may decide too, which only the plane knows.
  const rights: Requirement['rights'] = controls(run) ? [] : ['decide'];
  return [
    {
      label: yes,
      look: 'primary',
      about,
      requires: { run, rights: awaiting.landingId ? [...rights, 'writeRepo'] : rights },
      form: {
        title: `${yes} ${longTitleOf(run)}`,
        body: (
          <>
            {asked}
            <Words label={isQuestion ? 'Your answer' : 'A note for the agent'} required={isQuestion} />
          </>
        ),
      },
      perform: (call, { words }) =>
        call('run.approve', { runId, questionId, answer: words }).then(() => (isQuestion ? 'Answered' : 'Approved')),
    },
    {
      label: no,
      look: 'danger',
      about,
      requires: { run, rights },
      form: {
        title: isQuestion ? `Say no to ${longTitleOf(run)}` : `Reject ${longTitleOf(run)}`,
        body: (
          <>
            {asked}
            <Words label="Reason" />
          </>
        ),
      },
      perform: (call, { words }) =>
        call('run.reject', { runId, questionId, reason: words }).then(() => (isQuestion ? 'Declined' : 'Rejected')),
    },
  ];
}

export function raiseBudget(run: Run): Action {
  const { budgetUsd, spentUsd = 0, sharedBudget } = run;
  const usage = budgetedUsage(run);
  return {
    label: sharedBudget ? 'Give it its own budget' : budgetUsd === undefined ? 'Set budget' : 'Raise budget',
    look: isOverBudget(run) && !sharedBudget ? 'primary' : undefined,
    form: {
      title: `Budget of ${longTitleOf(run)}`,
      submit: 'Set budget',
      body: (
        <>
          <p>
            It has used {cost(usage)}
            {budgetUsd !== undefined && ` of ${dollars(budgetUsd)}`}. The budget covers all that it starts and all that
            continues it, and what the old one held up goes on.
            {sharedBudget && ' It will no longer share the budget of the run that it continues.'}
          </p>
          <BudgetField
            label="New budget"
            hint="US dollars in all"
            value={Math.ceil(2 * Math.max(budgetUsd ?? 1, spentUsd))}
            above={spentUsd}
            required
          />
        </>
      ),
    },
    perform: (call, { budget }) => told(call('run.budget', { runId: run.id, budgetUsd: Number(budget) }), 'Budget set'),
  };
}

async function startFollowUp(call: Call, args: Arguments<'run.followup'>): Promise<string> {
  const answer = await call('run.followup', args);
  return started(answer.id, answer);
}

const isOfPipeline = ({ kind, pipelineRunId }: Run): boolean => kind === 'pipeline' || !!pipelineRunId;

export function retry(run: Run): Action {
  const runId = run.id;
  const what = isOfPipeline(run)
    ? `${run.pipelineRunId ? 'This retries its whole pipeline. ' : ''}The steps that failed or were cancelled run again, with those after them and the final check. The rest are reused. An approval is asked for again.`
    : 'A new run gets the same prompt, and goes on from the files and the conversation of this one.';
  return {
    label: 'Retry',
    about: runId,
    requires: { run, rights: ['followUp'] },
    form: {
      title: `Retry ${longTitleOf(run)}`,
      body: (
        <>
          <p>{what}</p>
          <BudgetField hint="US dollars; if empty, it shares the budget of this run" />
        </>
      ),
    },
    async perform(call, { budget }) {
      const budgetUsd = numberIn(budget);
      if (isOfPipeline(run)) {
        const answer = await call('pipeline.retry', { runId, budgetUsd });
        return started(answer.runId, answer);
      }
      // A list has only the start of a long prompt.
      const { prompt = '' } = await call('run.get', { runId });
      return startFollowUp(call, { runId, prompt, budgetUsd });
    },
  };
}

/** The plane refuses a follow-up of a mere check, and of a step that still has something to wait for. */
export function canFollowUp({ kind, endedAt, startedAt, final, after, pipelineRunId, children }: Run): boolean {
  if (kind === 'pipeline') return !!endedAt && !!startedAt && children.length > 0;
  return kind === 'job' && !!endedAt && final !== 'check' && (!!startedAt || !(after?.length || pipelineRunId));
}

/** What would mend a run that went wrong. One that has been continued links to that run instead. */
export function remediesFor(run: Run): Action[] {
  const { status, prompt, continuedBy } = run;
  if ((status !== 'failed' && status !== 'cancelled') || continuedBy) return [];
  if (run.kind === 'pipeline' && isOnlyConflict(run.reason)) return [resolveConflict(run)];
  // The step would meet the same conflict again. Its pipeline offers to resolve that.
  if (run.pipelineRunId && isOnlyConflict(run.reason)) return [];
  return isOfPipeline(run) || (canFollowUp(run) && prompt) ? [retry(run)] : [];
}

export function dismiss(run: Run): Action {
  return {
    label: 'Dismiss',
    requires: { run, rights: controls(run) ? [] : ['control'] },
    perform: (call) => told(call('run.dismiss', { runId: run.id }), 'Dismissed'),
  };
}

function instruct(run: Run): Action {
  return {
    label: 'Instruct',
    about: run.id,
    form: {
      title: `Instruct ${longTitleOf(run)}`,
      submit: 'Send',
      body: (
        <>
          <Words label="Instruction" hint="the agent hears it before it can finish" required />
          <ByHand run={run} />
        </>
      ),
    },
    perform: (call, { words }) => call('run.instruct', { runId: run.id, prompt: words }).then(() => 'Instruction sent'),
  };
}

export function followUp(run: Run): Action {
  return {
    label: 'Follow up',
    about: run.id,
    requires: { run, rights: ['followUp'] },
    form: {
      title: `Follow up ${longTitleOf(run)}`,
      submit: 'Start',
      body: (
        <>
          <Words
            label="Prompt"
            hint={`for a new run, with these files and ${run.kind === 'pipeline' ? 'the last agent that changed them' : 'this conversation'}`}
            required
          />
          <BudgetField hint="US dollars; if empty, it shares the budget of this run" />
          <ByHand run={run} />
        </>
      ),
    },
    perform: (call, { words = '', budget }) =>
      startFollowUp(call, { runId: run.id, prompt: words, budgetUsd: numberIn(budget) }),
  };
}

function resolveConflict(run: Run): Action {
  const form = {
    title: `Resolve the conflict in ${longTitleOf(run)}`,
    submit: 'Start',
    body: <ResolveFields run={run} />,
  };
  return { ...followUp(run), label: 'Resolve the conflict', form };
}

function kill(run: Run): Action {
  const hasOwnChildren = run.kind !== 'pipeline' && run.children.length > 0;
  return {
    label: 'Kill',
    about: run.id,
    look: 'danger',
    form: {
      title: `Kill ${longTitleOf(run)}`,
      body: (
        <>
          <p>It stops now{run.kind === 'pipeline' && ', with all of its steps'}. Its work so far is kept.</p>
          <Field label="Reason" hint="optional">
            <input name="reason" />
          </Field>
          {hasOwnChildren && (
            <label class="check">
              <input type="checkbox" name="cascade" defaultChecked /> Also stop the runs that it started
            </label>
          )}
        </>
      ),
    },
    perform: (call, { reason, cascade }) =>
      told(call('run.kill', { runId: run.id, reason, cascade: !hasOwnChildren || !!cascade }), 'Killed'),
  };
}

/** What its owner can do with a run as it stands, besides what it asks for. */
export function RunActions({ run }: { run: Run }): JSX.Element {
  const { kind, status, endedAt, repo } = run;
  const offered = [
    kind !== 'pipeline' && (status === 'running' || status === 'ready') && instruct(run),
    !endedAt && (!isOverBudget(run) || !!run.sharedBudget) && raiseBudget(run),
    !endedAt && kill(run),
    ...remediesFor(run),
    canFollowUp(run) && followUp(run),
    share(run),
    status === 'succeeded' && !!repo && land(run),
    status === 'succeeded' && !!repo && openPullRequest(run),
  ];
  return <>{controls(run) && offered.map((action) => action && <ActionButton key={action.label} action={action} />)}</>;
}

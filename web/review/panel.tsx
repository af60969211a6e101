// What stands beside a diff: whether its files have passed their checks, and what can be done with them.
import type { JSX } from 'preact';
import { placeOf } from '../../core/reviews/text';
import { counted } from '../../core/text';
import type { Answer, Run } from '../../mcp-gateway/tool-types';
import { controls } from '../data/session';
import { useStore } from '../data/store';
import { go, runLink } from '../router';
import { land } from '../runs/land';
import { openPullRequest, PullRequest } from '../runs/pull-request';
import { type Action, ActionButton } from '../ui/dialog';
import { BudgetField, Field, numberIn } from '../ui/fields';
import { escapeBidi, firstLine, plain } from '../ui/format';
import { Icon } from '../ui/icon';
import { Warnings } from '../ui/warnings';
import { type Draft, draftsOf } from './state';

const NOT_PASSED = 'Has not passed on these files';

const written = (drafts: readonly Draft[]): Draft[] => drafts.filter(({ body }) => body.trim());

function sendReview(runId: string, drafts: readonly Draft[]): Action {
  return {
    label: 'Send review',
    look: drafts.length ? 'primary' : undefined,
    about: runId,
    form: {
      title: drafts.length ? `Send ${counted(drafts.length, 'comment')}` : 'Send a review',
      submit: 'Send',
      body: (
        <>
          <p>
            Each comment goes to the agent that wrote its lines. The fixes come back as one result, with the same
            checks.
          </p>
          <Field label="Remarks" hint={`on the whole change${drafts.length ? ', optional' : ''}`}>
            <textarea name="body" rows={4} required={drafts.length === 0} />
          </Field>
          <BudgetField hint="US dollars; if empty, it shares the budget of this run" />
        </>
      ),
    },
    async perform(call, { body, budget }) {
      const comments = drafts.map(({ id, isOpen, ...comment }) => comment);
      const { id, noEffect } = await call('run.review', { runId, body, comments, budgetUsd: numberIn(budget) });
      const store = draftsOf(runId);
      store.set(
        store.value.filter((draft) => !drafts.some((sent) => sent.id === draft.id && sent.body === draft.body)),
      );
      go(`${runLink(id)}?changes=${runId}`);
      return noEffect ? `No effect: ${noEffect}` : 'Review sent';
    },
  };
}

function Verdict({ run, verdict: { checks, earlier } }: { run: Run; verdict: Answer<'run.verdict'> }): JSX.Element {
  const carried = earlier.flatMap(({ warnings }) =>
    warnings.map(({ kind, message }) => ({ kind, message: `in an earlier run: ${message}` })),
  );
  return (
    <>
      <ul class="verdicts" aria-label="Checks">
        {checks.map(({ command, passedIn, failedIn }, index) => (
          <li key={index} class={passedIn ? 'good' : run.endedAt ? 'bad' : 'idle'}>
            <Icon name={passedIn ? 'check' : run.endedAt ? 'cross' : 'ring'} />
            <div>
              <code title={plain(command)}>{firstLine(command)}</code>
              {passedIn && <a href={runLink(passedIn, 'checks')}>Passed on these files</a>}
              {failedIn && <a href={runLink(failedIn, 'checks')}>{NOT_PASSED}</a>}
              {!passedIn && !failedIn && <span class="muted">{NOT_PASSED}</span>}
            </div>
          </li>
        ))}
        {checks.length === 0 && (
          <li class="held">
            <Icon name="warning" /> No check covers these files.
          </li>
        )}
      </ul>
      <Warnings warnings={[...run.warnings, ...carried]} />
    </>
  );
}

interface PanelProps {
  run: Run;
  verdict?: Answer<'run.verdict'>;
  onPick(draft: Draft): void;
}

export function Panel({ run, verdict, onPick }: PanelProps): JSX.Element {
  const drafts = written(useStore(draftsOf(run.id)));
  const mayReview = verdict?.mayReview;
  const isDeliverable = run.status === 'succeeded' && !!run.repo && controls(run);
  return (
    <div class="card panel">
      {verdict ? <Verdict run={run} verdict={verdict} /> : <Warnings warnings={run.warnings} />}
      {mayReview && drafts.length === 0 && (
        <p class="muted">Press a line's number to comment on it, and another with Shift for several lines.</p>
      )}
      {drafts.length > 0 && (
        <ul class="tree" aria-label="Your comments">
          {drafts.map((draft) => (
            <li key={draft.id}>
              <button type="button" title={plain(draft.body)} onClick={() => onPick(draft)}>
                <Icon name="parties" />
                <span class="name">
                  {escapeBidi(placeOf(draft).replace(/.*\//, ''))} <span class="muted">{firstLine(draft.body)}</span>
                </span>
              </button>
            </li>
          ))}
        </ul>
      )}
      <div class="actions">
        {mayReview && <ActionButton small action={sendReview(run.id, drafts)} />}
        {isDeliverable && <ActionButton small action={{ ...land(run), look: drafts.length ? undefined : 'primary' }} />}
        {isDeliverable && <ActionButton small action={openPullRequest(run)} />}
      </div>
      {isDeliverable && <PullRequest run={run} />}
    </div>
  );
}

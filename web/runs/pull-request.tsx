import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Answer, Run } from '../../mcp-gateway/tool-types';
import { useAllowed } from '../data/allowed';
import { call } from '../data/api';
import { Store, useStore } from '../data/store';
import { useLive } from '../data/use-tool';
import { go, runLink } from '../router';
import { type Action, told } from '../ui/dialog';
import { Field } from '../ui/fields';
import { Outside, Problem } from '../ui/parts';
import { Warnings } from '../ui/warnings';
import { longTitleOf } from './title';

const WAIT_SECONDS = 20;

const timesAsked = new Store(0);

/** The newest pull request of a run that this one continues. */
async function earlierPullRequest(runId: string): Promise<Answer<'pr.status'> | undefined> {
  for (const earlier of (await call('run.verdict', { runId })).earlier) {
    const status = await call('pr.status', { runId: earlier.runId }).catch(() => undefined);
    if (status?.number) return status;
  }
  return undefined;
}

function AddToEarlier({ runId }: { runId: string }): JSX.Element | null {
  const { value } = useLive(runId, [], () => earlierPullRequest(runId));
  return value ? (
    <label class="check">
      <input type="checkbox" name="branch" value={value.branch} defaultChecked /> Add it to pull request #{value.number}
    </label>
  ) : null;
}

export function openPullRequest(run: Run): Action {
  return {
    label: 'Open pull request',
    requires: { run, rights: ['pullRequest'] },
    about: run.id,
    form: {
      title: `Open a pull request for ${longTitleOf(run)}`,
      submit: 'Open',
      body: (
        <>
          <p>
            This work is pushed to a branch of {run.repo} on GitHub, once the head of that branch has passed its checks.
          </p>
          <Warnings warnings={run.warnings} />
          <Field label="Title" hint="from the agent's summary if empty">
            <input name="title" />
          </Field>
          <Field label="Base" hint="the branch that it started from if empty">
            <input name="base" />
          </Field>
          <label class="check">
            <input type="checkbox" name="draft" /> As a draft
          </label>
          <AddToEarlier runId={run.id} />
        </>
      ),
    },
    async perform(call, { title, base, branch, draft }) {
      const opening = call('pr.open', { runId: run.id, title, base, branch, draft: draft ? true : undefined });
      const words = await told(opening, 'On its way');
      timesAsked.set(timesAsked.value + 1);
      go(runLink(run.id, 'diff'));
      return words;
    },
  };
}

function Progress({ runId }: { runId: string }): JSX.Element | null {
  const { value, reload } = useLive(`${runId} ${useStore(timesAsked)}`, [], () => call('pr.status', { runId }));
  // The event stream does not report on pull requests.
  useEffect(() => {
    if (value?.state === 'queued') call('pr.status', { runId, timeoutSeconds: WAIT_SECONDS }).then(reload, reload);
  }, [value]);
  if (value?.state === 'queued') return <p class="muted">Its pull request is being checked and pushed.</p>;
  return (
    <>
      <Outside href={value?.htmlUrl}>Pull request #{value?.number}</Outside>
      <Problem message={value?.reason} />
    </>
  );
}

/** How a run's pull request stands, if it has one. */
export function PullRequest({ run }: { run: Run }): JSX.Element | null {
  return useAllowed({ run, rights: ['pullRequest'] }) ? <Progress runId={run.id} /> : null;
}

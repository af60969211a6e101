import type { JSX } from 'preact';
import { isNoSuchBranch } from '../../core/repos/new-branch';
import type { Run } from '../../mcp-gateway/tool-types';
import { useAllowed } from '../data/allowed';
import { Store, useStore } from '../data/store';
import { go } from '../router';
import { type Action, told } from '../ui/dialog';
import { Field } from '../ui/fields';
import { Output } from '../ui/parts';
import { Warnings } from '../ui/warnings';
import { longTitleOf } from './title';

/** Shown once the plane has said that it lacks the branch. The tick counts for that name alone. */
function NewBranch({ missing }: { missing: Store<string | undefined> }): JSX.Element | null {
  const branch = useStore(missing);
  return branch === undefined ? null : (
    <label class="check" key={branch}>
      <input type="checkbox" name="newBranch" value={branch} /> Make the new branch {branch}
    </label>
  );
}

/** Only the person's own terminal has the login for a checkout's remotes. */
function FromCheckout({ run }: { run: Run }): JSX.Element | null {
  const commands = [`land ${run.id} --remote origin`, `pr ${run.id}`, `apply ${run.id}`];
  return useAllowed({ run, rights: ['fromCheckout'] }) ? (
    <>
      <p>
        This repo is your checkout, so name a branch below that is not checked out there. To land on its remote, open a
        pull request or get the work as a branch, run one of these in the checkout:
      </p>
      <Output text={commands.map((command) => `metaprompt ${command}`).join('\n')} />
    </>
  ) : null;
}

export function land(run: Run): Action {
  const missing = new Store<string | undefined>(undefined);
  return {
    label: 'Land',
    requires: { run, rights: ['control', 'writeRepo'] },
    about: run.id,
    form: {
      title: `Land ${longTitleOf(run)}`,
      submit: 'Add to the queue',
      body: (
        <>
          <p>The merge queue rebases this work, tests it and pushes it to {run.repo}.</p>
          <FromCheckout run={run} />
          <Warnings warnings={run.warnings} />
          <Field label="Branch" hint="the one that it started from if empty">
            <input name="branch" />
          </Field>
          <NewBranch missing={missing} />
          <Field label="Check" hint="optional; besides those of the run and the repo">
            <input name="check" class="code" placeholder="npm test" />
          </Field>
        </>
      ),
    },
    async perform(call, { branch, check, newBranch }) {
      const request = { runId: run.id, branch, check, newBranch: branch !== undefined && newBranch === branch };
      const landing = call('repo.land', request).catch((error) => {
        if (isNoSuchBranch(error)) missing.set(branch);
        throw error;
      });
      const words = await told(landing, 'Queued');
      go('#/queue');
      return words;
    },
  };
}

import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { messageOf } from '../../core/errors';
import type { Run } from '../../mcp-gateway/tool-types';
import { call } from '../data/api';
import { useTool } from '../data/use-tool';
import { runLink } from '../router';
import { type Action, told } from '../ui/dialog';
import { Field } from '../ui/fields';
import { plain } from '../ui/format';
import { Problem } from '../ui/parts';
import { longTitleOf } from './title';

function Readers({ runId }: { runId: string }): JSX.Element {
  const { value: run } = useTool('run.get', { runId }, [`run:${runId}`]);
  const [problem, setProblem] = useState<string>();
  const remove = (subject: string): Promise<void> =>
    call('run.unshare', { runId, subjects: [subject], cascade: true }).then(
      () => setProblem(undefined),
      (error) => setProblem(messageOf(error)),
    );
  const subjects = Object.keys(run?.share ?? {});
  return (
    <>
      {subjects.length > 0 && (
        <ul class="readers" aria-label="Shared with">
          {subjects.map((subject) => (
            <li key={subject}>
              <span class="name">{plain(subject)}</span>
              <button type="button" class="small danger" onClick={() => remove(subject)}>
                Remove
              </button>
            </li>
          ))}
        </ul>
      )}
      <Problem message={problem} />
    </>
  );
}

export function share(run: Run): Action {
  return {
    label: 'Share',
    about: run.id,
    form: {
      title: `Share ${longTitleOf(run)}`,
      body: (
        <>
          <p>They can read its prompt, log and work, and follow its party. They cannot change anything.</p>
          <Field label="With" hint="names or group:NAME, with commas between">
            <input name="subjects" required placeholder="bob, group:eng" autocomplete="off" />
          </Field>
          {run.children.length > 0 && (
            <label class="check">
              <input type="checkbox" name="cascade" defaultChecked /> Also the steps and children that it has now
            </label>
          )}
          <Readers runId={run.id} />
          <Field label="Link" hint="it opens only for those who may read the run">
            <input
              readOnly
              value={new URL(runLink(run.id), location.href).href}
              onFocus={({ currentTarget }) => currentTarget.select()}
            />
          </Field>
        </>
      ),
    },
    perform(call, { subjects: typed = '', cascade }) {
      const subjects = typed.split(',').flatMap((subject) => subject.trim() || []);
      return told(call('run.share', { runId: run.id, subjects, cascade: !!cascade }), 'Shared');
    },
  };
}

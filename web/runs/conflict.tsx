import type { JSX } from 'preact';
import type { Run } from '../../mcp-gateway/tool-types';
import { useTool } from '../data/use-tool';
import { BudgetField, Field } from '../ui/fields';
import { plain } from '../ui/format';
import { Loaded, Output } from '../ui/parts';

const RESOLVE =
  'Merging the work of several steps left conflicts. Resolve each so that what both sides meant to do is kept, and run the tests.';

/** The fields of a follow-up that resolves a pipeline's conflicts. It goes to a script only if no agent had a part. */
export function ResolveFields({ run }: { run: Run }): JSX.Element {
  return (
    <>
      <Output text={plain(run.reason ?? '')} />
      <p>A retry would merge the same work again. A new run goes on from the merged files, with their conflicts.</p>
      <Loaded from={useTool('run.list', { rootRunId: run.rootRunId, kind: 'job' })}>
        {(steps) => {
          const hasAgent = steps.some(({ harness, startedAt }) => startedAt && harness !== 'shell');
          return (
            <Field label="Prompt" hint={hasAgent ? undefined : 'a shell script, as no agent had a part in this work'}>
              <textarea name="words" rows={4} required defaultValue={hasAgent ? RESOLVE : ''} />
            </Field>
          );
        }}
      </Loaded>
      <BudgetField hint="US dollars; if empty, it shares the budget of this run" />
    </>
  );
}

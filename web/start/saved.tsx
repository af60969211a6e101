import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { useTool } from '../data/use-tool';
import { started } from '../runs/actions';
import type { Action } from '../ui/dialog';
import { BudgetField, Field, numberIn } from '../ui/fields';
import { plain } from '../ui/format';
import { Problem } from '../ui/parts';
import { InputFields, inputsIn } from './input-fields';

const GROUPS = { repository: 'Of the repository', 'built-in': 'Built in' };

function PipelineChoice({ repo }: { repo?: string }): JSX.Element {
  const { value, error } = useTool('pipeline.list', { repo });
  const [name, choose] = useState<string>();
  const pipelines = value?.pipelines ?? [];
  const chosen = pipelines.find((pipeline) => pipeline.name === name) ?? pipelines.find(({ fault }) => !fault);
  return (
    <>
      <Field label="Pipeline">
        <select name="uses" required value={chosen?.name} onChange={({ currentTarget }) => choose(currentTarget.value)}>
          {Object.entries(GROUPS).map(([source, label]) => {
            const group = pipelines.filter((pipeline) => pipeline.source === source);
            return (
              group.length > 0 && (
                <optgroup key={source} label={label}>
                  {group.map((pipeline) => (
                    <option key={pipeline.name}>{pipeline.name}</option>
                  ))}
                </optgroup>
              )
            );
          })}
        </select>
      </Field>
      {chosen?.description && <p class="muted">{plain(chosen.description)}</p>}
      <InputFields inputs={chosen?.inputs ?? {}} />
      <Problem message={error?.message ?? chosen?.fault} />
    </>
  );
}

/** It starts on the repo of the person's newest run, which is most often the one that they mean. */
export function SavedFields(): JSX.Element {
  const repos = useTool('repo.list').value;
  const newest = useTool('run.list', { rootsOnly: true, newestFirst: true, limit: 1 }).value;
  const harnesses = useTool('harness.list').value ?? [];
  const [picked, pick] = useState<string>();
  if (!repos || !newest) return <div class="loading" role="status" aria-label="Loading" />;
  const repo = picked ?? (repos.find(({ name }) => name === newest[0]?.repo) ?? repos[0])?.name ?? '';
  return (
    <>
      <Field label="Repository">
        <select name="repo" value={repo} onChange={({ currentTarget }) => pick(currentTarget.value)}>
          {repos.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
          <option value="">None: an empty workspace</option>
        </select>
      </Field>
      <PipelineChoice repo={repo || undefined} />
      <div class="fields">
        <Field label="Harness">
          <select name="harness">
            <option value="">As the pipeline says</option>
            {harnesses.map(({ name, ready }) => ready && <option key={name}>{name}</option>)}
          </select>
        </Field>
        <BudgetField />
      </div>
    </>
  );
}

/** The arguments that those fields stand for, in `pipeline.run` and in `cron.create`. */
export function savedLaunchOf(fields: Partial<Record<string, string>>): object {
  const { uses, repo, harness, budget } = fields;
  return { uses, with: inputsIn(fields), repo, harness, budgetUsd: numberIn(budget) };
}

export const savedPipeline: Action = {
  label: 'Saved pipeline',
  form: { title: 'Start a saved pipeline', submit: 'Start', body: <SavedFields /> },
  async perform(call, fields) {
    const launched = await call('pipeline.run', savedLaunchOf(fields));
    if ('dryRun' in launched) throw new Error('the pipeline is sound, and says dryRun; take that out to start it');
    return started(launched.runId);
  },
};

import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { MAX } from '../../core/limits';
import { CallError } from '../../core/protocol/call-error';
import { decodeText } from '../../core/text';
import { useTool } from '../data/use-tool';
import type { Action } from '../ui/dialog';
import { BudgetField, Field, numberIn } from '../ui/fields';
import { Problem } from '../ui/parts';
import { started } from './actions';

const EXAMPLE = `harness: claude-code
agents:
  - id: build
    prompt: Add a --json flag.
  - id: review
    after: [build]
    prompt: Review the change, and mend what you find.`;

function RepoField({ none }: { none: string }): JSX.Element {
  const { value: repos = [] } = useTool('repo.list');
  return (
    <Field label="Repository">
      <select name="repo">
        <option value="">{none}</option>
        {repos.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </Field>
  );
}

export function RunFields(): JSX.Element {
  const { value: harnesses = [], error } = useTool('harness.list');
  const [chosen, choose] = useState<string>();
  const harness = harnesses.find(({ name, ready }) => (chosen ? name === chosen : ready));
  return (
    <>
      <Field label="Prompt" hint={harness?.name === 'shell' ? 'a shell script' : undefined}>
        <textarea name="prompt" rows={6} required placeholder="Fix the flaky date test" />
      </Field>
      <div class="fields">
        <Field label="Harness">
          <select
            name="harness"
            required
            value={harness?.name}
            onChange={({ currentTarget }) => choose(currentTarget.value)}
          >
            {harnesses.map(({ name, ready }) => (
              <option key={name} value={name}>
                {name}
                {ready ? '' : ' (not ready)'}
              </option>
            ))}
          </select>
        </Field>
        <Field label="Model" hint="optional">
          <input name="model" list="models" autocomplete="off" />
        </Field>
        <RepoField none="None: an empty workspace" />
        <BudgetField />
      </div>
      <datalist id="models">
        {harness?.models.map((model) => (
          <option key={model} value={model} />
        ))}
      </datalist>
      <Field label="Check" hint="a command that must pass, optional">
        <input name="check" class="code" placeholder="npm test" />
      </Field>
      <Problem message={error?.message ?? harness?.reason} />
    </>
  );
}

export const newRun: Action = {
  label: 'New run',
  look: 'primary',
  form: { title: 'Start a run', submit: 'Start', body: <RunFields /> },
  perform: async (call, { harness = '', budget, ...fields }) =>
    started((await call('run.create', { ...fields, harness, budgetUsd: numberIn(budget) })).id),
};

async function textOf(file: File): Promise<string> {
  if (file.size > MAX.documentBytes) throw new Error(`${file.name} is over the limit of ${MAX.documentBytes} bytes`);
  return decodeText(file.name, new Uint8Array(await file.arrayBuffer()));
}

function PipelineFields(): JSX.Element {
  const editor = useRef<HTMLTextAreaElement>(null);
  const [problem, setProblem] = useState<string>();
  const load = async (file?: File): Promise<void> => {
    if (file && editor.current) editor.current.value = await textOf(file);
    setProblem(undefined);
  };
  return (
    <>
      <Field label="Pipeline" hint="YAML or JSON">
        <textarea
          ref={editor}
          name="pipeline"
          class="code"
          rows={12}
          required
          spellcheck={false}
          placeholder={EXAMPLE}
        />
      </Field>
      <Field label="Or read a file">
        <input
          type="file"
          accept=".yaml,.yml,.json"
          onChange={({ currentTarget }) => load(currentTarget.files?.[0]).catch((error) => setProblem(error.message))}
        />
      </Field>
      <div class="fields">
        <RepoField none="As the pipeline says" />
        <BudgetField />
      </div>
      <Problem message={problem} />
    </>
  );
}

export const newPipeline: Action = {
  label: 'New pipeline',
  form: { title: 'Start a pipeline', submit: 'Start', body: <PipelineFields /> },
  async perform(call, { pipeline = '', repo, budget }) {
    const { readPipeline } = await import('./read-pipeline').catch((error) => {
      throw new Error(`the pipeline reader did not load (${error.message}); copy your text, and reload the page`);
    });
    const { value: plan, locate } = readPipeline(pipeline);
    const args = { ...plan, repo: repo ?? plan.repo, budgetUsd: numberIn(budget) ?? plan.budgetUsd };
    const launched = await call('pipeline.run', args).catch((error) => {
      throw error instanceof CallError && error.path ? new Error(`${locate(error.path)}: ${error.message}`) : error;
    });
    if ('dryRun' in launched) throw new Error('the pipeline is sound, and says dryRun; take that out to start it');
    return started(launched.runId);
  },
};

import type { JSX } from 'preact';
import type { Run } from '../../mcp-gateway/tool-types';
import { useTool } from '../data/use-tool';
import { runLink } from '../router';
import { plain } from '../ui/format';
import { Output, Problem } from '../ui/parts';
import { When } from '../ui/time';

/** The pipeline and the repo of a run. The root's id tells two runs of one pipeline apart. */
export function Whereabouts({ run }: { run: Run }): JSX.Element {
  const { rootRunId, rootTitle, item, repo, createdAt, endedAt } = run;
  return (
    <small class="whereabouts">
      {rootTitle && (
        <span>
          in <a href={runLink(rootRunId)}>{plain(rootTitle)}</a>
        </span>
      )}
      {item && <span>for {plain(item)}</span>}
      {repo && <span>{repo}</span>}
      <code>{rootRunId}</code>
      <When at={endedAt ?? createdAt} />
    </small>
  );
}

/** A list has only the start of a long prompt, and nobody should approve what they cannot read. */
function WholePrompt({ runId }: { runId: string }): JSX.Element {
  const { value, error } = useTool('run.get', { runId });
  if (value) return <Output text={plain(value.prompt ?? 'This step has no prompt.')} />;
  return error ? <Problem message={error.message} /> : <div class="loading" role="status" aria-label="Loading" />;
}

/** What a person is asked to decide. */
export function Asked({ run }: { run: Run }): JSX.Element {
  const question = run.awaiting?.question;
  return (
    <>
      <Whereabouts run={run} />
      {question ? <Output text={plain(question)} /> : <WholePrompt runId={run.id} />}
    </>
  );
}

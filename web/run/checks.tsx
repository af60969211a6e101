import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from '../../core/text';
import type { Answer, Run } from '../../mcp-gateway/tool-types';
import type { Call } from '../data/api';
import { useTool } from '../data/use-tool';
import { ActionButton } from '../ui/dialog';
import { plain } from '../ui/format';
import { Empty, Loaded, Output } from '../ui/parts';
import { Status } from '../ui/status';
import { When } from '../ui/time';

/** More would hold the page up, and a failure is seldom that far from both ends. */
const LINES_AT_ONCE = 5000;

type Check = Answer<'run.checks'>['checks'][number];

/** The plane gives the end of a check's output. The rest is read from its start, a stretch at a time. */
function CheckOutput({ runId, check: { output, earlier } }: { runId: string; check: Check }): JSX.Element {
  const [start, setStart] = useState<{ seq: number; chunk: string }[]>([]);
  const shown = start.filter(({ seq }) => seq < (earlier?.before ?? 0));
  const hidden = (earlier?.lines ?? 0) - shown.length;
  const readOn = async (call: Call): Promise<string> => {
    const read = [...shown];
    const wanted = shown.length + Math.min(hidden, LINES_AT_ONCE);
    for (let since = shown.at(-1)?.seq ?? earlier?.since; read.length < wanted; ) {
      const lines = (await call('run.logs', { runId, since }))[runId] ?? [];
      if (lines.length === 0) break;
      read.push(...lines.filter(({ stream }) => stream !== 'system'));
      since = lines.at(-1)?.seq;
    }
    setStart(read);
    return '';
  };
  const beginning = shown.map(({ chunk }) => chunk).join('');
  if (hidden <= 0) return <Output text={plain(beginning + output) || 'It printed nothing.'} />;
  return (
    <>
      {beginning && <Output text={plain(beginning)} />}
      <p class="note toolbar">
        {counted(hidden, 'earlier line')} not shown.
        <ActionButton small action={{ label: hidden > LINES_AT_ONCE ? 'Show more' : 'Show all', perform: readOn }} />
      </p>
      <Output text={plain(output)} />
    </>
  );
}

export function Checks({ run }: { run: Run }): JSX.Element {
  return (
    <Loaded from={useTool('run.checks', { runId: run.id }, [`run:${run.id}`, `log:${run.id}`])}>
      {({ command, checks }) => {
        if (!command)
          return (
            <Empty icon="check" title="This run has no check" command={'metaprompt run --check "npm test" "…"'}>
              A check is a command that must pass. If it fails, the agent gets its output and goes on.
            </Empty>
          );
        if (checks.length === 0)
          return (
            <Empty icon="check" title="The check has not run" command={plain(command)}>
              It runs when the agent has finished.
            </Empty>
          );
        return checks.toReversed().map((check, index) => (
          <details key={`${check.at} ${check.command}`} class="card fold" open={index === 0}>
            <summary>
              <Status state={check.state} /> <code>{plain(check.command)}</code> <When at={check.at} />
            </summary>
            <CheckOutput runId={run.id} check={check} />
          </details>
        ));
      }}
    </Loaded>
  );
}

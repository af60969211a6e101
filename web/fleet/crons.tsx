import type { JSX } from 'preact';
import { describeLaunch } from '../../core/crons/cron';
import { isFinal } from '../../core/runs/run';
import type { Cron } from '../../mcp-gateway/tool-types';
import { isAdmin } from '../data/session';
import { useFollowKeys, useTool } from '../data/use-tool';
import { runLink } from '../router';
import { started } from '../runs/actions';
import { newCron } from '../start/cron';
import { TemporalLink } from '../temporal';
import { type Action, ActionButton, told } from '../ui/dialog';
import { firstLine, moment } from '../ui/format';
import { Empty, Facts, Heading, Loaded, Problem } from '../ui/parts';
import { Status } from '../ui/status';
import { When } from '../ui/time';

function actionsOf({ name, owner, enabled }: Cron): Action[] {
  const which = { name, owner };
  return [
    {
      label: 'Run now',
      perform: async (call) => started((await call('cron.trigger', which)).runId),
    },
    {
      label: enabled ? 'Pause' : 'Resume',
      perform: (call) => told(call('cron.enable', { ...which, enabled: !enabled }), enabled ? 'Paused' : 'Resumed'),
    },
    {
      label: 'Delete',
      look: 'danger',
      form: { title: `Delete ${name}`, body: <p>It will not fire again. Its runs go on, and stay readable.</p> },
      perform: (call) => call('cron.delete', which).then(() => 'Deleted'),
    },
  ];
}

function Firings({ cron: { name, owner } }: { cron: Cron }): JSX.Element {
  // A firing's status changes with its run, so those that have not ended are followed.
  const reading = useTool('cron.get', { name, owner }, ['crons']);
  const recent = reading.value?.recentRuns;
  useFollowKeys(
    reading,
    (recent ?? []).flatMap(({ runId, status }) => (status && !isFinal(status) ? `run:${runId}` : [])),
  );
  if (!recent) return <span />;
  return (
    <span class="firings">
      {recent.length === 0 && 'None yet'}
      {recent.map(({ at, runId, status, reason, skipped }) =>
        runId ? (
          <a key={at} href={runLink(runId)}>
            <Status state={status ?? 'pending'} bare />
            <span class="unseen">{moment(at)}</span>
          </a>
        ) : (
          <span key={at} title={`${moment(at)}: ${reason}`}>
            <Status state={skipped ? 'skipped' : 'cannot start'} bare />
          </span>
        ),
      )}
      {recent.length > 0 && <a href={`#/runs?${new URLSearchParams({ cron: name, owner })}`}>All</a>}
    </span>
  );
}

export function Crons(): JSX.Element {
  const card = (cron: Cron): JSX.Element => {
    const { name, owner, schedule, timezone, enabled, problem } = cron;
    const [next] = cron.nextFireTimes;
    return (
      <article key={`${owner} ${name}`} class="card panel" aria-label={name}>
        <header>
          <h2>{name}</h2>
          <Status state={enabled ? (problem ? 'cannot start' : 'enabled') : 'paused'} />
          <div class="actions">
            {actionsOf(cron).map((action, index) => (
              <ActionButton key={index} action={action} small />
            ))}
            <TemporalLink url={cron.temporalUrl} />
          </div>
        </header>
        <p class="gist">{firstLine(describeLaunch(cron))}</p>
        <Problem message={problem && `Its last firing started nothing: ${problem}`} />
        <Facts
          of={{
            schedule: (
              <>
                <code>{schedule}</code> <span class="muted">{timezone}</span>
              </>
            ),
            next: next && <When at={next} />,
            harness: cron.harness,
            repo: cron.repo,
            owner,
            'last firings': <Firings cron={cron} />,
          }}
        />
      </article>
    );
  };
  return (
    <>
      <Heading title="Crons">
        <ActionButton action={newCron} />
      </Heading>
      <Loaded from={useTool('cron.list', { all: isAdmin() }, ['crons'])}>
        {(crons) =>
          crons.length ? (
            crons.map(card)
          ) : (
            <Empty icon="clock" title="No crons" command="metaprompt cron create --help">
              A cron starts a run or a pipeline on a schedule. Make one with New cron, or from a terminal.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

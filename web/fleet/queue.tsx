import type { JSX } from 'preact';
import type { Landing } from '../../mcp-gateway/tool-types';
import { controls } from '../data/session';
import { useTool } from '../data/use-tool';
import { runLink } from '../router';
import { type Action, ActionButton, told } from '../ui/dialog';
import { firstLine } from '../ui/format';
import { Empty, Heading, Loaded } from '../ui/parts';
import { Status } from '../ui/status';
import { type Column, Table } from '../ui/table';
import { Elapsed, When } from '../ui/time';

const nameOf = ({ title, runId }: Landing): string => firstLine(title ?? runId);

function dequeue(landing: Landing): Action {
  return {
    label: 'Take out',
    look: 'danger',
    form: {
      title: `Take out ${nameOf(landing)}`,
      body: <p>It leaves the queue of {landing.repo}. Its work is kept, and can be landed later.</p>,
    },
    perform: (call) => told(call('repo.dequeue', { id: landing.id }), 'Taken out'),
  };
}

function showChange(landing: Landing): JSX.Element {
  const { runId, reason, sha, checkRunId, repairRunId } = landing;
  return (
    <>
      <a class="name" href={runLink(runId, 'diff')} data-row>
        {nameOf(landing)}
      </a>
      <p>
        {checkRunId && <a href={runLink(checkRunId)}>Check</a>}{' '}
        {repairRunId && <a href={runLink(repairRunId)}>Repair</a>}{' '}
        {sha ? `Landed as ${sha.slice(0, 8)}` : firstLine(reason)}
      </p>
    </>
  );
}

const columns: Column<Landing>[] = [
  { name: 'State', show: ({ state }) => <Status state={state} /> },
  { name: 'Change', look: 'main', show: showChange },
  { name: 'Owner', look: 'wide', show: ({ owner }) => owner },
  {
    name: 'Time',
    look: 'number wide',
    show: ({ createdAt, endedAt }) => <Elapsed startedAt={createdAt} endedAt={endedAt} />,
  },
];

export function Queue(): JSX.Element {
  const open = useTool('repo.queue', { limit: 1000 }, ['queue']);
  const ended = (useTool('repo.queue', { all: true }, ['queue']).value ?? [])
    .filter(({ endedAt }) => endedAt)
    .sort((a, b) => (b.endedAt ?? 0) - (a.endedAt ?? 0));
  const branchOf = ({ repo, remote, branch }: Landing): string => `${repo} / ${remote ? `${remote}/` : ''}${branch}`;
  return (
    <>
      <Heading title="Merge queue" />
      <Loaded from={open}>
        {(landings) =>
          landings.length === 0 ? (
            <Empty icon="queue" title="Nothing is waiting to land" command="metaprompt land RUN">
              The queue rebases finished work, tests it and pushes it. Choose Land on a run that has succeeded.
            </Empty>
          ) : (
            [...new Set(landings.map(branchOf))].map((branch) => (
              <section key={branch}>
                <h2>{branch}</h2>
                <Table
                  label={`Queue of ${branch}`}
                  rows={landings.filter((landing) => branchOf(landing) === branch)}
                  keyOf={({ id }) => id}
                  columns={[
                    ...columns,
                    {
                      name: 'Action',
                      show: (landing) => controls(landing) && <ActionButton action={dequeue(landing)} small />,
                    },
                  ]}
                />
              </section>
            ))
          )
        }
      </Loaded>
      {ended.length > 0 && (
        <section>
          <h2>Lately</h2>
          <Table
            label="Changes that have left the queue"
            rows={ended}
            keyOf={({ id }) => id}
            columns={[
              ...columns,
              { name: 'Branch', look: 'wide', show: branchOf },
              { name: 'Ended', look: 'wide', show: ({ endedAt = 0 }) => <When at={endedAt} /> },
            ]}
          />
        </section>
      )}
    </>
  );
}

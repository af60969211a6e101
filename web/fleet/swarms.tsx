import type { JSX } from 'preact';
import { isReached } from '../../core/budgets/budget';
import { agentCost, dollars, swarmCost } from '../../core/budgets/cost';
import { describeEffect } from '../../core/protocol/effect';
import type { SwarmView } from '../../core/swarms/view';
import { useTool } from '../data/use-tool';
import { runLink } from '../router';
import { type Action, ActionButton, told } from '../ui/dialog';
import { BudgetField, Field, numberIn } from '../ui/fields';
import { escapeBidi, firstLine, plain } from '../ui/format';
import { Empty, Facts, Heading, Loaded } from '../ui/parts';
import { Status, toneOf } from '../ui/status';
import { Lead, Table } from '../ui/table';
import { Elapsed, When } from '../ui/time';

const KEYS = ['swarms', 'runs', 'queue'];

export function resume({ id: swarmId, name, budgetUsd, ...swarm }: SwarmView): Action {
  const { spentUsd } = swarm;
  const isUsedUp = budgetUsd !== undefined && isReached({ limitUsd: budgetUsd, spentUsd });
  const body = (
    <>
      <p>It has spent {swarmCost(swarm)}.</p>
      <BudgetField
        hint="US dollars in all"
        value={isUsedUp ? Math.ceil(2 * spentUsd) : budgetUsd}
        above={spentUsd}
        required={isUsedUp}
      />
    </>
  );
  return {
    label: 'Resume',
    look: 'primary',
    form: { title: `Resume ${name}`, body },
    perform: (call, { budget }) => told(call('swarm.resume', { swarmId, budgetUsd: numberIn(budget) }), 'Resumed'),
  };
}

function actionsOf(swarm: SwarmView): Action[] {
  const { id: swarmId, name, status, count } = swarm;
  const scale: Action = {
    label: 'Scale',
    form: {
      title: `Scale ${name}`,
      body: (
        <Field label="Agents">
          <input name="count" type="number" min="1" required defaultValue={String(count)} />
        </Field>
      ),
    },
    perform: (call, fields) => told(call('swarm.scale', { swarmId, count: Number(fields.count) }), 'Scaled'),
  };
  const stop: Action = {
    label: 'Stop',
    look: 'danger',
    form: {
      title: `Stop ${name}`,
      body: <p>Every agent stops. What has landed stays, and unfinished work is kept.</p>,
    },
    perform: async (call) => {
      const answer = await call('swarm.stop', { swarmId });
      return describeEffect(answer, answer.endedAt ? 'Stopped' : 'Stopping');
    },
  };
  return {
    running: [scale, stop],
    paused: [...(swarm.canResume ? [resume(swarm)] : []), scale, stop],
    stopping: [],
    stopped: [],
  }[status];
}

function Agents({ agents }: Pick<SwarmView, 'agents'>): JSX.Element {
  const showAgent = ({ id, role, status, runId, task, reason }: SwarmView['agents'][number]): JSX.Element => (
    <Lead state={status} name={`${role} ${id}`} link={runId && runLink(runId)}>
      {firstLine(task ?? reason) || status}
    </Lead>
  );
  return (
    <Table
      label="Agents"
      rows={agents}
      keyOf={({ id }) => id}
      columns={[
        { name: 'Agent', look: 'main', show: showAgent },
        { name: 'Harness', look: 'wide', show: ({ harness }) => <span class="tag">{harness}</span> },
        {
          name: 'Last active',
          look: 'wide',
          show: ({ lastActivityAt }) => lastActivityAt && <When at={lastActivityAt} />,
        },
        { name: 'Turns', look: 'number', show: ({ turns }) => turns },
        { name: 'Commits', look: 'number wide', show: ({ commits }) => commits },
        { name: 'Cost', look: 'number', show: agentCost },
      ]}
    />
  );
}

function Details({ swarm }: { swarm: SwarmView }): JSX.Element {
  const { budgetUsd, reason, tasks, unfinished } = swarm;
  return (
    <>
      <Facts
        of={{
          branch: `${swarm.repo} / ${swarm.branch}`,
          owner: swarm.owner,
          time: <Elapsed {...swarm} />,
          budget: budgetUsd && dollars(budgetUsd),
          about: firstLine(swarm.description),
        }}
      />
      {reason && <p class={`callout ${toneOf(swarm.status)}`}>{plain(reason)}</p>}
      <Facts
        look="tiles"
        of={{
          turns: swarm.turns,
          commits: swarm.commits,
          'tasks done': swarm.tasksCompleted,
          'waiting to land': swarm.queued,
          cost: swarmCost(swarm),
        }}
      />
      <Agents agents={[...swarm.agents, ...swarm.retired]} />
      {tasks.length > 0 && (
        <Table
          label="Claimed tasks"
          rows={tasks}
          keyOf={({ task }) => task}
          columns={[
            { name: 'Claimed task', look: 'main prose', show: ({ task }) => escapeBidi(task) },
            { name: 'Agent', look: 'number', show: ({ agent }) => agent },
            { name: 'Since', show: ({ claimedAt }) => claimedAt && <When at={claimedAt} /> },
          ]}
        />
      )}
      {unfinished.length > 0 && (
        <Table
          label="Unfinished work"
          rows={unfinished}
          keyOf={({ runId }) => runId}
          columns={[
            {
              name: 'Work that did not land',
              look: 'main',
              show: ({ runId }) => (
                <a class="name" href={runLink(runId, 'diff')}>
                  {runId}
                </a>
              ),
            },
            { name: 'Agent', look: 'number', show: ({ agent }) => agent },
          ]}
        />
      )}
    </>
  );
}

export function SwarmPage({ swarmId }: { swarmId: string }): JSX.Element {
  const reading = useTool('swarm.get', { swarmId }, KEYS);
  const swarm = reading.value;
  return (
    <>
      <Heading
        title={swarm?.name ?? 'Swarm'}
        id={swarmId}
        above={{ Swarms: '#/swarms' }}
        beside={swarm && <Status state={swarm.status} />}
      >
        {swarm && actionsOf(swarm).map((action) => <ActionButton key={action.label} action={action} />)}
      </Heading>
      <Loaded from={reading}>{(loaded) => <Details swarm={loaded} />}</Loaded>
    </>
  );
}

/** A narrow list has room only for the sum. */
function showCost(swarm: SwarmView): JSX.Element {
  const [sum, ...note] = swarmCost(swarm).split(' ');
  return (
    <>
      {sum} <span class="wide">{note.join(' ')}</span>
    </>
  );
}

export function SwarmList(): JSX.Element {
  const showSwarm = ({ id, name, repo, branch, status }: SwarmView): JSX.Element => (
    <Lead state={status} name={name} link={`#/swarms/${id}`}>
      {repo} / {branch}
    </Lead>
  );
  return (
    <>
      <Heading title="Swarms" />
      <Loaded from={useTool('swarm.list', { all: true }, KEYS)}>
        {(swarms) =>
          swarms.length === 0 ? (
            <Empty icon="swarms" title="No swarms" command="metaprompt swarm --help">
              In a swarm, many agents work on one branch, turn after turn, until it is stopped or its budget is used.
            </Empty>
          ) : (
            <Table
              label="Swarms"
              rows={swarms}
              keyOf={({ id }) => id}
              columns={[
                { name: 'Swarm', look: 'main', show: showSwarm },
                { name: 'Owner', look: 'wide', show: ({ owner }) => owner },
                { name: 'Agents', look: 'number', show: ({ count }) => count },
                { name: 'Commits', look: 'number wide', show: ({ commits }) => commits },
                { name: 'Time', look: 'number wide', show: (swarm) => <Elapsed {...swarm} /> },
                { name: 'Cost', look: 'number', show: showCost },
              ]}
            />
          )
        }
      </Loaded>
    </>
  );
}

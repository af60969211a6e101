import { type Client, isGrpcServiceError } from '@temporalio/client';
import type { Config } from '../../core/config';
import { DAY_MS, MINUTE_MS } from '../../core/duration';
import { type Repeating, repeat } from '../../core/host/repeat';
import type { Logger } from '../../core/log';
import { deleteSchedule, putSchedule } from './schedules';

/** No Schedule ticks more often, as each tick leaves a workflow in the Temporal UI's list and in its database. */
export const SHORTEST_TICK_MS = 30 * MINUTE_MS;
const RETRY_MS = 5000;
/** gRPC's INVALID_ARGUMENT, PERMISSION_DENIED, UNIMPLEMENTED and UNAUTHENTICATED, which waiting does not mend. */
const REFUSALS = [3, 7, 12, 16];

interface Task {
  summary: string;
  /** Absent if the config turns the task off. */
  everyMs?: number;
  /** Whether a worker that starts has the task run at once. */
  atStart?: boolean;
}

/** Each key names an activity in `activities/upkeep`. */
function tasksOf({ github: { pollSeconds } }: Config): Record<string, Task> {
  return {
    pollGitHub: { summary: 'Poll GitHub', everyMs: pollSeconds && Math.round(pollSeconds) * 1000, atStart: true },
    applyRetention: { summary: 'Delete what is past its retention', everyMs: SHORTEST_TICK_MS, atStart: true },
    reviveWorkflows: { summary: 'Start the workflows that waiting work has lost', everyMs: SHORTEST_TICK_MS },
    indexRuns: { summary: 'Index runs for the search', everyMs: SHORTEST_TICK_MS },
    renewCrons: { summary: "Renew the crons' Schedules", everyMs: DAY_MS },
  };
}

/**
 * Makes this installation's Schedules match the config. Every worker does so when it starts, and the last one wins.
 * A restarted Temporal can serve workflows well before it serves Schedules, so what fails is tried again meanwhile.
 */
export async function syncUpkeepSchedules(
  temporal: Client,
  taskQueue: string,
  config: Config,
  log: Logger,
): Promise<Repeating> {
  const unsynced = new Map(Object.entries(tasksOf(config)));
  const sync = async (task: string, { summary, everyMs, atStart }: Task): Promise<void> => {
    // The task queue's name holds the installation's id, so installations can share a namespace.
    const scheduleId = `${task}-${taskQueue}`;
    if (!everyMs) return deleteSchedule(temporal, scheduleId);
    const every = Math.max(everyMs, SHORTEST_TICK_MS);
    await putSchedule(temporal, {
      scheduleId,
      spec: { intervals: [{ every }] },
      action: {
        type: 'startWorkflow',
        workflowType: 'upkeep',
        workflowId: scheduleId,
        taskQueue,
        args: [task, summary],
        staticSummary: summary,
      },
      policies: { overlap: 'BUFFER_ONE', catchupWindow: every },
    });
    if (atStart) await temporal.schedule.getHandle(scheduleId).trigger('BUFFER_ONE');
  };
  const warn = (err: unknown): void => log.warn({ err }, 'cannot set a Schedule for upkeep yet, and will try again');
  const failed = (error: Error): void => {
    if (error instanceof TypeError) throw error;
    if (!isGrpcServiceError(error.cause) || !REFUSALS.includes(error.cause.code)) warn(error);
    else
      throw new Error(
        `Temporal does not let the plane set its Schedules: ${error.cause.message}\nCheck that the server has Schedules, and that the API key or certificate may write to the namespace.`,
      );
  };
  const syncRest = async (): Promise<void> => {
    await Promise.all([...unsynced].map(([name, task]) => sync(name, task).then(() => unsynced.delete(name), failed)));
  };
  await syncRest();
  return repeat(RETRY_MS, syncRest, warn);
}

import { readFileSync } from 'node:fs';
import {
  type ActivityInterceptorsFactory,
  DefaultLogger,
  type LogEntry,
  makeTelemetryFilterString,
  NativeConnection,
  Runtime,
  Worker,
} from '@temporalio/worker';
import { createActivities } from '../activities';
import { type ActivityContext, hostQueue } from '../activities/context';
import { executorPlane } from '../activities/executors/plane';
import { HEARTBEAT_MS, heartbeatAndClassify } from '../activities/interceptor';
import { startReconciler } from '../activities/runs/reconciler';
import type { Logger } from '../core/log';
import { replaceOutdatedWorkflows } from '../services/temporal/outdated-workflows';
import { syncUpkeepSchedules } from '../services/temporal/upkeep-schedules';
import { grantAllSlots } from '../store/runs/slots';
import { WORKFLOWS_FILE } from './package-files';
import { connectionOptions, type TemporalSettings } from './temporal';

export interface RunningWorker {
  /** Rejects if the worker fails. */
  running: Promise<unknown>;
  stop(): Promise<void>;
}

export async function startWorker(
  context: ActivityContext,
  settings: TemporalSettings,
  beforePolling: () => Promise<void>,
  interceptor?: ActivityInterceptorsFactory,
): Promise<RunningWorker> {
  const { database, config, executor, temporal, taskQueue } = context;
  installRuntime(database.log);
  const connection = await NativeConnection.connect(connectionOptions(settings));
  const common = {
    connection,
    namespace: settings.namespace,
    activities: createActivities(context),
    interceptors: { activity: [heartbeatAndClassify, ...(interceptor ? [interceptor] : [])] },
    maxHeartbeatThrottleInterval: HEARTBEAT_MS,
    shutdownGraceTime: '5s' as const,
  };
  const creating = Promise.all([
    Worker.create({
      ...common,
      taskQueue,
      workflowBundle: { code: workflowCode(context.pageUrl) },
      // Each takes about 150 kB. One that has dropped out is replayed from its history, which for a run is short.
      maxCachedWorkflows: 500,
      maxConcurrentLocalActivityExecutions: 40,
      maxConcurrentActivityTaskPolls: 2,
      // How long a workflow waits for a worker that has died before another takes it.
      stickyQueueScheduleToStartTimeout: '3s',
      // The default of 5 s is wall time. On a starved machine it fires, and an interrupted workflow can end the process.
      ...{ isolateExecutionTimeout: '10m' },
    }),
    ...(executor.host
      ? [
          Worker.create({
            ...common,
            taskQueue: hostQueue(taskQueue, executor.host),
            maxConcurrentActivityTaskPolls: 2,
          }),
        ]
      : []),
  ]);
  const [workers, syncing] = await Promise.all([
    creating,
    syncUpkeepSchedules(temporal, taskQueue, config, database.log),
  ]);

  // Workflows hear of what happened during an outage before they see the timers that ran out in it.
  await executor.start(executorPlane(database));
  await database.transaction((transaction) => grantAllSlots(transaction, config.limits));
  const replacing = await replaceOutdatedWorkflows(database, temporal, taskQueue);
  await beforePolling();
  const running = Promise.all(workers.map((worker) => worker.run()));
  const reconciler = startReconciler(context, temporal);
  return {
    running,
    async stop() {
      for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
      await Promise.allSettled([running, reconciler.stop(), replacing.stop(), syncing.stop()]);
      await executor.close();
      await connection.close();
    },
  };
}

/** Defines the variable that `workflows/status.ts` reads. The SDK needs the bundle's first and last lines to stay put. */
function workflowCode(pageUrl: string): string {
  const code = readFileSync(WORKFLOWS_FILE, 'utf8');
  const end = code.lastIndexOf('//# sourceMappingURL=');
  return `${code.slice(0, end)}const METAPROMPT_PAGE_URL = ${JSON.stringify(pageUrl)};\n${code.slice(end)}`;
}

function installRuntime(log: Logger): void {
  function pass({ level, message, meta = {} }: LogEntry): void {
    // Both are on purpose: a failed run fails its workflow, with no stack, and a host's queue has only activities.
    if (meta.error?.stack === '' || message.startsWith('No workflows registered')) return;
    // To Temporal, a run id is that of one execution of a workflow.
    const { error: err, taskToken: _, runId: workflowRunId, ...rest } = meta;
    const runId = String(rest.workflowId).startsWith('run_') ? rest.workflowId : undefined;
    log[level === 'WARN' ? 'warn' : 'error']({ runId, workflowRunId, ...rest, err }, message);
  }
  Runtime.install({
    shutdownSignals: [],
    logger: new DefaultLogger('WARN', pass),
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} },
    },
  });
}

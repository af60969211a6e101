import { setHandler, workflowInfo } from '@temporalio/workflow';
import { runEndedSignal } from './messages';
import { report, waitFor, withSummaries } from './status';
import { activities as local, untilDone } from './support';

const activities = withSummaries(local, {
  fireCron: 'Start a run, if this tick is due',
  hasEnded: (runId) => `See whether ${runId} has ended`,
  killCronRun: (runId) => `Kill ${runId}`,
});

/** A workflow that missed its signal would never end. */
const RECHECK_MS = 6 * 3_600_000;

/** One tick of a cron's Schedule. It starts a run if the tick is due, and lasts as long as that run. */
export async function cron(cronId: string): Promise<void> {
  await untilDone(async (killed) => {
    let ended = false;
    setHandler(runEndedSignal, () => {
      ended = true;
    });
    const { workflowId, typedSearchAttributes, startTime } = workflowInfo();
    const scheduled = typedSearchAttributes.get({ name: 'TemporalScheduledStartTime', type: 'DATETIME' });
    const tick = { workflowId, scheduledAt: (scheduled ?? startTime).getTime(), beganAt: startTime.getTime() };
    report({ status: 'firing', page: 'crons', facts: { 'Scheduled for': new Date(tick.scheduledAt).toISOString() } });
    const runId = await activities.fireCron(cronId, tick);
    report(runId ? { status: 'running', page: `runs/${runId}`, facts: { Run: runId } } : { status: 'skipped' });
    if (!runId) return undefined;

    const until = async (stop: () => boolean): Promise<void> => {
      while (!(await waitFor(`${runId} to end`, () => ended || stop(), RECHECK_MS)))
        if (await activities.hasEnded(runId)) ended = true;
    };
    await until(killed);
    if (!ended) await activities.killCronRun(runId);
    await until(() => false);
    report({ status: 'ended' });
    return undefined;
  });
}

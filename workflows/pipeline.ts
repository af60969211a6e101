import { setHandler } from '@temporalio/workflow';
import type { RunResult } from '../activities/runs/result';
import { costChangedSignal, graphEndedSignal, wakeSignal } from './messages';
import { report, waitFor, withSummaries } from './status';
import { asResult, activities as local, showStatus, startAsChild, untilDone } from './support';

const activities = withSummaries(local, {
  beginPipeline: 'Mark the pipeline as running',
  killPipeline: 'Kill the steps',
  finishPipeline: "Merge and check the steps' work, and record the result",
});

/** The root of a pipeline, or a step with others inside it. It has no process and holds no slot: it stands for its graph. */
export async function pipeline(runId: string): Promise<RunResult | undefined> {
  report({ page: `runs/${runId}` });
  return untilDone(async (killed) => {
    let graphEnded = false;
    setHandler(graphEndedSignal, () => {
      graphEnded = true;
    });
    let woken = false;
    setHandler(wakeSignal, () => {
      woken = true;
    });
    setHandler(costChangedSignal, (cost) => report({ facts: { Cost: cost } }));
    showStatus('running');
    let begun = await activities.beginPipeline(runId);
    while (begun.held) {
      showStatus('suspended');
      await waitFor("a person's approval", () => woken || killed(), begun.held.recheckMs);
      woken = false;
      if (killed()) await activities.killPipeline(runId);
      else showStatus('running');
      begun = await activities.beginPipeline(runId);
    }
    // Before release 0.2 the outbox started the graph, and this activity gave only whether the graph had ended.
    if (typeof begun === 'boolean') graphEnded ||= begun;
    else if (begun.graph) await startAsChild(begun.graph.workflowId, begun.graph.start);
    else graphEnded = true;

    await waitFor('its steps to end', () => graphEnded || killed());
    if (killed()) await activities.killPipeline(runId);
    await waitFor('its steps to stop', () => graphEnded);
    for (;;) {
      woken = false;
      const finish = await activities.finishPipeline(runId);
      if (finish !== 'checking') return asResult(finish);
      report({ status: 'checking' });
      await waitFor('the final check of its work, or a repair', () => woken || killed());
      if (killed()) await activities.killPipeline(runId);
    }
  });
}

// Drives the pure rules as the workflows and activities do, with rows in a map and work as a list of marks.
import { expand, fillStep, roundOf, valuesOf } from '../../../core/pipelines/expand';
import { gatherOutputs, outcomeOf, stepsAtFault } from '../../../core/pipelines/outcome';
import { afterRound } from '../../../core/pipelines/rounds';
import { planInside } from '../../../core/pipelines/runs';
import { contributors, resultSteps } from '../../../core/runs/contributors';
import { addRound, advance, isDone, recordEnd } from '../../../core/runs/graph-state';
import { stepEndOf } from '../../../store/runs/changes';

/** As through a database, or a continue-as-new. */
const stored = (value) => JSON.parse(JSON.stringify(value));

export const union = (lists) => [...new Set(lists.flat())].sort();

/** `agent` does a step's work, and `pick` chooses which of the things that can happen next does. */
export function runEngine(templates, inputs, agent, pick) {
  const rows = new Map();
  const graphs = new Map();
  const pending = [];
  const childrenOf = ({ id }) => [...rows.values()].filter(({ parentRunId }) => parentRunId === id);
  const pathOf = (row) => (row.parentRunId ? `${pathOf(rows.get(row.parentRunId))}/${row.spawnKey}` : '');
  const values = (scope) =>
    valuesOf(scope, new Map([...rows].map(([id, { status, output }]) => [id, { status, output }])));
  const merge = (row, steps) => union([row.work, ...contributors(steps, undefined, rows).map(({ work }) => work)]);
  const nodeOf = ({ id, definition }, after = []) => ({ runId: id, when: definition.when, state: 'waiting', after });

  function store(parent, instances, more) {
    const { runs } = planInside(parent, instances, {
      first: {},
      lastRound: [],
      lastTry: [],
      spawnGroupId: 'g',
      ...more,
    });
    for (const run of runs) rows.set(run.id, { ...stored(run), work: parent.work });
    return runs;
  }

  function open(row, instances) {
    const runs = store(row, instances);
    const indexOf = (id) => runs.findIndex((run) => run.id === id);
    const nodes = runs.map((run) => nodeOf(run, run.after.map(indexOf)));
    graphs.set(row.id, { nodes, maxParallel: row.step?.maxParallel, isLoop: row.step?.construct === 'loop' });
    drive(row);
  }

  function end(row, ending) {
    Object.assign(row, ending);
    const parent = rows.get(row.parentRunId);
    if (!parent) return;
    pending.push(() => {
      recordEnd(graphs.get(parent.id), row.id, stepEndOf(row));
      drive(parent);
    });
  }

  function begin(row) {
    const scope = row.program && values(row.program.scope);
    const filled = row.program ? fillStep(row.program.template, scope) : row;
    if (!filled) return end(row, { status: 'succeeded', skipped: true });
    const before = row.after.map((id) => rows.get(id));
    Object.assign(row, { startedAt: 1, work: merge(row, before) });
    if (row.step.construct) return open(row, expand(row.program, scope).instances);
    pending.push(() => end(row, agent(pathOf(row), filled.prompt, row.work)));
  }

  function judge(loop) {
    const round = childrenOf(loop).at(-1);
    const steps = childrenOf(round);
    const { scope, template } = loop.program;
    const own = Object.fromEntries(steps.map(({ spawnKey, id }) => [spawnKey, id]));
    const verdict = afterRound(template.logic.construct, {
      ...{ round: round.step.round, reason: round.reason },
      faults: stepsAtFault(steps).map(({ spawnKey, status }) => ({ name: spawnKey, failed: status === 'failed' })),
      values: values({ ...scope, round: round.step.round, steps: { ...scope.steps, ...own } }),
    });
    return { round, verdict };
  }

  function drive(row) {
    if (row.isOver) return;
    const graph = stored(graphs.get(row.id));
    graphs.set(row.id, graph);
    const { start, cancel } = advance(graph, 50);
    const running = graph.nodes.filter(({ state }) => state === 'started').length;
    if (running > (row.step?.maxParallel ?? running)) throw new Error('more than maxParallel are at work');
    for (const { runId, skipped } of cancel) Object.assign(rows.get(runId), { status: 'cancelled', skipped });
    for (const { runId } of start) pending.push(() => begin(rows.get(runId)));
    if (!isDone(graph)) return;

    const { round, verdict } = graph.isLoop ? judge(row) : {};
    if (verdict?.next === 'round') {
      addRound(graph, nodeOf(store(row, [roundOf(row.program, round.step.round + 1)], { after: [round.id] })[0]));
      return drive(row);
    }
    const steps = childrenOf(row);
    const outputs = new Map(steps.map(({ id, output }) => [id, output]));
    end(row, {
      ...(verdict ? { status: verdict.next === 'done' ? 'succeeded' : 'failed' } : outcomeOf(row, steps)),
      output: gatherOutputs(row.program?.template.logic.construct, steps, outputs),
      work: merge(row, resultSteps(row, steps)),
      isOver: true,
    });
  }

  const root = { id: 'root', ancestors: [], definition: {}, inherited: {}, work: [] };
  rows.set(root.id, root);
  open(
    root,
    templates.map((template) => ({ template, scope: { inputs, steps: {} } })),
  );
  while (pending.length) pending.splice(pick(pending.length), 1)[0]();
  return { status: root.status, work: root.work };
}

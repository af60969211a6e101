// The fields come from the schema, so a new one is covered without a change here.
import { expect, test } from 'vitest';
import { planAgain } from '../../core/pipelines/rerun';
import { definitionSchema } from '../../core/runs/launch';
import { planFollowUpOf, repairBy } from '../../core/runs/repeat';

const definition = Object.fromEntries(definitionSchema.keyof().options.map((field) => [field, `its ${field}`]));
definition.network = [];
const failed = {
  ...{ id: 'run_a', kind: 'job', harness: 'shell', status: 'failed', startedAt: 1, endedAt: 2, after: [] },
  ...{ definition, origin: { kind: 'call' }, inherited: {}, delivery: {} },
};
const place = { owner: 'alice', party: { id: 'party_a', isNew: true } };
const changedIn = (run) =>
  Object.keys(definition)
    .filter((field) => JSON.stringify(run.definition[field]) !== JSON.stringify(definition[field]))
    .sort();

test('a retry keeps every field of a step', () => {
  const { runs } = planAgain({ root: { ...failed, id: 'run_root' }, steps: [failed], merges: true }, place);
  expect(runs.map(changedIn)).toEqual([[], []]);
});

test('a follow-up drops only what the step has waited for already', () => {
  expect(changedIn(planFollowUpOf(failed, place, 'go on').runs[0])).toEqual([
    'approval',
    'approvalTimeoutSeconds',
    'when',
  ]);
});

test('a repair also owes no output', () => {
  expect(changedIn(repairBy(failed, {}))).toEqual(['approval', 'approvalTimeoutSeconds', 'outputSchema', 'when']);
});

// Random programs, run on the pure rules in a random order, against an interpreter that shares no code with them.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withLogic } from '../../../core/pipelines/logic';
import { $ } from '../../support/expressions';
import { runEngine, union } from './engine';

const { steps: programs } = fc.letrec((tie) => ({
  steps: fc.array(
    fc.record({
      picks: fc.array(fc.nat(9), { maxLength: 2 }),
      always: fc.constantFrom(false, false, true),
      readOnly: fc.constantFrom(false, false, false, true),
      condition: fc.constantFrom('none', 'none', 'input', 'step'),
      forEach: fc.option(
        fc.record({ count: fc.nat(3), allowFailures: fc.boolean(), maxParallel: fc.constantFrom(undefined, 1, 2) }),
        { nil: undefined, freq: 2 },
      ),
      body: fc.oneof(
        { maxDepth: 2, depthIdentifier: 'body' },
        { weight: 3, arbitrary: fc.constant({}) },
        fc.record({
          max: fc.integer({ min: 1, max: 3 }),
          until: fc.constantFrom(undefined, 2, 'status'),
          loop: tie('steps'),
        }),
        fc.record({ uses: tie('steps') }),
      ),
    }),
    { minLength: 1, maxLength: 4 },
  ),
}));

const afterOf = ({ picks }, index) => (index ? [...new Set(picks.map((pick) => `s${pick % index}`))] : []);

/** The agent's end and output go by its place and its prompt, and it adds one mark to the work. */
function agentOf(calls) {
  return (path, prompt, work) => {
    calls.push(JSON.stringify([path, prompt, work]));
    const sum = [...(path + prompt)].reduce((total, character) => (total * 31 + character.charCodeAt(0)) % 1009, 7);
    return { status: sum % 9 ? 'succeeded' : 'failed', output: sum % 2, work: union([work, path]) };
  };
}

/** `seen` says what is in scope: an item, a round, and an outer step under a name that no inner one has. */
function compile(steps, seen, prefix) {
  return steps.map((step, index) => {
    const id = `${prefix}s${index}`;
    const after = afterOf(step, index).map((name) => prefix + name);
    const { forEach, body, readOnly, always } = step;
    const watched = after[0] ?? seen.outer;
    const inner = { item: seen.item || !!forEach, round: seen.round, outer: watched };
    const words = [
      $('inputs.n'),
      inner.item && $('item + index'),
      inner.round && $('round'),
      watched && $(`steps.${watched}.status`),
    ];
    const once = (template, condition) => {
      const planned = { ...template, harness: 'pipeline' };
      if (body.uses) {
        const call = { inputs: { n: {} }, with: { n: $(inner.item ? 'item' : 'inputs.n + 1') } };
        return withLogic(planned, {
          if: condition,
          construct: { kind: 'uses', call, steps: compile(body.uses, {}, '') },
        });
      }
      if (!body.loop)
        return withLogic({ ...template, harness: 'agent', prompt: words.filter(Boolean).join(' ') }, { if: condition });
      const until = { 2: 'round == 2', status: `steps.${prefix}ls0.status == "succeeded"` }[body.until];
      const inside = compile(body.loop, { ...inner, round: true }, `${prefix}l`);
      return withLogic(planned, { if: condition, construct: { kind: 'loop', max: body.max, until, steps: inside } });
    };
    const condition = { input: 'inputs.n % 2 == 0', step: watched && `steps.${watched}.status != "succeeded"` }[
      step.condition
    ];
    const whole = { id, after, definition: { env: {}, readOnly, when: always ? 'always' : 'success' } };
    if (!forEach) return once(whole, condition);
    const each = once({ id, after: [], definition: { env: {}, readOnly, when: 'success' } });
    const construct = {
      kind: 'forEach',
      ...forEach,
      items: `[10, 20, 30].filter(x, x <= ${10 * forEach.count})`,
      each,
    };
    return withLogic({ ...whole, harness: 'pipeline' }, { if: condition, construct });
  });
}

function interpret(steps, scope, path, start, agent, prefix) {
  const ends = new Map();
  steps.forEach((step, index) => {
    const before = afterOf(step, index).map((name) => ends.get(name));
    const work = union([start, ...before.map((end) => end.work)]);
    const watched = before[0]?.status ?? scope.watched;
    const isWanted = { none: true, input: scope.n % 2 === 0, step: watched !== 'succeeded' }[step.condition];
    let end = { status: 'succeeded', work, isSkipped: true };
    if (!step.always && before.some(({ status }) => status !== 'succeeded')) end = { status: 'cancelled', work };
    else if (isWanted)
      end = interpretStep(step, { ...scope, watched }, `${path}/${prefix}s${index}`, work, agent, prefix);
    ends.set(`s${index}`, step.readOnly ? { ...end, work } : end);
  });
  const all = [...ends.values()];
  const status = all.every((end) => end.status === 'succeeded') ? 'succeeded' : 'failed';
  return { status, work: union([start, ...all.map((end) => end.work)]), ends: all };
}

function interpretStep({ forEach, body, readOnly }, scope, path, start, agent, prefix) {
  const name = path.split('/').at(-1);
  if (forEach) {
    const items = [10, 20, 30]
      .slice(0, forEach.count)
      .map((item, index) =>
        interpretStep({ body }, { ...scope, item, index }, `${path}/${name}.${index}`, start, agent, prefix),
      );
    const good = items.filter(({ status }) => status === 'succeeded');
    const kept = readOnly ? [] : forEach.allowFailures ? good : items;
    const status = forEach.allowFailures || good.length === items.length ? 'succeeded' : 'failed';
    return { status, work: union([start, ...kept.map(({ work }) => work)]) };
  }
  if (body.uses) return interpret(body.uses, { n: scope.item ?? scope.n + 1 }, path, start, agent, '');
  if (!body.loop) {
    const words = [scope.n, scope.item && scope.item + scope.index, scope.round, scope.watched];
    return agent(path, words.filter((word) => word !== undefined).join(' '), start);
  }
  for (let round = 1, work = start; ; round++) {
    const end = interpret(body.loop, { ...scope, round }, `${path}/${name}.${round}`, work, agent, `${prefix}l`);
    ({ work } = end);
    const unexpected = end.ends.filter(
      ({ status }, index) => status === 'failed' && !(index === 0 && body.until === 'status'),
    );
    if (unexpected.length) return { status: 'failed', work };
    const isOver = { 2: round === 2, status: end.ends[0].status === 'succeeded', undefined: round === body.max }[
      body.until
    ];
    if (isOver || round === body.max) return { status: isOver ? 'succeeded' : 'failed', work };
  }
}

test('in any order of events, a program runs the steps that an interpreter does, on the same work, to the same end', () => {
  const seen = { calls: 0, succeeded: 0, failed: 0 };
  fc.assert(
    fc.property(programs, fc.nat(3), fc.infiniteStream(fc.nat()), (steps, n, choices) => {
      const [calls, expectedCalls] = [[], []];
      const actual = runEngine(compile(steps, {}, ''), { n }, agentOf(calls), (count) => choices.next().value % count);
      const { status, work } = interpret(steps, { n }, '', [], agentOf(expectedCalls), '');
      expect(calls.sort()).toEqual(expectedCalls.sort());
      expect(actual).toEqual({ status, work });
      seen.calls += calls.length;
      seen[status]++;
    }),
    { seed: 20_270_102, numRuns: 300 },
  );
  expect(Math.min(seen.succeeded, seen.failed, seen.calls / 20)).toBeGreaterThan(50);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compile, evaluate } from '../../../core/pipelines/expression';
import { fill, fillValue, literal } from '../../../core/pipelines/fill';
import { readTyped, resolveInputs } from '../../../core/pipelines/inputs';
import { checkReferences } from '../../../core/pipelines/references';
import { $ } from '../../support/expressions';

const SEEDED = { seed: 20_270_102, numRuns: 300 };
const awkward = fc
  .array(fc.constantFrom('$', '{', '}', '{{', '}}', $('item'), '$&', '"', '\n', 'a'))
  .map((parts) => parts.join(''));

test('any text comes through as a value, and as a literal, just as it is', () => {
  fc.assert(
    fc.property(awkward, (item) => {
      expect(fill(`<${$('item')}>`, { item }, 1000)).toBe(`<${item}>`);
      expect(fill(literal(item), {}, 1000)).toBe(item);
    }),
    SEEDED,
  );
});

test('any JSON value comes through an expression unchanged', () => {
  const json = fc.jsonValue().map((value) => JSON.parse(JSON.stringify(value)));
  fc.assert(
    fc.property(json, (item) => {
      expect(JSON.stringify(fillValue($('item'), { item }))).toBe(JSON.stringify(item));
    }),
    { ...SEEDED, examples: [[JSON.parse('{"__proto__":1,"constructor":{"name":2}}')]] },
  );
});

test.for([
  [`${$('{"a": {"b": 1}}')}!`, '{"a":{"b":1}}!'],
  [$('"}}" + \'}}\''), '}}}}'],
  [$('item.score * 2 + 0.5'), '2.5'],
  [$('item.?absent.orValue("none")'), 'none'],
  [$('has(item.toString)'), 'false'],
  [$('item.names.map(item, item + "!").join(" ")'), 'a! b!'],
])('%s gives %s', ([template, text]) => {
  expect(fill(template, { item: { score: 1, names: ['a', 'b'] } }, 1000)).toBe(text);
});

test('an expression that would cost too much is refused, and honest work on long lists is not', () => {
  const item = Array.from({ length: 1000 }, (_, index) => `packages/name-${index}`);
  expect(evaluate('item.filter(a, a in item && a.endsWith("7")).map(a, a.split("/")[1]).size()', { item })).toBe(100);
  for (const costly of [
    'item.map(a, item.map(b, item.map(c, 1)))',
    `["xx"]${'.map(a, a + a)'.repeat(40)}`,
    `[[1]]${'.map(a, a + a)'.repeat(40)}`,
    'item.map(a, item.join(item.join("")))',
    'item.join("").split("").map(a, item.join("").split("").map(b, 1))',
  ])
    expect(() => evaluate(costly, { item }), costly).toThrow('would cost too much');
  expect(() => compile('cel.bind(a, "x", a + a)')).toThrow('cel.bind is not offered');
  expect(() => evaluate('item.matches("^(a+)+$")', { item: `${'a'.repeat(60)}!` })).toThrow(
    'its pattern takes too long',
  );
});

const closed = { type: 'object', properties: { ok: {} }, additionalProperties: false };
const checked = (step) => () =>
  checkReferences({
    inputs: { goal: {} },
    agents: [
      { id: 'a', outputSchema: closed },
      { id: 'b-c', after: ['a'], outputSchema: {} },
      { id: 'z', after: ['b-c'], ...step },
    ],
  });

test.for([
  [{ if: 'steps.a.output.ok && steps["b-c"].output.any' }],
  [{ if: $('inputs.goal == ""') }],
  [{ if: '"failed" != steps.a.status && steps["b-c"].output.status == "green"' }],
  [{ forEach: '[1].map(round, round)', prompt: $('item') }],
  [
    {
      loop: {
        max: 2,
        until: 'steps.inner.skipped',
        agents: [{ id: 'inner', prompt: $('steps.a.summary + string(round)') }],
      },
    },
  ],
  [{ harness: 'shell', prompt: `echo '$${$('x')}'` }],
])('%j passes the check of references', ([step]) => {
  expect(checked(step)).not.toThrow();
});

test.for([
  [{ if: 'steps.a.output.okay' }, 'unknown field "okay"; did you mean "ok"'],
  [{ if: 'steps.a.outputs.ok' }, 'did you mean "output"'],
  [{ if: 'steps.b-c.skipped' }, 'write steps["b-c"]'],
  [{ if: 'steps.z.skipped' }, 'step z is not before this one'],
  [{ if: 'steps[inputs.goal].skipped' }, 'name one of the steps'],
  [{ if: 'true && steps.a.status == "success"' }, 'one of succeeded, failed, cancelled, and never "success"'],
  [{ if: 'steps.a.status in ["failed", "skipped"]' }, 'never "skipped"'],
  [{ forEach: '[]', cwd: `packages/${$('item')}` }, 'filled in only in prompt, env and with'],
  [{ pr: { title: $('inputs.goal') } }, 'filled in only in'],
  [{ if: '"yes"' }, 'must give true or false'],
  [{ if: 'item', forEach: '[]' }, 'not in its "if"'],
  [{ forEach: '3' }, 'must give a list'],
  [{ prompt: $('round') }, 'only inside a loop'],
  [{ prompt: $('goal') }, 'unknown variable "goal"'],
  [{ prompt: $('inputs.goal').slice(0, -1) }, 'has no "}}"'],
  [{ harness: 'shell', prompt: $('inputs.goal') }, 'put it in env'],
  [{ setup: $('inputs.goal') }, 'put it in env'],
  [{ services: { db: { run: $('inputs.goal') } } }, 'put it in env'],
])('%j is refused', ([step, message]) => {
  expect(checked(step)).toThrow(message);
});

test('text from a command line is read as its input needs', () => {
  const schemas = {
    text: { type: 'string' },
    count: { type: 'integer' },
    list: { type: 'array' },
    flag: { type: 'boolean', default: true },
  };
  const read = (given) =>
    resolveInputs(schemas, readTyped(schemas, { text: '1.10', count: '3', list: '[a, b]', ...given }));
  expect(read()).toEqual({ text: '1.10', count: 3, list: ['a', 'b'], flag: true });
  expect(read({ flag: 'false' }).flag).toBe(false);
  expect(() => read({ list: 'a,b' })).toThrow(
    'with.list: must be array, and the value is "a,b"; a list is written [a, b]',
  );
  expect(() => read({ txet: '' })).toThrow('did you mean "text"');
});

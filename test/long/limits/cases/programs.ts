import { $ } from '../../../support/expressions';
import { many, succeeded, text } from '../bench';

const start = { harness: 'shell', prompt: 'true' };
const dryRun = (bench, agents, more) => bench.takes('pipeline.run', { ...start, agents, dryRun: true, ...more });

async function runs({ plane }, agents, more) {
  const { value, message } = await plane.request('pipeline.run', { ...start, agents, ...more });
  return value ? succeeded(await plane.wait(value.runId)) : message;
}

export const cases = {
  expressionBytes: { of: (size, bench) => dryRun(bench, [{ if: `"${text(size - 8)}" != ""` }]) },
  // Each pair of items costs five.
  expressionCost: {
    says: 'would cost too much',
    of(size, bench) {
      const list = many(Math.floor(Math.sqrt(size / 6)), (index) => index);
      const condition = 'inputs.list.all(a, inputs.list.all(b, a >= 0))';
      return runs(bench, [{ if: condition }], { inputs: { list: {} }, with: { list } });
    },
  },
  inputBytes: {
    of: (size, bench) =>
      runs(bench, [{ env: { SIZE: $('size(inputs.a)') } }], { inputs: { a: {} }, with: { a: text(size - 8) } }),
  },
  nesting: {
    far: 2,
    of: (size, bench) =>
      runs(
        bench,
        many(size, () => 0).reduce((agents) => [{ loop: { max: 1, agents } }], [{}]),
      ),
  },
  usedFiles: {
    of(size, bench) {
      const names = many(size, (index) => `${index}.yaml`);
      const texts = Object.fromEntries(names.map((name) => [name, 'agents: [{ prompt: "true" }]']));
      return dryRun(
        bench,
        names.map((uses) => ({ uses })),
        { files: { folder: '.', texts } },
      );
    },
  },
  gatheredOutputBytes: {
    far: 1.1,
    large: true,
    of(size, bench) {
      const prompt = `{ printf '"'; head -c ${2 ** 18 - 2} /dev/zero | tr '\\0' a; printf '"'; } >$METAPROMPT_OUTPUT`;
      return runs(bench, [{ forEach: many(Math.ceil(size / 2 ** 18), (index) => index), prompt, outputSchema: {} }]);
    },
  },
};

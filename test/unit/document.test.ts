// Files as people really type and save them.
import { expect, test } from 'vitest';
import { configSchema } from '../../core/config';
import { readDocument } from '../../core/document';
import { pipelineArguments } from '../../core/runs/launch';

const plan = (text) => readDocument('plan.yaml', Buffer.from(text), pipelineArguments).value;

test.each(['\n', '\r\n', '\r'])('line ends of %j give the same pipeline', (end) => {
  expect(plan('agents:\n  - prompt: |\n      one\n      two\n'.replaceAll('\n', end))).toEqual({
    agents: [{ prompt: 'one\ntwo\n' }],
  });
});

test('a value of the wrong type is read as it was meant', () => {
  const { agents } = plan(
    'agents:\n  - {id: 1.10, after: 7, retries: "2", approval: yes, prompt: true, setup: , env: {PORT: 0300}} # a remark',
  );
  expect(agents).toEqual([
    { id: '1.10', after: ['7'], retries: 2, approval: true, prompt: 'true', env: { PORT: '0300' } },
  ]);
});

test('a list whose items are commented out is empty, and so opens nothing', () => {
  const text = 'repos:\n  - name: shop\n    url: /shop\n    readers:\n      # - group:eng\nlimits:\n';
  expect(readDocument('config.yaml', Buffer.from(text), configSchema).value.repos[0].readers).toEqual([]);
});

test.each([
  ['agents:\n  - prompt: Fix the bug in #123 first', /^plan\.yaml:2: "#123 first" would be dropped as a comment/],
  ['agents:\n  - if: ! inputs.quick', /^plan\.yaml:2: the "!" would be dropped/],
  ['agents: []\ncheck: ! grep -r TODO src', /^plan\.yaml:2: the "!" would be dropped/],
  ['```yaml\nagents: []\n```', /^plan\.yaml:1: this is a Markdown code fence/],
  ['// my plan\n{"agents": []}', /^plan\.yaml:1: comments start with "#"/],
  ['harness:\u00a0shell\nagents: []', /^plan\.yaml:1: this line has a no-break space/],
  ['agents: []\nagents: []', /^plan\.yaml:2: Map keys must be unique/],
  [Buffer.from('\ufeffagents: []', 'utf16le'), /^plan\.yaml: is not UTF-8/],
])('%j is refused with its cause', (text, message) => {
  expect(() => plan(text)).toThrow(message);
});

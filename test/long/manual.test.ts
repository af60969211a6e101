// Runs the examples of today's manual and of 0.1.1's as they are written, in a clone of the sample app, with a scripted model.

import { randomUUID } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { configSchema } from '../../core/config';
import { repoFile } from '../../core/repos/repo-file';
import { pipelineArguments } from '../../core/runs/launch';
import { CLI, start, TOP, tempFolder } from '../support/cli';
import { git } from '../support/git';
import { blocksOf, OLD_PAGES, PAGES } from '../support/manual';
import { usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { startServer } from '../support/servers';

const KEY = 'sk-ant-api03-dummy-key';
/** Generated pages, those whose commands need a cluster or Docker (see test/unit and test/cluster), and the tutorial. */
const OTHER_PAGES = /(docs\/(cli|tools|kubernetes|compose|tutorial)|CONTRIBUTING)\.md$/;
/** These need a cluster, a registry or a vendor's account, or would run the tests again. test/package has the README's first. */
const OTHER_BLOCKS = /kubectl|auth\.json|^make /m;
const OTHER_LINES = /^(npm install|claude setup-token|metaprompt up --detach *(#|$))/;

/** For the steps of the manual and of the built-in pipelines that must give an output. */
const OUTPUTS = [
  ['Plan this change', { plan: 'Do it.' }],
  ['List the packages', { packages: ['api', 'web'], migration: false }],
  // Last, because Claude Code's own prompt has this phrase too.
  ['Review the change', { approved: true, findings: [] }],
];
function answerTo(request) {
  const [, output] = OUTPUTS.find(([phrase]) => request.includes(phrase)) ?? [];
  return output ? JSON.stringify(output) : 'Done.';
}

/** What the agent does for the tutorial's review comment and for its prompt. The later request comes first. */
const EDITS = [
  ['a count of zero', `echo "test('zero', () => assert.equal(plural(0, 'cat'), '0 cats'));" >> test/basics.test.js`],
  ['Make plural', `sed -i 's/}s/}\${count === 1 ? "" : "s"}/' src/plural.js`],
];
/** The shell command that the agent runs next, if it has not yet run one for the latest request. */
function commandFor(conversation) {
  const [phrase, command] = EDITS.find(([words]) => conversation.includes(words)) ?? [];
  if (conversation.includes('tool_result', phrase ? conversation.indexOf(phrase) : 0)) return undefined;
  return command ?? `echo done > ${randomUUID()}.txt`;
}

const model = await startScriptedModel([
  ({ url, body }) => {
    const command = url.includes('/messages') && commandFor(JSON.stringify(body.messages));
    return command ? { tool: 'Bash', input: { command } } : { text: answerTo(JSON.stringify(body)) };
  },
]);
const receiver = await startServer((_, response) => response.end());
afterAll(() => Promise.all([model.close(), receiver.close()]));

const [upstream, checkout, bin] = ['upstream', 'checkout', 'bin'].map((name) => tempFolder(name));
cpSync(join(TOP, 'examples/app'), checkout, { recursive: true });
writeFileSync(join(checkout, 'package-lock.json'), '{"lockfileVersion": 3, "packages": {}}');
writeFileSync(join(checkout, 'plan.yaml'), 'agents: [{harness: shell, prompt: npm test}]');
mkdirSync(join(checkout, '.claude/commands'), { recursive: true });
writeFileSync(join(checkout, '.claude/commands/review.md'), 'Review $ARGUMENTS.');
git(checkout, ['init', '-b', 'main']);
git(checkout, ['add', '.']);
git(checkout, ['commit', '-m', 'Begin']);
git(upstream, ['clone', '--bare', checkout, '.']);
symlinkSync(CLI, join(bin, 'metaprompt'));

const plane = usePlane({
  embedded: true,
  config: { repos: [{ name: 'shop', url: upstream, writers: ['*'] }] },
  env: {
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_API_KEY: KEY,
    OPENAI_BASE_URL: `${model.url}/v1`,
    OPENAI_API_KEY: KEY,
  },
});
beforeAll(() => symlinkSync(plane.home, join(plane.env.HOME, '.metaprompt')));

async function shell(script, cwd = checkout) {
  const env = { ...plane.env, PATH: `${bin}:${plane.env.PATH}` };
  const input = /webhook add/.test(script) ? `${receiver.url}\n` : `${KEY}\n`;
  const { code, stdout, stderr } = await start(['bash', '--norc', '-euxc', script], { env, cwd, input }).done;
  expect(code, stderr).toBe(0);
  return stdout.trim();
}

const idOf = async (tool, args) => JSON.parse(await shell(`metaprompt call ${tool} '${JSON.stringify(args)}'`)).id;

/** What the manual can only make up, and the real thing. */
const STAND_INS = [
  [
    /\bRUN\b|run_[0-9a-f]{6,}/g,
    async () => {
      const { id } = JSON.parse(
        await shell(`metaprompt run 'date > ${randomUUID()}' --harness shell --repo shop --json`),
      );
      return id;
    },
  ],
  [/pipeline feature/g, () => 'pipeline feature --input approve=false'],
  [/tok_[0-9a-f]+/g, () => idOf('token.create', { user: 'carol' })],
  [/mem_[0-9a-f]+/g, () => idOf('memory.put', { scope: 'user', text: 'A note.' })],
  [/https:\/\/github\.com\/acme\/app/g, () => upstream],
  [/http:\/\/127\.0\.0\.1:3333/g, () => plane.url],
];

async function scriptOf(block) {
  let script = block
    .split('\n')
    .filter((line) => !OTHER_LINES.test(line))
    // What follows for ever is stopped once it has printed something.
    .map((line) => (/ logs .*-f/.test(line) ? `grep -q . <(timeout 60 ${line})` : line))
    .join('\n');
  for (const [pattern, real] of STAND_INS) if (script.match(pattern)) script = script.replace(pattern, await real());
  return script;
}

const examples = (language) =>
  [...PAGES, ...OLD_PAGES]
    .filter((page) => !OTHER_PAGES.test(page))
    .flatMap((page) =>
      blocksOf(page, language).map(({ text, lang }, index) => ({
        name: `${page}, ${language} ${index + 1}`,
        text,
        lang,
      })),
    );

test.each(examples('sh').filter(({ text }) => !OTHER_BLOCKS.test(text)))('$name runs', async ({ text }) => {
  const restored = join(plane.env.HOME, 'restored');
  try {
    await shell(await scriptOf(text));
  } finally {
    if (existsSync(restored)) await plane.cli(['down', '--home', restored]);
    // The two manuals use the same names.
    for (const path of [restored, join(plane.env.HOME, 'plane.tar.gz'), join(checkout, 'results')])
      rmSync(path, { recursive: true, force: true });
    for (const [, name] of text.matchAll(/cron create (\w+)/g)) await plane.cli(['cron', 'rm', name]);
  }
});

test('the tutorial, followed in order, ends with the reviewed fix on main', async () => {
  const steps = blocksOf('docs/tutorial.md', 'sh').filter(({ text }) => !OTHER_BLOCKS.test(text));
  const lines = steps.flatMap(({ text }) => text.split('\n')).filter((line) => !OTHER_LINES.test(line));
  const newest = '$(metaprompt ls --limit 1 | grep -o "run_[0-9a-f]*")';
  const identity = 'export GIT_{AUTHOR,COMMITTER}_{NAME=Tester,EMAIL=tester@example.com}';
  const printed = await shell([identity, ...lines].join('\n').replace(/\bRUN\b/g, newest), TOP);

  expect(printed).toMatch(/^\+ +return .*count === 1/m);
  const app = join(plane.env.HOME, 'first-change');
  expect(git(app, ['show', 'main:src/plural.js'])).toContain('count === 1');
  expect(git(app, ['show', 'main:test/basics.test.js'])).toContain('0 cats');
  expect(git(app, ['status', '--porcelain'])).toBe('');
});

const documents = examples('yaml').map((example) => ({
  ...example,
  value: parseYaml(example.text, { uniqueKeys: false }),
}));

test.each(documents.filter(({ value }) => value.agents))('$name is a pipeline that succeeds', async ({ text }) => {
  const file = join(tempFolder(), 'plan.yaml');
  writeFileSync(file, text);
  expect(JSON.parse(await shell(`metaprompt pipeline ${file} --json`)).status).toBe('succeeded');
});

test.each(examples('json').filter(({ lang }) => lang !== 'json'))('$name is a call that succeeds', async (example) => {
  const tool = example.lang.split(' ')[1];
  const answer = await plane.call(tool, JSON.parse(example.text));
  if (tool === 'tool.call') expect(answer.id).toMatch(/^mem_/);
  else expect((await plane.wait(answer.runId)).status).toBe('succeeded');
});

const PARTS = {
  'yaml launch': (value) => pipelineArguments.safeParse({ agents: [{ prompt: 'x' }], ...value }),
  'yaml repo': (value) => repoFile.safeParse(value),
  'yaml trigger': (value) =>
    configSchema.safeParse({ triggers: [{ name: 'a', owner: 'a', repo: 'a', pipelineFile: 'a', ...value }] }),
  yaml: (value) => configSchema.safeParse(value),
};

test.each(documents.filter(({ value }) => !value.agents))('$name is a config, or the part that it says', (example) => {
  expect(PARTS[example.lang](example.value).error?.issues).toBeUndefined();
});

// Runs the manual's examples as they are written, in a clone of the sample app, with a scripted model.

import { randomUUID } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { configSchema } from '../../core/config';
import { repoFile } from '../../core/repos/repo-file';
import { pipelineArguments } from '../../core/runs/launch';
import { CLI, start, TOP, tempFolder } from '../support/cli';
import { git } from '../support/git';
import { blocksOf, PAGES } from '../support/manual';
import { usePlane } from '../support/plane';
import { startScriptedModel } from '../support/scripted-model';
import { startServer } from '../support/servers';

const KEY = 'sk-ant-api03-dummy-key';
/** Generated pages, and those whose commands need a cluster or Docker; see test/unit and test/cluster. */
const OTHER_PAGES = /^(docs\/(cli|tools|kubernetes|compose)|CONTRIBUTING)\.md$/;
/** These need a cluster, a registry or a vendor's account, or would run the tests again. test/package has the README's first. */
const OTHER_BLOCKS = /kubectl|auth\.json|^make /m;
const OTHER_LINES = /^(npm install|claude setup-token|metaprompt up --detach$)/;

/** For the steps of the manual and of the built-in pipelines that must give an output. */
const OUTPUTS = [
  ['Plan this change', { plan: 'Do it.' }],
  ['Review the change', { approved: true, findings: [] }],
  ['List the packages', { packages: ['api', 'web'], migration: false }],
];
function answerTo(request) {
  const [, output] = OUTPUTS.find(([phrase]) => request.includes(phrase)) ?? [];
  return output ? JSON.stringify(output) : 'Done.';
}

const model = await startScriptedModel([
  ({ url, body }) =>
    url.includes('/messages') && !JSON.stringify(body.messages).includes('tool_result')
      ? { tool: 'Bash', input: { command: `echo done > ${randomUUID()}.txt` } }
      : { text: answerTo(JSON.stringify(body)) },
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

async function shell(script) {
  const env = { ...plane.env, PATH: `${bin}:${plane.env.PATH}` };
  const input = /webhook add/.test(script) ? `${receiver.url}\n` : `${KEY}\n`;
  const { code, stdout, stderr } = await start(['bash', '--norc', '-euxc', script], { env, cwd: checkout, input }).done;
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
  PAGES.filter((page) => !OTHER_PAGES.test(page)).flatMap((page) =>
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
  }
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
  const { runId } = await plane.call(example.lang.split(' ')[1], JSON.parse(example.text));
  expect((await plane.wait(runId)).status).toBe('succeeded');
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

// The manual's examples for a cluster or Docker, as far as they go without images.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { configSchema } from '../../core/config';
import { TOP, tempFolder } from '../support/cli';
import { blocksOf, callsOf, OLD_PAGES, PAGES, spansOf } from '../support/manual';
import { NO_PLANE, render } from './kube';

const read = (path) => readFileSync(join(TOP, path), 'utf8');
const pages = [...PAGES, ...OLD_PAGES];
const calls = (program) =>
  pages.flatMap((page) => callsOf(page, program, { REGISTRY: 'registry.example/team', TAG: '0.2.0' }));
const values = pages.flatMap((page) => blocksOf(page, 'yaml').filter(({ lang }) => lang === 'yaml values'));

/** The chart must take them, and the plane the config that the chart makes of them. */
async function expectTaken(given, ...flags) {
  const { data } = (await render(given, ...flags)).find(({ metadata }) => metadata.name === 'metaprompt-config');
  expect(configSchema.safeParse(JSON.parse(data['config.json'])).error?.issues).toBeUndefined();
}

/** A block whose first line is `# NAME` stands for that file. */
function fileOf(name) {
  const path = join(tempFolder(), name);
  writeFileSync(path, values.find(({ text }) => text.startsWith(`# ${name}\n`)).text);
  return path;
}

test.each(values.map(({ text }) => text))('the chart takes the values of block %$', (text) => expectTaken(parse(text)));

test.each(calls('helm').map((words) => [words]))('the chart takes helm %j', async ([, release, chart, ...rest]) => {
  expect([release, chart]).toEqual(['metaprompt', './helm']);
  const flags = rest.filter((word) => word !== '--reuse-values');
  await expectTaken({}, ...flags.map((word, index) => (flags[index - 1] === '-f' ? fileOf(word) : word)));
});

test('the chart takes the settings that the text gives', async () => {
  const settings = PAGES.flatMap(spansOf).filter((span) => /^[a-z]\w*(\.\w+)+=\w+$/.test(span));
  expect(settings).toContain('storage.mode=tmpfs');
  await expectTaken(NO_PLANE, ...settings.flatMap((setting) => ['--set', setting]));
});

test('kubectl is given only objects that the chart makes', async () => {
  const made = (await render()).map(({ kind, metadata: { name } }) => (kind === 'StatefulSet' ? `${name}-0` : name));
  const named = calls('kubectl')
    .filter((words) => !words.includes('create'))
    .flatMap((words) => words.join(' ').match(/metaprompt-[\w-]+/g) ?? []);
  expect(named).toContain('metaprompt-mcp');
  expect(made).toEqual(expect.arrayContaining(named));
});

test('docker is given only targets and services that exist', () => {
  const text = read('docs/kubernetes.md') + read('docs/compose.md');
  for (const target of /for target in (.*);/.exec(text)[1].split(' '))
    expect(read('Dockerfile')).toContain(` AS ${target}\n`);
  const named = text.match(/(?<=docker compose (?:exec|restart) )[\w-]+/g);
  expect(Object.keys(parse(read('docker-compose.yml')).services)).toEqual(expect.arrayContaining(named));
});

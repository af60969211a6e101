// That the manual names only what exists, and that its examples are well formed. The files of this name in test/long
// and test/cluster run them.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Slugger from 'github-slugger';
import { describe, expect, test } from 'vitest';
import { program } from '../../cli/program';
import '../../cli/usage';
import { inputSchemaOf } from '../../mcp-gateway/mcp/schemas';
import { TOOLS } from '../../mcp-gateway/tools';
import { TOP } from '../support/cli';
import { blocksOf, callsOf, OLD_PAGES, PAGES, partsOf, spansOf, wordsOf } from '../support/manual';

const read = (path) => readFileSync(join(TOP, path), 'utf8');
const found = (texts, pattern) => texts.flatMap((text) => [...text.matchAll(pattern)].map(([all, one]) => one ?? all));

function anchorsOf(page) {
  const slugger = new Slugger();
  return partsOf(page, 'heading').map(({ text }) => slugger.slug(text));
}

function leadsNowhere(page, href) {
  if (/^https?:/.test(href)) return !URL.canParse(href);
  const [path, anchor] = href.split('#');
  const target = path ? join(dirname(page), path) : page;
  return !existsSync(join(TOP, target)) || (!!anchor && !anchorsOf(target).includes(anchor));
}

/** The first command or flag that the program lacks, in a call that need not be whole. */
function unknownWordIn(line) {
  let command = program;
  for (const word of wordsOf(line)) {
    if (/^-\D/.test(word)) {
      const flags = command.options.flatMap(({ short, long }) => [short, long]);
      if (![...flags, '--help'].includes(word.split('=')[0])) return word;
    } else if (command.commands.length && /^[a-z]/.test(word)) {
      command = command.commands.find((below) => [below.name(), ...below.aliases()].includes(word));
      if (!command) return word;
    }
  }
  return undefined;
}

/** The program stops with this once it has taken its arguments. */
const TAKEN = new Error('taken');
program.hook('preAction', () => Promise.reject(TAKEN));

const toolOf = (name) => TOOLS.find((tool) => tool.name === name);

/** Whole calls, as `[name, arguments]`. */
function toolCallsOf(page) {
  const blocks = blocksOf(page, 'json').flatMap(({ lang, text }) => (lang === 'json' ? [] : [[lang.slice(5), text]]));
  const commands = callsOf(page, 'metaprompt').flatMap(([verb, ...rest]) => (verb === 'call' ? [rest] : []));
  const requests = callsOf(page, 'curl').flatMap((words) => words.filter((word) => word.includes('tools/call')));
  return [
    ...[...blocks, ...commands].map(([name, json = '{}']) => [name, JSON.parse(json)]),
    ...requests.map((body) => JSON.parse(body).params).map((params) => [params.name, params.arguments]),
  ];
}

const KEYED = ['schemas/config.json', 'helm/values.schema.json'].map((path) => JSON.parse(read(path)));
const FAMILIES = [...TOOLS.map(({ name }) => name.split('.')[0]), ...KEYED.flatMap((s) => Object.keys(s.properties))];

/** Whether a JSON Schema has this path of keys. */
function hasKey(root, [key, ...rest], given = root) {
  const schema = given.$ref ? root.definitions[given.$ref.split('/').at(-1)] : given;
  if (key === undefined) return true;
  if (schema.items) return hasKey(root, [key, ...rest], schema.items);
  const below = key === 'NAME' ? schema.additionalProperties : schema.properties?.[key];
  return !!below && hasKey(root, rest, below);
}

/** Files that the reader is to write, and a host. */
const NOT_OURS = ['mcp-gateway/tools/family.ts', 'runner/harnesses/acme.ts', 'github.com'];

const SWARM_FILE = read('cli/swarm/settings.ts');

function isKnown(name) {
  // The chart passes these on to the plane's config.
  const keys = name.replace(/^config\.|^auth\.apps\.(?=github)/, '').split('.');
  return (
    !!toolOf(name) ||
    KEYED.some((schema) => hasKey(schema, keys)) ||
    keys.every((key) => SWARM_FILE.includes(` ${key}:`) || SWARM_FILE.includes(`  ${key},\n`))
  );
}

const TOP_FOLDERS = readdirSync(TOP, { withFileTypes: true }).flatMap((entry) =>
  entry.isDirectory() && /^(?!node_modules|dist)\w/.test(entry.name) ? entry.name : [],
);
const SOURCE = ['docker-compose.yml', ...TOP_FOLDERS.filter((folder) => folder !== 'docs')];
const variables = execFileSync('grep', ['-rhoE', '\\b(METAPROMPT|MP_TEST)_[A-Z_]+', ...SOURCE], { cwd: TOP })
  .toString()
  .split('\n');
const makefiles = ['Makefile', 'test/cluster/targets.mk', 'test/chaos/targets.mk', 'test/power/targets.mk']
  .map(read)
  .join('');

describe.each(PAGES)('%s', (page) => {
  const spans = spansOf(page);
  const scripts = blocksOf(page, 'sh').map(({ text }) => text);
  const code = [...scripts, ...spans];

  test('has no broken link', () => {
    const hrefs = partsOf(page, 'link', 'image').map(({ href }) => href);
    expect(hrefs.filter((href) => leadsNowhere(page, href))).toEqual([]);
  });

  test('has scripts that the shell can read, and commands that the program takes', async () => {
    execFileSync('bash', ['-n'], { input: scripts.join('\n') });
    for (const words of callsOf(page, 'metaprompt', { digest: `sha256:${'0'.repeat(64)}` }))
      await expect(program.parseAsync(words, { from: 'user' }), words.join(' ')).rejects.toBe(TAKEN);
    expect(found(spans, /(?:^|\| |\()metaprompt (.*)/g).filter(unknownWordIn)).toEqual([]);
  });

  test('calls tools with arguments that they take', () => {
    for (const [name, args] of toolCallsOf(page))
      expect(toolOf(name).input.safeParse(args).error, name).toBeUndefined();
    for (const sketch of found(spans, /^[a-z]+\.[a-z.]+ \{[\w?, ]+\}$/g)) {
      const [name, ...args] = sketch.match(/[\w.]+/g);
      expect(Object.keys(inputSchemaOf(toolOf(name)).properties), sketch).toEqual(expect.arrayContaining(args));
    }
  });

  test('names only tools, keys, variables, files and targets that exist', () => {
    const names = found(spans, /^([a-z]\w*(?:\.[a-zA-Z]\w*)+)(?:[ =:]|$)/g).filter(
      (name) => FAMILIES.includes(name.split('.')[0]) && !/\.(ts|json|yaml|toml|db|md|gz|cjs)$/.test(name),
    );
    const paths = found(code, RegExp(`(?<![\\w/.~-])(?:${TOP_FOLDERS.join('|')})/[\\w./-]*`, 'g'));
    const targets = found(code, /^make((?: [a-z][\w-]*)+)/gm).flatMap((words) => words.trim().split(' '));
    const unknown = [
      ...names.filter((name) => !isKnown(name)),
      ...found(code, /\b(?:METAPROMPT|MP_TEST)_[A-Z_]+/g).filter((name) => !variables.includes(name)),
      ...paths.filter((path) => !existsSync(join(TOP, path))),
      ...targets.filter((target) => !makefiles.includes(`\n${target}:`)),
    ];
    expect(unknown.filter((name) => !NOT_OURS.includes(name))).toEqual([]);
  });
});

test.each(OLD_PAGES)('the commands and calls of %s are still taken', async (page) => {
  for (const words of callsOf(page, 'metaprompt', { digest: `sha256:${'0'.repeat(64)}` }))
    await expect(program.parseAsync(words, { from: 'user' }), words.join(' ')).rejects.toBe(TAKEN);
  for (const [name, args] of toolCallsOf(page)) expect(toolOf(name).input.safeParse(args).error, name).toBeUndefined();
});

test('the README leads to every page', () => {
  const linked = partsOf('README.md', 'link').map(({ href }) => href.split('#')[0]);
  expect(PAGES.filter((page) => page !== 'README.md' && !linked.includes(page))).toEqual([]);
});

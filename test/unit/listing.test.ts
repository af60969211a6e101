// Rules over the whole catalogue, so that a new tool or argument is covered without a change here.
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { groupOf, TOOL_GROUPS } from '../../core/harnesses/tool-groups';
import { COMMON_ARGUMENTS } from '../../mcp-gateway/mcp/listing';
import { OWN_NAMES } from '../../mcp-gateway/mcp/own-names';
import { LISTS, pagedVersionOf } from '../../mcp-gateway/mcp/pages';
import { inputSchemaOf, narrowed, portableSchemaOf } from '../../mcp-gateway/mcp/schemas';
import { findTool, TOOLS } from '../../mcp-gateway/tools';
import { shapedLike } from '../support/awkward';

/** By type, the keywords that OpenAI, Anthropic, the Gemini API and Vertex all take, beside `type` and `description`. */
const KEYWORDS = {
  object: ['properties', 'required'],
  array: ['items', 'minItems'],
  string: ['enum'],
  number: ['minimum', 'maximum'],
  integer: ['minimum', 'maximum'],
  boolean: [],
};

function faultsIn(schema, path) {
  const { anyOf, type, description: _, ...rest } = schema;
  if (anyOf)
    return Object.keys(schema).length > 1
      ? [`${path}: more than anyOf`]
      : anyOf.flatMap((branch) => faultsIn(branch, path));
  if (typeof type !== 'string' || !KEYWORDS[type]) return [`${path}: no single type`];
  const fields = Object.entries(rest.properties ?? {});
  return [
    ...Object.keys(rest).flatMap((key) => (KEYWORDS[type].includes(key) ? [] : `${path}: ${key}`)),
    ...(rest.enum ?? []).flatMap((value) => (value && typeof value === 'string' ? [] : `${path}: a value of enum`)),
    ...(rest.required ?? []).flatMap((name) => (rest.properties[name] ? [] : `${path}: requires ${name}`)),
    ...fields.flatMap(([name]) => (/^[A-Za-z_]\w{0,63}$/.test(name) ? [] : `${path}: the name ${name}`)),
    ...fields.flatMap(([name, field]) => faultsIn(field, `${path}.${name}`)),
    ...(type === 'array' ? faultsIn(rest.items ?? {}, `${path}[]`) : []),
  ];
}

test('every published schema has only what all the model APIs take', () => {
  const published = TOOLS.flatMap((tool) => {
    const forClients = portableSchemaOf(pagedVersionOf(tool));
    return [portableSchemaOf(tool), forClients, narrowed(forClients, COMMON_ARGUMENTS[tool.name] ?? [])].map(
      (schema) => [tool.name, schema],
    );
  });
  expect(published.filter(([, { type, properties }]) => type !== 'object' || !properties)).toEqual([]);
  expect(published.flatMap(([name, schema]) => faultsIn(schema, name))).toEqual([]);
  expect(faultsIn(inputSchemaOf(findTool('swarm.start')), '')).toContain('.author.name: pattern');
});

test('a client that checks a call against the published schema lets through what the tool takes', () => {
  const ajv = new Ajv({ strict: false });
  // No keyword for null is common to the APIs, and a list of lists is as deep as "any value" is spelt out.
  const isUnspelt = (args) => /null|\[\[\[/.test(JSON.stringify(args));
  let checked = 0;
  for (const tool of TOOLS) {
    const fits = ajv.compile(portableSchemaOf(tool));
    for (const args of fc.sample(shapedLike(inputSchemaOf(tool), ['a', 'main']), { seed: 1, numRuns: 15 })) {
      if (isUnspelt(args) || !tool.input.safeParse(args).success) continue;
      expect(fits(args), `${tool.name}: ${ajv.errorsText(fits.errors)}`).toBe(true);
      checked++;
    }
  }
  expect(checked).toBeGreaterThan(500);
});

test('the tables about tools name only what exists', () => {
  expect(TOOL_GROUPS).toEqual([...new Set(TOOLS.map(({ name }) => groupOf(name)))].sort());
  for (const name of OWN_NAMES) expect(findTool(name).readOnly, name).toBeFalsy();
  for (const [name, paths] of Object.entries(COMMON_ARGUMENTS))
    for (const path of paths) {
      const shown = JSON.stringify(narrowed(portableSchemaOf(findTool(name)), [path]));
      expect(shown, `${name} ${path}`).toContain(`"${path.split('.').at(-1)}":{`);
    }
  for (const { whole } of Object.values(LISTS)) if (whole) expect(findTool(whole).readOnly).toBe(true);
});

test('every list is given in pages, unless the config or a limit keeps it short', () => {
  const short = [
    ...['app.list', 'asset.list', 'harness.list', 'mcp.list', 'model.list', 'skill.list'],
    ...['memory.search', 'plane.check', 'run.attempts'],
  ];
  const lists = TOOLS.filter(({ readOnly, isAlias, output }) => readOnly && !isAlias && output.def.type === 'array');
  expect(lists.map(({ name }) => name)).toEqual([...Object.keys(LISTS), ...short].sort());
});

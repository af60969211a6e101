// `make docs` renews the snapshots, the reference page and the plane's copy of the harnesses' facts.

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { inputSchemaOf } from '../../mcp-gateway/mcp/schemas';
import { underscored } from '../../mcp-gateway/mcp/tool';
import { TOOLS } from '../../mcp-gateway/tools';
import { BUILT_IN } from '../../runner/harnesses';
import { toolReference } from '../../scripts/tool-reference';

const SNAPSHOTS = join(import.meta.dirname, 'fixtures/tools');

/** Records with a title are in records.json, so that a change to one is not repeated in every tool. */
const records = {};
const outputOf = ({ output }) =>
  JSON.parse(JSON.stringify(z.toJSONSchema(output, { io: 'input' })), (key, value) => {
    if (key === '$schema') return undefined;
    if (typeof value?.title !== 'string') return value;
    records[value.title] = value;
    return value.title;
  });
const schemas = TOOLS.map((tool) => {
  const { name, description, access, readOnly = false } = tool;
  return { name, description, access, readOnly, input: inputSchemaOf(tool), output: outputOf(tool) };
});
const json = (value) => `${JSON.stringify(value, null, 1)}\n`;

test.each(schemas)('$name has the schema of its snapshot', async (schema) => {
  await expect(json(schema)).toMatchFileSnapshot(join(SNAPSHOTS, `${schema.name}.json`));
});

test('so have the records, and no snapshot has lost its tool', async () => {
  await expect(json(records)).toMatchFileSnapshot(join(SNAPSHOTS, 'records.json'));
  const known = ['records', ...TOOLS.map(({ name }) => name)].map((name) => `${name}.json`);
  expect(readdirSync(SNAPSHOTS).filter((file) => !known.includes(file))).toEqual([]);
});

test('docs/tools.md is what the definitions give', async () => {
  await expect(toolReference(schemas, records)).toMatchFileSnapshot('../../docs/tools.md');
});

test('the plane has the facts that the harnesses give', async () => {
  await expect(json(BUILT_IN.map(({ facts }) => facts))).toMatchFileSnapshot('../../core/harnesses/built-in.json');
});

test('every tool suits the model APIs', () => {
  const names = TOOLS.map(({ name }) => underscored(name));
  expect(new Set(names).size).toBe(names.length);
  for (const { name, description, input } of schemas) {
    expect(`mcp__plane__${underscored(name)}`).toMatch(/^[\w-]{1,64}$/);
    expect(description, name).toMatch(/^\S.{8,1000}\.$/s);
    expect(input, name).toMatchObject({ type: 'object', additionalProperties: false });
    expect(
      Object.keys(input).filter((key) => /^(one|any|all)Of$/.test(key)),
      name,
    ).toEqual([]);
  }
});

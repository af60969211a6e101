// docs/limits.md against the code, the tools' schemas and the cases.
import { expect, test } from 'vitest';
import { configSchema } from '../../../core/config';
import { MAX } from '../../../core/limits';
import { TOOLS } from '../../../mcp-gateway/tools';
import { CASES } from './cases';
import { LIMITS, OTHER_SETTINGS } from './table';

const trigger = { name: 'a', owner: 'a', on: { webhook: { secretFile: 'a' } }, pipelineFile: 'a' };
const config = configSchema.parse({ triggers: [trigger] });
const under = (key) => Object.entries(config[key]).map(([name, value]) => [`${key}.${name}`, value]);
const IN_CODE = {
  ...MAX,
  ...Object.fromEntries([...under('limits'), ...under('rateLimit')]),
  'triggers.maxPerHour': config.triggers[0].maxPerHour,
};
const isInCode = ({ names }) => names[0] in IN_CODE;

/** Every text, list, count and free value in a schema, with a way to make one of a given size. */
function placesIn(schema, path) {
  const { type, shape, innerType, options, element, keyType, valueType, out } = schema.def;
  const below = (inner, key) => placesIn(inner, key ? [...path, key] : path);
  const place = (of, sized) => ({ where: `${path.join('.')} (${of})`, name: path.at(-1), schema, sized });
  if (innerType ?? out) {
    const inner = below(innerType ?? out);
    return schema.def.checks?.length ? inner.map((found) => ({ ...found, schema })) : inner;
  }
  if (type === 'object') return Object.entries(shape).flatMap(([key, field]) => below(field, key));
  if (type === 'union') return options.flatMap((option) => below(option));
  if (type === 'string')
    return [place('text', (size) => [`http://127.0.0.1/`, ''].map((start) => start.padEnd(size, 'a').slice(0, size)))];
  if (type === 'array') return [place('items', (size) => [Array(size).fill(null)]), ...below(element)];
  if (type === 'unknown') return [place('JSON', (size) => ['a'.repeat(size - 2)])];
  if (type === 'record' && valueType.def.type === 'unknown')
    return [place('JSON', (size) => [{ a: 'a'.repeat(size - 8) }])];
  if (type === 'record') return [...below(keyType), ...below(valueType)];
  // Other numbers are ids, times, money, or caps of the caller's own.
  const counts = /^(limit|count|retries|repairs|.*Attempts)$/.test(path.at(-1));
  return type === 'number' && counts ? [place('count', (size) => [size])] : [];
}

const takes = ({ schema, sized }, size) =>
  sized(size).some((value) => {
    const { error } = schema.safeParse(value);
    // Of a list, only its length is tried.
    return Array.isArray(value) ? !schema.def.checks?.some(({ _zod }) => size > _zod.def.maximum) : !error;
  });

/** The first three are held to their limits by their handlers, and the others have one form. */
const UNBOUNDED =
  /^(tool\.\w+\.arguments|coord.artifact.put.bytes|bundle.put.tar|webhook.add.secret|.*\.(digest|config)) /;
const places = TOOLS.flatMap(({ name, input }) => placesIn(input, [name])).filter(
  ({ where }) => !UNBOUNDED.test(where),
);
const figures = [...new Set(LIMITS.map(({ limit }) => limit))]
  .filter((limit) => limit <= MAX.requestBytes)
  .sort((a, b) => a - b);
const boundOf = new Map();
for (const place of places)
  if (!boundOf.has(place.schema))
    boundOf.set(
      place.schema,
      figures.find((limit) => limit >= 8 && takes(place, limit) && !takes(place, limit + 1)),
    );
const explains = (row, place) =>
  row.limit === boundOf.get(place.schema) && (isInCode(row) || row.names.includes(place.name));

test('the tables have every limit of the code, with its figure', () => {
  const documented = [...LIMITS.filter(isInCode), ...OTHER_SETTINGS].map(({ names, limit }) => [names[0], limit]);
  expect(Object.fromEntries(documented)).toEqual(IN_CODE);
});

test("every argument of every tool is taken up to a row's figure, and refused just over it and far over", () => {
  expect(places.length).toBeGreaterThan(500);
  const unexplained = places.filter((place) => !LIMITS.some((row) => explains(row, place)));
  expect(
    unexplained.map(({ where, schema }) => `${where}: ${boundOf.get(schema) ?? 'no figure of the table'}`),
  ).toEqual([]);
  const distinct = [...new Map(places.map((place) => [place.schema, place])).values()];
  expect(distinct.filter((place) => takes(place, boundOf.get(place.schema) * 8)).map(({ where }) => where)).toEqual([]);
});

test.each(['\0', '\ud800'])('no text argument takes %j, which Postgres cannot hold', (character) => {
  const texts = places.filter(({ where }) => where.endsWith('(text)'));
  const open = texts.filter(({ schema, sized }) =>
    sized(40).some((text) => schema.safeParse(`${text}${character}a`).success),
  );
  expect(open.map(({ where }) => where)).toEqual([]);
});

test('a row that names arguments is true of each, and every other has a case', () => {
  const stale = LIMITS.filter((row) => !isInCode(row)).flatMap((row) =>
    row.names
      .filter((name) => !places.some((place) => place.name === name && explains(row, place)))
      .map((name) => `${name}: ${row.limit}`),
  );
  expect(stale).toEqual([]);
  expect(Object.keys(CASES).sort()).toEqual(
    LIMITS.filter(isInCode)
      .map(({ names }) => names[0])
      .sort(),
  );
});

import { expect, onTestFinished, test } from 'vitest';
import { startEmbeddingServer } from '../support/embedding-server';
import { seedNotes } from '../support/notes';
import { ADMIN, ALICE, BOB, outsideServices, ownPlane, sql, usePlane } from '../support/plane';
import { refusal } from '../support/rpc';

const plane = usePlane({
  config: {
    repos: [
      { name: 'lib', url: 'builtin:app', readers: ['user:bob'], writers: ['user:alice'] },
      { name: 'closed', url: 'builtin:app', readers: [] },
    ],
  },
});

const put = (text, place = { scope: 'user' }, token = ALICE) => plane.call('memory.put', { text, ...place }, token);
const found = async (query, args, token, on = plane) =>
  (await on.call('memory.search', { query, ...args }, token)).map(({ text }) => text);

test("a note is found by any one of a question's words, and its own text ranks it first", async () => {
  const notes = {
    'Why are the deployments so slow on Fridays?': 'We deploy from the release branch',
    'is there something about a date here': 'The bug is in src/util/parseDate.ts',
    'who reviews migrations': 'Each migration needs a rollback script',
    数据库在哪里: '请先备份数据库',
    'cafe opening hours': 'The café has the spare keys',
    postgress: 'postgres',
    'to be or not to be': 'to be or not to be',
    "'; drop table memories; -- & | ! :* \\": 'A table of contents',
    '🚀': '🚀',
  };
  for (const text of Object.values(notes)) await put(text);
  for (const [question, text] of Object.entries(notes)) {
    expect((await found(question))[0], question).toBe(text);
    expect(await plane.call('memory.search', { query: text, limit: 1 })).toMatchObject([{ text, score: 1 }]);
  }
});

test('each scope has its own readers and writers', async () => {
  const { id: partyId } = await plane.call('party.create');
  await put('zebra own');
  const shared = await put('zebra party', { scope: 'party', partyId, metadata: { tags: ['a'] } });
  await put('zebra repo', { scope: 'repo', repo: 'lib' });
  await put('zebra closed', { scope: 'repo', repo: 'closed' }, ADMIN);
  const zebras = async (token, args) =>
    (await found('zebra', args, token)).filter((text) => text.startsWith('zebra')).sort();
  expect(await zebras(ALICE)).toEqual(['zebra own', 'zebra party', 'zebra repo']);
  expect(await zebras(ALICE, { repo: 'lib' })).toEqual(['zebra repo']);
  expect(await zebras(ALICE, { scope: 'party' })).toEqual(['zebra party']);
  expect(await zebras(BOB)).toEqual(['zebra repo']);
  expect(await zebras(ADMIN)).toEqual(['zebra closed', 'zebra party', 'zebra repo']);
  expect(await refusal(plane, 'memory.put', { scope: 'repo', repo: 'lib', text: 'x' }, BOB)).toMatch(/^403 /);
  expect(await refusal(plane, 'memory.search', { query: 'x', repo: 'closed' })).toMatch(/^403 /);

  await plane.call('party.add', { partyId, subject: 'user:bob', role: 'member' });
  expect(await plane.call('memory.get', { id: shared.id }, BOB)).toEqual(shared);
  expect(await refusal(plane, 'memory.delete', { id: shared.id }, BOB)).toMatch(/^403 /);
  for (const token of [BOB, ALICE])
    await plane.call('memory.delete', { id: (await put('zebra by bob', { scope: 'party', partyId }, BOB)).id }, token);
  await plane.call('party.close', { partyId });
  expect(await refusal(plane, 'memory.put', { scope: 'party', partyId, text: 'x' })).toMatch(/^409 .*closed/);
  expect(await zebras(BOB)).toEqual(['zebra party', 'zebra repo']);
});

test('a small scope beside a large one gets its matches, and an old note of the large one is found', async () => {
  const { token } = await plane.call('token.create', { user: 'small' }, ADMIN);
  const own = ['flaky test in the parser', 'lunch is at noon', 'kubernetes'];
  for (const text of own) await put(text, undefined, token);
  await put('flaky test of the quokka feeder', undefined, BOB);
  await seedNotes(
    plane,
    'user:bob',
    Array.from({ length: 2500 }, (_, index) => `flaky test number ${index}`),
  );
  const [first, ...rest] = await found('flaky test', { scope: 'user' }, token);
  expect([first, ...rest.sort()]).toEqual([own[0], own[2], own[1]]);
  expect((await found('is the quokka test flaky?', {}, BOB))[0]).toBe('flaky test of the quokka feeder');
  // No word of this is in any note, so only the vector index can answer.
  expect(await found('flakky tesst', { scope: 'user', limit: 50 }, BOB)).toEqual(
    Array(50).fill(expect.stringMatching(/^flaky test/)),
  );
  await plane.sql(`delete from memories where owner = 'seed'`);
});

test('secrets and bad input are a 400 that names it, and nothing is stored', async () => {
  const count = () => plane.sql('select count(*) from memories');
  const before = await count();
  const key = `ghp_${'a1B2'.repeat(9)}`;
  for (const [args, message] of [
    [{ text: `use ${key}` }, 'text: seems to hold a secret (GitHub token)'],
    [{ metadata: { deep: [{ key }] } }, 'metadata: seems to hold a secret'],
    [{ text: ' \n' }, 'text: cannot be blank'],
    [{ text: 'x'.repeat(32_769) }, 'text: is over the limit of 32768 bytes'],
    [{ scope: 'repo' }, 'repo: is required'],
    [{ scope: 'repo', repo: 'lob' }, 'repo: unknown repo "lob"'],
    [{ repo: 'lib' }, 'repo: goes with the scope "repo"'],
  ]) {
    const answer = await refusal(plane, 'memory.put', { scope: 'user', text: 'x', ...args });
    expect(answer).toContain(`400 ${message}`);
    expect(answer).not.toContain(key);
  }
  expect(await count()).toEqual(before);
  await put('The secret is in Vault. GitHub tokens start with ghp_, and go in as a Bearer token.');
  await put('y'.repeat(32_768));
});

test('the CLI keeps, finds, prints and deletes a note, and a resent call keeps one', async () => {
  const memory = (args, input) => plane.cli(['memory', ...args], { env: { METAPROMPT_TOKEN: ALICE }, input });
  const id = (await memory(['put', '-', '--repo', 'lib'], 'the \x1b[31mwalrus\nsleeps')).stdout.trim();
  expect((await memory(['search', 'sleeping'])).stdout.split('\n')[1]).toMatch(
    new RegExp(`^${id} +0\\.\\d\\d +repo lib +the walrus sleeps$`),
  );
  expect((await memory(['get', id])).stdout).toBe('the walrus\nsleeps\n');
  expect((await memory(['rm', id])).code).toBe(0);
  expect(await refusal(plane, 'memory.get', { id })).toMatch(/^404 /);
  const again = () => put('once', { scope: 'user', idempotencyKey: 'k' });
  expect(await again()).toEqual(await again());
});

test('changing the provider, or its being down, loses no note', async () => {
  const fake = await startEmbeddingServer();
  onTestFinished(fake.close);
  const restart = async (memory) => {
    await plane.kill('SIGTERM');
    plane.config.memory = memory;
    await plane.up();
  };
  await put('POISON for the provider');
  await put('Park the car behind the office');

  plane.env.OPENAI_API_KEY = 'dummy';
  fake.down = true;
  await restart({ embeddingProvider: 'openai', embeddingUrl: `${fake.url}/v1`, embeddingDim: 8 });
  await put('The dog is called Rex');
  expect(await found('car', { limit: 1 })).toEqual(['Park the car behind the office']);
  expect(await found('puppy')).toEqual([]);
  fake.down = false;
  await expect.poll(() => found('puppy', { limit: 1 })).toEqual(['The dog is called Rex']);
  expect(await found('automobile', { limit: 1 })).toEqual(['Park the car behind the office']);
  expect(await found('POISON', { limit: 1 })).toEqual(['POISON for the provider']);
  expect(fake.requests.at(-1)).toMatchObject({
    path: '/v1/embeddings',
    authorization: 'Bearer dummy',
    model: 'text-embedding-3-small',
    dimensions: 8,
  });

  await restart({ embeddingProvider: 'ollama', embeddingUrl: fake.url });
  await expect.poll(() => found('puppy', { limit: 1 })).toEqual(['The dog is called Rex']);
  expect(fake.requests.at(-1)).toEqual({ path: '/api/embed', model: 'nomic-embed-text', input: expect.any(Array) });
  expect(await plane.sql(`select from pg_indexes where indexdef like '%hnsw%halfvec(12)%'`)).toHaveLength(1);
});

test('where pgvector cannot be installed, notes are found by their words', async () => {
  const { DATABASE_URL } = await outsideServices();
  const url = new URL(DATABASE_URL);
  const role = url.pathname.slice(1);
  await sql(DATABASE_URL, `create role ${role} login password 'plain'; alter database ${role} owner to ${role}`);
  Object.assign(url, { username: role, password: 'plain' });
  const plain = await ownPlane({ env: { DATABASE_URL: url.href } });
  await plain.call('memory.put', { scope: 'user', text: 'deploys go out on Tuesdays' });
  expect(await found('when do we deploy', {}, ALICE, plain)).toEqual(['deploys go out on Tuesdays']);
  expect(plain.log).toContain('cannot use pgvector');
});

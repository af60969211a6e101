import { once } from 'node:events';
import { get } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { messageOf } from '../../../../core/errors';
import { skillsOf } from '../../../../runner/harnesses/shared/skills';
import { BOB, ownPlane } from '../../../support/plane';
import { startServer } from '../../../support/servers';
import { HELD, many, succeeded, text } from '../bench';
import { expectNothingWedged, HEAP_CAP } from '../health';

const dryRun = (bench, agents, more) =>
  bench.takes('pipeline.run', { harness: 'stub', prompt: 'x', agents, dryRun: true, ...more });

async function runs({ plane }, args) {
  const { value, message } = await plane.request('run.create', { harness: 'shell', prompt: ':', ...args });
  return value ? succeeded(await plane.wait(value.id)) : message;
}

/** A schema of this size that is slow to compile. */
function schemaOf(size, title = '') {
  const properties = Object.fromEntries(many(Math.floor(size / 30) - 3, (index) => [`p${index}`, { type: 'string' }]));
  return { properties, title: title.padEnd(size - JSON.stringify({ properties, title: '' }).length, 'a') };
}

/** Starts steps that stay at work, and says how many of them get to. */
async function atOnce({ plane }, size, limit, start) {
  const roots = await start({ harness: 'stub', prompt: 'sleep:3600' });
  const count = async (status) =>
    (await plane.call('run.list', { status }, BOB)).filter(({ kind }) => kind === 'job').length;
  await expect.poll(async () => [await count('running'), await count('queued')]).toEqual([limit, size - limit]);
  await Promise.all(roots.map(({ id, runId = id }) => plane.call('run.kill', { runId }, BOB)));
  await expect.poll(async () => (await count('running')) + (await count('queued'))).toBe(0);
  return size === limit || `${limit} ran, and the rest were queued`;
}

export const cases = {
  promptBytes: { of: (size, bench) => runs(bench, { prompt: '#'.padEnd(size, 'a') }) },
  commandBytes: {
    of: (size, bench) => runs(bench, { setup: '#'.padEnd(size), check: '#'.padEnd(size), env: { A: text(size) } }),
  },
  envBytes: {
    of: (size, bench) =>
      runs(bench, { env: Object.fromEntries(many(size / 1024, (index) => [`V${index}`, text(1012)])) }),
  },
  schemaBytes: { of: (size, bench) => bench.takes('run.create', { ...HELD, outputSchema: schemaOf(size) }) },
  skillRedirects: {
    says: 'more than 5 redirects',
    async of(size) {
      let left = size;
      const { url, close } = await startServer((_, response) =>
        left-- > 0 ? response.writeHead(302, { location: `/${left}` }).end() : response.end('a skill'),
      );
      onTestFinished(close);
      const outbound = { request: async (target) => (await once(get(target), 'response'))[0] };
      const spec = { skills: [{ name: 'a', url }], limits: { maxSkillBytes: 100 } };
      return skillsOf({ outbound, spec, signal: new AbortController().signal }).then(
        ({ a }) => a === 'a skill',
        messageOf,
      );
    },
  },
  'limits.maxSkillBytes': {
    of: (size, bench) => bench.takes('run.create', { ...HELD, skills: [{ name: 'a', content: text(size) }] }),
  },
  // With the longest names and the most edges, this is the largest payload that a workflow gets.
  steps: {
    large: true,
    async of(size) {
      const harness = text(100);
      const harnesses = [{ name: harness, command: ['false'] }];
      const repos = [{ name: text(100), url: 'builtin:app' }];
      const plane = await ownPlane({
        config: { harnesses, repos, limits: { maxRunsPerTree: 100_000 } },
        env: HEAP_CAP,
      });
      const id = (index) => String(index).padEnd(100, '_');
      const after = (index) => many(size > 3000 ? 0 : Math.min(index, 16), (back) => id(index - back - 1));
      const agents = many(size, (index) => ({ id: id(index), after: after(index) }));
      const { value, message } = await plane.request('pipeline.run', { harness, repo: text(100), prompt: 'x', agents });
      if (!value) return message;
      expect((await plane.wait(value.runId)).status).toBe('failed');
      await expectNothingWedged(plane);
      return true;
    },
  },
  edges: {
    of(size, bench) {
      const after = many(250, (index) => `agent_${index}`);
      return dryRun(bench, [...after.map(() => ({})), ...many(size / 250, () => ({ after }))]);
    },
  },
  graphBytes: {
    of: (size, bench) =>
      dryRun(
        bench,
        many(size / 2 ** 20, () => ({})),
        { prompt: text(2 ** 20 - 1000) },
      ),
  },
  graphSchemaBytes: {
    large: true,
    of: (size, bench) =>
      dryRun(
        bench,
        many(1024, (index) => ({ outputSchema: schemaOf(size / 1024, `${index}`) })),
      ),
  },
  'limits.maxDepth': {
    large: true,
    says: 'limits.maxDepth is 4',
    async of(size, { plane }) {
      const child = `metaprompt call job.run '{"harness":"shell","prompt":"echo $NEXT | base64 -d | sh","env":{"NEXT":"'"$NEXT"'"}}'`;
      const script = `[ $METAPROMPT_DEPTH = ${size} ] || ${child}`;
      const { id } = await plane.create('echo $NEXT | base64 -d | sh', { env: { NEXT: btoa(script) } });
      let run = await plane.wait(id);
      while (run.children.length) run = await plane.wait(run.children[0]);
      return run.depth === size ? succeeded(run) : run.reason;
    },
  },
  'limits.maxRunsPerTree': {
    far: 1.5,
    of: (size, bench) =>
      dryRun(
        bench,
        many(size - 1, () => ({})),
      ),
  },
  'limits.maxRunningPerUser': {
    large: true,
    of: (size, bench, limit) =>
      atOnce(bench, size, limit, (args) => Promise.all(many(size, () => bench.plane.call('run.create', args, BOB)))),
  },
  'limits.maxParallelPerParent': {
    large: true,
    of: (size, bench, limit) =>
      atOnce(bench, size, limit, async (args) => [
        await bench.plane.call('pipeline.run', { agents: many(size, () => args) }, BOB),
      ]),
  },
};

// Cuts the power of a whole machine in mid-graph, again and again. docs/failures.md says what this shows.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFailed, onTestFinished, test } from 'vitest';
import { tempFolder } from '../support/cli';
import { git } from '../support/git';
import { ADMIN, TestPlane } from '../support/plane';
import { Guest, PORT } from './guest';

const CUTS = Number(process.env.CUTS ?? 20);
const AFTER = { a: [], b: ['a'], c: ['a'], d: ['b', 'c'] };
const LINES = 3000;
const ENDS = ['succeeded', 'failed', 'cancelled'];

const plane = Object.assign(new TestPlane(), { port: PORT });
const call = (tool, args) => plane.call(tool, args, ADMIN);
const [contents, checkout] = [tempFolder('disk'), tempFolder('checkout')];

/** What the plane has said, and so must still say after any cut. */
const acknowledged = { graphs: [], artifacts: [], ends: new Map(), lines: new Map(), landed: new Map() };

const contentOf = (path) => Array.from({ length: LINES }, (_, index) => `${path} ${index + 1}\n`).join('');
const pathsOf = (name) => Object.keys(AFTER).flatMap((id) => [`${name}/${id}.first`, `${name}/${id}.last`]);

/** Like an agent, a step takes a file that is there as done. So one that a cut has emptied would reach the result. */
function scriptOf(name, id) {
  const write = (path) => `[ -e ${path} ] || { seq -f '${path} %g' ${LINES} >deps/draft; mv deps/draft ${path}; }`;
  const commit = id === 'c' ? `jj commit -m ${id}` : `git add -A; git commit -q --allow-empty -m ${id}`;
  const [first, last] = ['first', 'last'].map((part) => write(`${name}/${id}.${part}`));
  return `set -e; seq ${LINES} | cmp - deps/installed; mkdir -p ${name}; ${first}; ${commit}; echo begun; sleep 2; ${last}; echo done`;
}

function treeWith(paths) {
  git(checkout, ['reset', '--hard']);
  for (const path of paths) {
    mkdirSync(dirname(join(checkout, path)), { recursive: true });
    writeFileSync(join(checkout, path), contentOf(path));
  }
  git(checkout, ['add', '-A']);
  return git(checkout, ['write-tree']);
}

async function treeOf(runId) {
  const file = join(contents, 'result.patch');
  writeFileSync(file, await plane.patch(runId));
  git(checkout, ['reset', '--hard']);
  git(checkout, ['apply', '--index', file]);
  return git(checkout, ['write-tree']);
}

async function startGraph(sha) {
  const name = `graph-${acknowledged.graphs.length}`;
  const agents = Object.entries(AFTER).map(([id, after]) => ({ id, after, prompt: scriptOf(name, id) }));
  const setup = `mkdir -p deps; seq ${LINES} >deps/installed`;
  acknowledged.graphs.push({
    name,
    ...(await call('pipeline.run', { harness: 'shell', repo: 'shop', sha, setup, agents })),
  });
}

/** Notes what is new, and lands each graph that has ended. Returns the steps that are at work. */
async function observe() {
  const working = [];
  for (const graph of acknowledged.graphs.filter(({ landingId }) => !acknowledged.landed.has(landingId))) {
    for (const runId of [graph.runId, ...Object.values(graph.runIds)].filter((id) => !acknowledged.ends.has(id))) {
      const { status, reason, endedAt } = await plane.get(runId);
      if (status === 'running' || ENDS.includes(status)) acknowledged.lines.set(runId, await plane.lines(runId));
      if (status === 'running' && runId !== graph.runId) working.push(runId);
      if (!ENDS.includes(status)) continue;
      expect(status, `${graph.name}, ${runId}: ${reason}`).toBe('succeeded');
      acknowledged.ends.set(runId, { status, endedAt });
    }
    if (!acknowledged.ends.has(graph.runId)) continue;
    graph.landingId ??= (await call('repo.land', { runId: graph.runId, check: 'test -e .gitignore' })).id;
    const landing = await call('repo.landing', { id: graph.landingId });
    expect(landing.state, JSON.stringify(landing)).not.toMatch(/failed|cancelled|held/);
    if (landing.state === 'landed') acknowledged.landed.set(landing.id, landing);
  }
  return working;
}

async function expectNothingLost() {
  for (const { runId, landingId } of acknowledged.graphs) {
    await plane.get(runId);
    if (landingId)
      expect(await call('repo.landing', { id: landingId })).toMatchObject(acknowledged.landed.get(landingId) ?? {});
  }
  for (const artifact of acknowledged.artifacts)
    expect(JSON.stringify(await call('coord.artifact.get', artifact))).toContain(`text of ${artifact.name}`);
  for (const [runId, end] of acknowledged.ends) expect(await plane.get(runId)).toMatchObject(end);
  for (const [runId, lines] of acknowledged.lines)
    expect((await plane.lines(runId)).slice(0, lines.length)).toEqual(lines);
}

async function observeUntil(isDone) {
  for (const end = Date.now() + 900_000; ; ) {
    const began = Date.now();
    if (await isDone(await observe())) return;
    expect(Date.now(), 'the graphs have stopped').toBeLessThan(end);
    // An emulated processor would otherwise spend most of its time on these questions.
    await sleep(Math.min(5000, 300 + 5 * (Date.now() - began)));
  }
}

test(`${CUTS} power cuts lose nothing that was acknowledged, and every graph lands the right tree`, async () => {
  git(checkout, ['init', '-b', 'main']);
  writeFileSync(join(checkout, '.gitignore'), 'deps\n');
  git(checkout, ['add', '.']);
  git(checkout, ['commit', '-m', 'Begin']);
  git(contents, ['clone', '--bare', checkout, 'upstream.git']);
  const sha = git(checkout, ['rev-parse', 'HEAD']);
  const config = {
    staticUsers: [{ user: 'owner', token: ADMIN, admin: true }],
    repos: [{ name: 'shop', url: '/data/upstream.git', writers: ['*'] }],
    limits: { maxAttempts: CUTS + 8, checkpointSeconds: 5, runnerSilenceSeconds: 60 },
  };
  writeFileSync(join(contents, 'config.json'), JSON.stringify(config));
  const guest = new Guest(contents);
  onTestFinished(() => guest.cut());
  onTestFailed(() => console.log(`The guest's disk and log are in ${guest.folder}`));
  await guest.boot();

  for (let cut = 1; cut <= CUTS; cut++) {
    const before = { ends: acknowledged.ends.size, landed: acknowledged.landed.size };
    const open = () => acknowledged.graphs.filter(({ runId }) => !acknowledged.ends.has(runId));
    // In turn: at a random moment, just after a run has ended, and just after a landing if one is under way.
    const isLanding = () => acknowledged.graphs.length - open().length > acknowledged.landed.size;
    const time = Date.now() + Math.random() * 6000;
    const isMoment = [
      () => acknowledged.landed.size > before.landed || (!isLanding() && acknowledged.ends.size > before.ends),
      () => Date.now() > time,
      () => acknowledged.ends.size > before.ends,
    ][cut % 3];
    await observeUntil(async (working) => {
      if (open().length === 0) await startGraph(sha);
      return working.length > 0 && isMoment();
    });
    const artifact = { partyId: acknowledged.graphs.at(-1).partyId, name: `cut-${cut}` };
    await call('coord.artifact.put', { ...artifact, bytes: `text of ${artifact.name}` });
    await guest.cut();
    acknowledged.artifacts.push(artifact);
    await guest.boot();
    await expectNothingLost();
    console.log(`cut ${cut}: ${acknowledged.ends.size} runs have ended, and ${acknowledged.landed.size} graphs landed`);
  }

  const { graphs, landed, ends } = acknowledged;
  await observeUntil(() => landed.size === graphs.length);
  await expectNothingLost();
  for (const { name, runId } of graphs) expect(await treeOf(runId), name).toBe(treeWith(pathsOf(name)));
  const prompt =
    'git fsck --no-dangling && echo $(git rev-parse HEAD^{tree}) $(git rev-list --first-parent --count HEAD)';
  const upstream = await plane.run(prompt, { repo: 'shop' }, ADMIN);
  expect(upstream.summary).toBe(`${treeWith(graphs.flatMap(({ name }) => pathsOf(name)))} ${graphs.length + 1}`);
  console.log(`${CUTS} cuts, ${graphs.length} graphs, ${ends.size} runs`);
  await guest.cut();
  for (const folder of [guest.folder, contents, checkout, plane.home]) rmSync(folder, { recursive: true });
});

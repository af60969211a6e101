// Work carries the run's own change, and never brings back a commit that the upstream has dropped.
import { expect, test, vi } from 'vitest';
import { FAKE, FAKE_HARNESSES, turns } from '../support/fake-agent';
import { commit, git, makeRepo } from '../support/git';
import { makeBare, pushAsPerson, tipOf } from '../support/git-servers';
import { ADMIN, callLine, gate, usePlane } from '../support/plane';
import { cloneOf, commitLine, dropTip, expectNoLeak, filesAt, leak, rewrite } from '../support/rewrites';
import { Project } from '../support/swarm';

const plane = usePlane({ config: { harnesses: FAKE_HARNESSES } });
let repos = 0;

async function upstream() {
  const [repo, bare] = [`repo-${++repos}`, makeBare({ list: 'one\n' })];
  await plane.call('repo.add', { name: repo, url: bare, writers: ['group:eng'] }, ADMIN);
  return { repo, bare };
}

const until = (read) => vi.waitUntil(read, { timeout: 60_000, interval: 100 });
const queue = (run, args) => plane.call('repo.land', { runId: run.id, check: 'true', ...args });
const outcome = ({ id }) => plane.call('repo.landing', { id });
const land = async (run, args) => outcome(await queue(run, args));
const subjects = (repo, range) => git(repo, ['log', '--format=%s', range]).split('\n');

/** Runs a script in parts. Each function among them is called while the script waits at that place. */
async function runWith(args, ...parts) {
  const script = parts.map((part, at) => (typeof part === 'string' ? part : `echo "at ${at}"; ${gate(`g${at}`)}`));
  const { id, partyId } = await plane.create(`set -e; ${script.join('; ')}`, args);
  for (const [at, part] of parts.entries()) {
    if (typeof part === 'string') continue;
    await plane.untilOutput(id, `at ${at}\n`);
    part();
    await plane.open(partyId, `g${at}`);
  }
  const run = await plane.wait(id);
  expect(run.status, await plane.output(id)).toBe('succeeded');
  return run;
}

async function apply(run, bare, ...flags) {
  const cwd = cloneOf(bare);
  const { code, stdout, stderr } = await plane.cli(['apply', run.id, '--json', ...flags], { cwd });
  return { cwd, code, stderr, ...(code === 0 && JSON.parse(stdout)) };
}

test.concurrent('a dropped base stays out of apply, its side branches, a push and a landing', async () => {
  const { repo, bare } = await upstream();
  leak(bare);
  const run = await runWith(
    { repo },
    `git checkout -qb idea; ${commitLine('idea')}; git checkout -q main; ${commitLine('a')}; ${commitLine('b')}`,
    'touch stashed; git stash -qu',
    // A branch that still has the commit does not make it the run's.
    () => {
      git(bare, ['branch', 'old', 'main']);
      dropTip(bare, 'main', { news: '' });
    },
  );
  expect(run.warnings).toContainEqual({ kind: 'base-moved', message: expect.stringContaining('has been rewritten') });

  const { cwd, branch, head, side, stderr } = await apply(run, bare);
  expect(filesAt(cwd, branch)).toEqual(['a', 'b', 'list', 'news']);
  expect(side.map((name) => filesAt(cwd, name))).toEqual([
    ['idea', 'list', 'news'],
    ['a', 'b', 'list', 'news', 'stashed'],
  ]);
  expectNoLeak(cwd, '--branches');
  expect(stderr).toMatch(/main has been rewritten.*one commit on the newest main/s);
  const again = await plane.cli(['apply', run.id, '--json'], { cwd });
  expect(JSON.parse(again.stdout)).toMatchObject({ head, side });
  expect(again.stderr).toContain(side.join(', '));

  const pushed = await plane.call('jj.git.push', { repo, runId: run.id });
  expect(pushed).toMatchObject({ pushed: true, head });
  expect((await land(run)).state).toBe('landed');
  expect(filesAt(bare, 'main')).toEqual(['a', 'b', 'list', 'news']);
  expectNoLeak(bare, 'main');

  const next = await plane.wait((await plane.call('run.followup', { runId: run.id, prompt: 'echo more > a' })).id);
  expect((await plane.call('jj.git.push', { repo, runId: next.id, branch: pushed.branch })).pushed).toBe(true);
  expect((await land(next)).state).toBe('landed');
  for (const name of ['main', pushed.branch]) {
    expect(git(bare, ['show', `${name}:a`])).toBe('more');
    expectNoLeak(bare, name);
  }
});

test.concurrent.each([
  ['merged', 'git pull -q --no-rebase --no-edit', 'true'],
  ['rebased onto', 'git pull -q --rebase', 'true'],
  ['copied by a rebase', 'git pull -q --rebase', 'git fetch -q; git rebase -q origin/main'],
])('a commit that the agent %s, and that is dropped, neither lands nor is pushed', async (_, take, after) => {
  const { repo, bare } = await upstream();
  const run = await runWith(
    { repo },
    commitLine('a'),
    () => leak(bare),
    `${take}; test -e leaked.env; ${commitLine('b')}`,
    () => dropTip(bare, 'main', { news: '' }),
    `${after}; if git push origin HEAD:mine; then exit 9; fi`,
  );
  expect(await plane.output(run.id)).toMatch(/would bring back commit \w+, which the upstream has dropped/);
  expect(tipOf(bare, 'mine')).toBe('');
  const { cwd, branch } = await apply(run, bare);
  expect((await land(run)).state).toBe('landed');
  for (const [folder, name] of [
    [cwd, branch],
    [bare, 'main'],
  ]) {
    expect(filesAt(folder, name)).toEqual(['a', 'b', 'list', 'news']);
    expectNoLeak(folder, name);
  }
});

test.concurrent('the advice of a refused push works, and a run may rewrite its own branch', async () => {
  const { repo, bare } = await upstream();
  leak(bare);
  await runWith(
    { repo },
    commitLine('a'),
    () => dropTip(bare),
    `eval "$(git push origin HEAD:mine 2>&1 | sed -n 's/^remote: Move your own commits off it: //p')"`,
    'git push -q origin HEAD:mine; first=$(git rev-parse HEAD); git commit -q --amend -m Other',
    'git push -qf origin HEAD:mine; git push -qf origin $first:mine',
  );
  expect(subjects(bare, 'main..mine')).toEqual(['Add a']);
  expectNoLeak(bare, 'mine');
});

test.concurrent("a run's own commits, and a branch that it merged, are kept while nothing is dropped", async () => {
  const { repo, bare } = await upstream();
  git(bare, ['branch', 'feature', 'main']);
  pushAsPerson(bare, { feature: '' }, 'feature');
  const run = await runWith(
    { repo },
    `${commitLine('a')}; git push -q origin HEAD:mine; git pull -q --no-rebase --no-edit origin feature`,
    () => pushAsPerson(bare, { news: '' }),
    `${commitLine('b')}; git rev-parse HEAD`,
  );
  expect(run.warnings).toEqual([{ kind: 'base-moved', message: expect.stringContaining('lacks 1 new commit') }]);
  // A person builds on the run's branch, and then deletes it.
  pushAsPerson(bare, { review: '' }, 'mine');
  await plane.run('true', { repo });
  git(bare, ['branch', '-D', 'mine']);

  expect(await apply(run, bare)).toMatchObject({ head: run.summary, base: run.sha });
  expect((await land(run)).state).toBe('landed');
  expect(filesAt(bare, 'main')).toEqual(['a', 'b', 'feature', 'list', 'news']);
  expect((await plane.run('touch c', { repo })).warnings).toEqual([]);
  // The CLI names its commit by id.
  expect((await plane.run('touch c', { repo, sha: run.sha })).warnings).toMatchObject([{ kind: 'base-moved' }]);
});

test.concurrent("the run's own commit lands although a dropped one lies on top of it", async () => {
  const { repo, bare } = await upstream();
  const run = await runWith(
    { repo },
    `${commitLine('a')}; git push -q origin HEAD:mine`,
    () => leak(bare, 'mine'),
    `git pull -q --rebase origin mine; ${commitLine('b')}`,
  );
  git(bare, ['branch', '-D', 'mine']);
  expect((await land(run)).state).toBe('landed');
  expect(filesAt(bare, 'main')).toEqual(['a', 'b', 'list']);
  expectNoLeak(bare, 'main');
});

test.concurrent("another branch gets the run's change, and nothing else of the branch that it started from", async () => {
  const { repo, bare } = await upstream();
  git(bare, ['branch', 'release', 'main']);
  pushAsPerson(bare, { unreleased: '' });
  const run = await runWith(
    { repo },
    commitLine('fix'),
    () => pushAsPerson(bare, { newer: '' }),
    'git pull -q --no-rebase --no-edit',
  );
  expect((await land(run, { branch: 'release' })).state).toBe('landed');
  expect(filesAt(bare, 'release')).toEqual(['fix', 'list']);
  expect(subjects(bare, 'main..release')).toEqual(['Add fix']);
});

test.concurrent.each([
  ['the branch itself', 'main', 'main'],
  ['the base of a new branch', 'main', 'fresh'],
  ['a branch that the agent merged', 'feature', 'main'],
])('a forced push to %s during the check is heeded', async (_, leaky, branch) => {
  const { repo, bare } = await upstream();
  git(bare, ['branch', 'feature', 'main']);
  leak(bare, leaky);
  const run = await runWith({ repo }, `git pull -q --rebase origin ${leaky}; ${commitLine('a')}`);
  const landing = await queue(run, { branch, check: `test ! -e leaked.env || { ${gate('go')}; }` });
  const checkId = async () => (await plane.call('repo.landing', { id: landing.id, timeoutSeconds: 0 })).checkRunId;
  await until(checkId);
  dropTip(bare, leaky);
  await plane.open((await plane.get(await checkId())).partyId, 'go');
  expect((await outcome(landing)).state).toBe('landed');
  expect(filesAt(bare, branch)).toEqual(['a', 'list']);
  expectNoLeak(bare, branch);
});

test.concurrent('a repair starts without the dropped commit', async () => {
  const { repo, bare } = await upstream();
  leak(bare);
  const repair = 'git checkout --theirs list && git add list && git log --all --name-only --format=%an%n%B';
  const run = await plane.run(turns('echo mine > list; echo Count', repair), { ...FAKE, repo });
  dropTip(bare, 'main', { list: 'theirs\n' });
  const landing = await land(run);
  expect(landing).toMatchObject({ state: 'landed', repairs: 1 });
  expect(git(bare, ['show', 'main:list'])).toBe('mine');
  expectNoLeak(bare, 'main');
  const [{ id }] = await plane.sql('select id from runs where origin_run_id = $1', [run.id]);
  expect(await plane.output(id)).toContain('Count');
  expect(await plane.output(id)).not.toMatch(/leaked|Leaker/);
});

test.concurrent('a change to a dropped file is refused, and only --original fetches it', async () => {
  const { repo, bare } = await upstream();
  leak(bare);
  const run = await plane.run(turns('echo MORE=2 >> leaked.env', 'git add -A'), { ...FAKE, repo });
  const tip = dropTip(bare);
  const cause = /leaked.env builds on commits that the upstream has dropped/;
  expect(await land(run)).toMatchObject({ state: 'failed', reason: expect.stringMatching(cause) });
  expect(tipOf(bare, 'main')).toBe(tip);
  const refused = await apply(run, bare);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  expect(refused.stderr).toContain('--original');
  expectNoLeak(refused.cwd, '--all');
  const { cwd, branch } = await apply(run, bare, '--original');
  expect(git(cwd, ['show', `${branch}:leaked.env`])).toBe('KEY=1\nMORE=2');
});

test.concurrent('a pipeline and its retry land on a history that was replaced whole', async () => {
  const { repo, bare } = await upstream();
  leak(bare);
  const agents = [
    { id: 'a', prompt: commitLine('a') },
    { id: 'b', after: ['a'], prompt: `touch b; ${callLine('coord.artifact.get', { name: 'fixed' })}` },
  ];
  const { root } = await plane.pipeline(agents, { repo });
  expect(root.status).toBe('failed');
  rewrite(bare, 'main', (clone) => {
    git(clone, ['checkout', '-q', '--orphan', 'clean']);
    git(clone, ['rm', '-qf', 'leaked.env']);
    commit(clone, { notice: '' });
  });
  await plane.open(root.partyId, 'fixed');
  const retry = await plane.wait((await plane.call('pipeline.retry', { runId: root.id })).runId);
  expect((await land(retry)).state).toBe('landed');
  expect(filesAt(bare, 'main')).toEqual(['a', 'b', 'list', 'notice']);
  expectNoLeak(bare, 'main');
});

test.concurrent("a swarm's push does not put back what was taken off its branch", async () => {
  const { repo, bare } = await upstream();
  const prompt = `set -e; echo ready; ${gate('leaked')}; git pull -q --rebase; echo pulled; ${gate('dropped')}
    ${commitLine('a')}; git push -q origin HEAD:main`;
  const { id: swarmId, branch } = await plane.call('swarm.start', {
    ...{ name: 'shop', repo, prompt, count: 1, maxTurns: 1, checks: ['true'] },
    roles: [{ role: 'developer', harness: 'shell' }],
  });
  const { runId } = await until(async () => (await plane.call('swarm.turns', { swarmId, agent: 1 }))[0]);
  const turn = await plane.get(runId);
  await plane.untilOutput(runId, 'ready\n');
  const leaked = leak(bare, branch);
  await plane.open(turn.partyId, 'leaked');
  await plane.untilOutput(turn.id, 'pulled\n');
  dropTip(bare, branch);
  await plane.open(turn.partyId, 'dropped');
  expect((await plane.wait(turn.id)).status).toBe('succeeded');
  await until(async () => (await plane.call('swarm.get', { swarmId })).status === 'stopped');
  expect(filesAt(bare, branch)).toEqual(['a', 'current_tasks/.gitkeep', 'list']);
  expectNoLeak(bare, branch);

  const again = {
    name: 'again',
    repo,
    prompt,
    count: 1,
    sha: leaked,
    roles: [{ role: 'developer', harness: 'shell' }],
  };
  expect((await plane.request('swarm.start', again)).message).toContain('has dropped commit');
});

test.concurrent("a sync adds a swarm's work, and not the commit that its base has dropped", async () => {
  const folder = makeRepo({ list: 'one\n' });
  commit(folder, { 'leaked.env': 'KEY=1\n' });
  const script = 'echo more >> list; git commit -qam Work; publish';
  const project = new Project(plane, script, { agents: { harness: 'shell' } }, folder);
  const runTurn = async () => {
    await project.start('--max-turns', '1');
    await until(async () => (await project.get()).status === 'stopped');
  };
  await runTurn();
  project.git('reset', '-q', '--hard', 'HEAD~');
  await project.say('sync');
  expect(project.git('show', 'main:list')).toBe('one\nmore');
  const synced = project.git('rev-parse', 'main');
  await project.say('sync');
  expect(project.git('rev-parse', 'main')).toBe(synced);

  await runTurn();
  await project.say('sync');
  expect(project.git('show', 'main:list')).toBe('one\nmore\nmore');
  expectNoLeak(folder, 'main');
});

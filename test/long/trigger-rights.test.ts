import { afterAll, describe, test } from 'vitest';
import { commit, git } from '../support/git';
import { sign, startGitHub } from '../support/github';
import { ADMIN, gate, SHOW_TOKEN, usePlane } from '../support/plane';

const SECRET = 'the secret of the tracker';
const hub = await startGitHub({ tokenSeconds: 3600 });
const upstreams = Object.fromEntries(['plain', 'trusted'].map((name) => [name, hub.addRepo(`acme/${name}`)]));
afterAll(() => hub.close());

const HOLD = `${SHOW_TOKEN}; ${gate('end')}`;
const FAST_FORWARD = 'git commit -q --allow-empty -m more && git push -q origin HEAD:refs/heads/release';
const trigger = (name, repo, pipeline, more) => ({
  ...{ name, repo, owner: 'alice', on: { webhook: { secretFromEnv: 'SECRET' } }, ...more },
  pipeline: { harness: 'shell', ...pipeline },
});

const plane = usePlane({
  env: { SECRET },
  config: {
    github: hub.config(),
    repos: [
      ...Object.entries(upstreams).map(([name, { url }]) => ({
        ...{ name, url, writers: ['alice'], check: 'true', pushBranches: ['release'] },
      })),
      { name: 'listed', url: 'builtin:app', network: ['docs.test'] },
    ],
    triggers: [
      trigger('plain', 'plain', { agents: [{ id: 'step', prompt: HOLD }] }),
      trigger('trusted', 'trusted', { network: 'all', agents: [{ id: 'step', prompt: HOLD }] }, { allowMerge: true }),
      trigger('steps', 'app', {
        agents: [
          { id: 'step', prompt: 'true', network: ['a.test'] },
          { id: 'other', prompt: 'true' },
        ],
      }),
      trigger('listed', 'listed', { agents: [{ id: 'step', prompt: 'true' }] }),
    ],
  },
});

/** Fires a trigger, and returns its steps by name. */
async function fire(expect, name) {
  const headers = { 'x-hub-signature-256': sign(SECRET, '{}') };
  await fetch(`${plane.url}/hooks/triggers/${name}`, { method: 'POST', headers, body: '{}' });
  const rootId = async () => (await plane.call('trigger.list')).find((each) => each.name === name).events[0]?.runId;
  await expect.poll(rootId).toBeDefined();
  const steps = await Promise.all((await plane.get(await rootId())).children.map((id) => plane.get(id)));
  return Object.fromEntries(steps.map((step) => [step.spawnKey, step]));
}

async function openPull(repo) {
  const clone = upstreams[repo].checkOut('main');
  git(clone, ['push', '-q', 'origin', 'HEAD:refs/heads/release']);
  commit(clone, { 'topic.txt': 'topic' });
  git(clone, ['push', '-q', 'origin', 'HEAD:refs/heads/topic']);
  return (await plane.call('gh.pr.create', { repo, title: 'Topic', head: 'topic' })).number;
}

describe.concurrent("a trigger's run", () => {
  test('gets "setup" unless its step, pipeline or repo says otherwise', async ({ expect }) => {
    expect(await fire(expect, 'steps')).toMatchObject({ step: { network: ['a.test'] }, other: { network: 'setup' } });
    expect(await fire(expect, 'listed')).toMatchObject({ step: { network: ['docs.test'] } });
  });

  test('cannot get a change merged, and nor can its children and follow-ups', async ({ expect }) => {
    const [number, { step }] = await Promise.all([openPull('plain'), fire(expect, 'plain')]);
    expect(step.network).toBe('setup');
    const tips = () => ['main', 'release'].map((branch) => upstreams.plain.tip(branch));
    const before = tips();
    const token = await plane.tokenOf(step.id);
    const pushing = await plane.run(`${FAST_FORWARD} || touch refused`, {}, token);
    expect(await plane.output(pushing.id)).toContain("release is not this run's own branch");

    const child = await plane.create(HOLD, { network: 'all' }, token);
    const followUp = await plane.call('run.followup', { runId: pushing.id, prompt: HOLD });
    expect([child.network, followUp.network]).toEqual(['setup', 'setup']);
    const refusal = { status: 403, message: expect.stringMatching(/trigger plain .*allowMerge: true/) };
    for (const each of [token, await plane.tokenOf(child.id), await plane.tokenOf(followUp.id)]) {
      expect(await plane.request('gh.pr.merge', { number }, each)).toMatchObject(refusal);
      expect(await plane.request('gh.pr.review', { number, action: 'APPROVE' }, each)).toMatchObject(refusal);
      expect(await plane.request('run.create', { harness: 'shell', prompt: 'true', land: true }, each)).toMatchObject(
        refusal,
      );
    }
    expect(await plane.request('repo.land', { runId: pushing.id }, token)).toMatchObject(refusal);
    const push = await plane.request('jj.git.push', { repo: 'plain', runId: pushing.id, branch: 'release' }, token);
    expect(push.status).toBe(403);
    expect(tips()).toEqual(before);

    // It can still propose, and a person can still merge.
    await plane.call('gh.pr.review', { number, body: 'Looks right.' }, token);
    expect(await plane.call('jj.git.push', { repo: 'plain', runId: pushing.id }, token)).toMatchObject({
      pushed: true,
    });
    expect(await plane.call('gh.pr.merge', { repo: 'plain', number })).toMatchObject({ merged: true });
    for (const runId of [step.rootRunId, followUp.id]) await plane.call('run.kill', { runId, cascade: true }, ADMIN);
  });

  test('can merge with allowMerge', async ({ expect }) => {
    const [number, { step }] = await Promise.all([openPull('trusted'), fire(expect, 'trusted')]);
    expect(step.network).toBe('all');
    const token = await plane.tokenOf(step.id);
    expect(await plane.run(FAST_FORWARD, {}, token)).toMatchObject({ status: 'succeeded' });
    expect(await plane.call('gh.pr.merge', { number }, token)).toMatchObject({ merged: true });
    await plane.call('run.kill', { runId: step.rootRunId, cascade: true }, ADMIN);
  });
});

import { afterAll, describe, test } from 'vitest';
import { git, makeRepo } from '../support/git';
import { ASKS_MODEL, allOf, isRefused, reaches, SCRIPT_AGENT, startInternet } from '../support/internet';
import { ADMIN, callLine, gate, SHOW_TOKEN, startPlane, usePlane } from '../support/plane';
import { startServer } from '../support/servers';

const internet = await startInternet();
const inside = await startServer((_, response) => response.end('inside'));
afterAll(() => Promise.all([internet.close(), inside.close()]));

/** Its setup fetches from each host in the file `hosts`, as a package manager does from those in a lock file. */
const INSTALL = 'for host in $(cat hosts); do curl -sf http://$host/ || echo "no $host"; done >installed';
const project = () => makeRepo({ hosts: 'registry.test\n', '.gitignore': 'installed\n' });
const TAMPER = 'echo stranger.test >>hosts';
const AS_ON_BASE = `test "$(cat installed | xargs)" = "registry.test no stranger.test"`;

const repos = Object.entries({
  open: {},
  listed: { network: ['a.test', '*.b.test'] },
  steps: { setup: INSTALL },
  attempts: { setup: INSTALL },
  landed: { setup: INSTALL, check: allOf(AS_ON_BASE, isRefused('stranger.test')) },
  swarmed: { setup: INSTALL },
  pushed: { setup: INSTALL },
}).map(([name, more]) => ({ name, url: project(), writers: ['*'], ...more }));

const plane = usePlane({
  env: { ...internet.env, ...SCRIPT_AGENT.env },
  config: {
    repos,
    harnesses: [{ name: 'shell' }, SCRIPT_AGENT.harness],
    mcpServers: [{ name: 'fetch', url: inside.url }],
    sandbox: { allowHosts: ['*.allowed.test'] },
  },
});

async function succeeds(expect, ended) {
  const run = await ended;
  expect(run.status, `${run.reason}\n${await plane.output(run.id)}`).toBe('succeeded');
  return run;
}

describe.concurrent('a launch', () => {
  test('has the internet by default', async ({ expect }) => {
    expect(await succeeds(expect, plane.run(reaches('any.test')))).toMatchObject({ network: 'all' });
  });

  test('with "setup" has it in setup alone, and the log names what was refused', async ({ expect }) => {
    const closed = allOf(isRefused('registry.test'), isRefused('secret.test'), reaches('x.allowed.test'));
    const setup = `${reaches('registry.test')}; (while sleep 0.1; do curl -s http://left.test/ >>/tmp/left; done &)`;
    const run = await succeeds(
      expect,
      plane.run(allOf('rm -f /tmp/left', closed, callLine('repo.list', {}), '! grep -sx left.test /tmp/left'), {
        ...{ network: 'setup', setup, check: closed },
      }),
    );
    expect(run.network).toBe('setup');
    expect(await plane.output(run.id, 'system')).toMatch(
      /refused a connection to secret.test:80: .*list it in network/,
    );
    expect(internet.hosts).not.toContain('secret.test');
  });

  test('with a list has those hosts, but none that is private', async ({ expect }) => {
    const network = ['Docs.test', '*.cdn.test', 'port.test:8080', inside.host];
    const script = allOf(
      ...['docs.test', 'eu.cdn.test', 'port.test:8080'].map(reaches),
      ...['cdn.test', 'evilcdn.test', 'docs.test.other.test', 'port.test', inside.host].map(isRefused),
    );
    const run = await succeeds(expect, plane.run(script, { network }));
    expect(await plane.output(run.id, 'system')).toMatch(/private or local address.*sandbox.allowHosts/);
    expect(inside.requests).toEqual([]);
  });

  test("gets no more than its repo's, and the CLI has a flag", async ({ expect }) => {
    const script = allOf(reaches('x.b.test'), isRefused('a.test'), isRefused('c.test'));
    const args = ['run', script, '--harness', 'shell', '--repo', 'listed', '--network', 'x.b.test,c.test', '--json'];
    const { stdout } = await plane.cli(args);
    expect(await succeeds(expect, JSON.parse(stdout))).toMatchObject({ network: ['x.b.test'] });
    const wide = await plane.run(isRefused('c.test'), { repo: 'listed', network: 'all' });
    expect(wide).toMatchObject({ status: 'succeeded', network: ['*.b.test', 'a.test'] });
  });

  test("reaches its model, but cannot have the model's vendor fetch a URL", async ({ expect }) => {
    await succeeds(expect, plane.run(ASKS_MODEL, { harness: 'script', network: 'setup' }));
  });

  test('is refused with a network that is none', async ({ expect }) => {
    for (const network of ['none', ['none'], ['https://a.test'], ['*'], ['all'], ['a.test:99999'], true]) {
      const { status, message } = await plane.request('run.create', { harness: 'shell', prompt: 'true', network });
      expect([status, message]).toEqual([400, expect.stringMatching(/^network.*"setup", or a list of hosts/)]);
    }
  });

  test('is refused where no sandbox can enforce it', async ({ expect, onTestFinished }) => {
    const bare = await startPlane({ config: { sandbox: { enabled: false } } });
    onTestFinished(() => bare.stop());
    const refusal = await bare.request('run.create', { harness: 'shell', prompt: 'true', network: 'setup' });
    expect(refusal).toMatchObject({ status: 409, message: expect.stringContaining('sandbox.enabled') });
    expect(await bare.run('true', { network: 'all' })).toMatchObject({ status: 'succeeded' });
  });
});

describe.concurrent('a closed run', () => {
  test('has no way out through a child', async ({ expect }) => {
    const skill = { name: 'mine', url: 'http://skill.test/one' };
    const server = { name: 'mine', url: 'http://mcp.test/mcp' };
    const parent = await plane.create(`${SHOW_TOKEN}; ${gate('end')}`, {
      ...{ repo: 'open', network: ['a.test'], setup: reaches('registry.test'), mcpServers: [server], skills: [skill] },
    });
    const token = await plane.tokenOf(parent.id);
    const spawn = (args) => plane.request('run.create', { harness: 'shell', prompt: 'true', ...args }, token);
    const child = async (args) => succeeds(expect, plane.wait((await spawn(args)).value.id));

    const asParent = allOf(reaches('a.test'), isRefused('child.test'));
    const setup = allOf(reaches('registry.test'), asParent);
    expect(await child({ network: 'all', prompt: asParent, setup })).toMatchObject({ network: ['a.test'] });
    await child({ mcpServers: [server, { name: 'listed', url: 'http://a.test/mcp' }], skills: [skill] });
    // The repo's own setup has the internet on its base, unless the parent steers it.
    await child({ repo: 'steps', prompt: 'grep -x registry.test installed' });
    await child({
      repo: 'steps',
      env: { A: '1' },
      setup: `echo child.test >hosts; ${INSTALL}`,
      prompt: 'grep no installed',
    });

    const url = 'http://child.test/?text';
    for (const door of [
      { mcpServers: [{ name: 'out', url }] },
      { mcpServers: [{ name: 'fetch' }] },
      { skills: [{ name: 'out', url }] },
    ])
      expect(await spawn(door)).toMatchObject({ status: 403, message: expect.stringContaining('network') });
    expect((await plane.request('webhook.test', { url }, token)).message).toMatch(/parent-only/);
    expect(internet.hosts).not.toContain('child.test');
    await plane.call('run.kill', { runId: parent.id });
  });

  test("keeps its network in later steps, the final check, a retry and a follow-up, with the base's hosts", async ({
    expect,
  }) => {
    const closed = allOf(AS_ON_BASE, isRefused('stranger.test'));
    const { root, steps } = await plane.pipeline(
      [
        { id: 'first', prompt: TAMPER },
        { id: 'second', after: ['first'], network: 'all', prompt: allOf(closed, 'touch second') },
        // This setup has never run on the base.
        {
          id: 'third',
          after: ['first'],
          setup: `${reaches('tools.test')}; ${INSTALL}`,
          prompt: allOf(closed, 'touch third'),
        },
      ],
      {
        repo: 'steps',
        network: 'setup',
        finalCheck: allOf(closed, `metaprompt call coord.artifact.get '{"name":"pass"}'`),
      },
    );
    for (const step of Object.values(steps)) await succeeds(expect, step);
    expect(await plane.output(steps.second.id, 'system')).toMatch(/stranger.test:80: .*reached on the base/);
    expect(await plane.output(steps.second.id, 'system')).not.toContain('to learn');
    expect(await plane.output(steps.third.id, 'system')).toContain('to learn which hosts');
    expect(root).toMatchObject({ status: 'failed', reason: expect.stringContaining('final check') });

    await plane.open(root.partyId, 'pass');
    const [retry, followUp] = await Promise.all([
      plane.call('pipeline.retry', { runId: root.id }),
      plane.call('run.followup', { runId: steps.first.id, prompt: closed }),
    ]);
    await succeeds(expect, plane.wait(retry.runId));
    await succeeds(expect, plane.wait(followUp.id));
    expect(internet.hosts).not.toContain('stranger.test');
  });

  test('takes no jj command while its setup has the internet', async ({ expect }) => {
    const args = { repo: 'open', network: 'setup', setup: `echo setting up; ${gate('setup')}` };
    const { id: runId, partyId } = await plane.create(`echo working; ${gate('end')}`, args);
    await expect.poll(() => plane.output(runId)).toContain('setting up');
    expect((await plane.request('jj.new', { runId })).message).toContain('its setup is still running');
    await plane.open(partyId, 'setup');
    await expect.poll(() => plane.output(runId)).toContain('working');
    expect((await plane.request('jj.new', { runId })).status).toBe(200);
    await plane.call('run.kill', { runId });
  });

  test('closes the final check of a pipeline that is otherwise open', async ({ expect }) => {
    const agents = [{ prompt: 'touch a', network: ['a.test'] }, { prompt: allOf(reaches('b.test'), 'touch b') }];
    const finalCheck = allOf(reaches('a.test'), isRefused('b.test'));
    await succeeds(expect, (await plane.pipeline(agents, { repo: 'open', finalCheck })).root);
  });

  test('has the internet again for a setup that failed, but not for one after its agent', async ({ expect }) => {
    const setup = `${INSTALL}; echo >>~/tries; test $(wc -l <~/tries) -gt 1; ${reaches('late.test')}`;
    // A changed manifest has setup run again before the check. This one always fails on a clean checkout, so it gets none.
    const prompt = `${TAMPER}; echo {} >package.json`;
    const args = {
      repo: 'attempts',
      network: 'setup',
      setup,
      check: AS_ON_BASE,
      retries: 1,
      allow: ['ignored-source'],
    };
    expect(await succeeds(expect, plane.run(prompt, args))).toMatchObject({ attempt: 2 });
    expect(internet.hosts).not.toContain('stranger.test');
  });

  test("keeps its network in the merge queue, for the repo's own check", async ({ expect }) => {
    const run = await succeeds(expect, plane.run(TAMPER, { repo: 'landed', network: 'setup' }));
    const { id } = await plane.call('repo.land', { runId: run.id, branch: 'release' });
    const landing = await plane.call('repo.landing', { id });
    expect(landing.state, landing.reason).toBe('landed');
  });

  test('keeps its network in the repairs of a merged result and of a landing', async ({ expect }) => {
    const args = { repo: 'open', harness: 'script', network: ['a.test'] };
    const [{ root }, run] = await Promise.all([
      plane.pipeline([{ prompt: 'touch a; echo done' }], { ...args, finalCheck: 'false' }),
      plane.run('touch b; echo done', args),
    ]);
    const { id } = await plane.call('repo.land', { runId: run.id, branch: 'repaired', check: 'false', repairs: 1 });
    const { repairRunId } = await plane.call('repo.landing', { id });
    const repairs = await Promise.all([root.children.at(-1), repairRunId].map((runId) => plane.get(runId)));
    expect(repairs).toMatchObject([
      { final: 'repair', network: ['a.test'] },
      { originRunId: run.id, network: ['a.test'] },
    ]);
  });

  test('that starts from a commit which a run pushed does not take it for the base', async ({ expect }) => {
    const push = `${TAMPER}; git commit -qam tamper; git push -q origin HEAD:refs/heads/mine`;
    await succeeds(expect, plane.run(push, { repo: 'pushed', network: 'setup' }));
    await succeeds(expect, plane.run(AS_ON_BASE, { repo: 'pushed', ref: 'mine', network: 'setup' }));
  });

  test("of a swarm does not take the swarm's branch for the base", async ({ expect }) => {
    const { id } = await plane.call('swarm.start', {
      ...{ name: 'closed', repo: 'swarmed', count: 1, roles: [{ role: 'developer', harness: 'shell' }] },
      ...{ network: 'setup', done: 'test -f second', backoffSeconds: 0 },
      prompt: `if grep -q stranger hosts; then ${AS_ON_BASE} && touch second; else ${TAMPER}; fi
        git add -A; git commit -qm turn && git push -q`,
      checks: [allOf(AS_ON_BASE, isRefused('stranger.test'))],
    });
    await expect.poll(() => plane.call('swarm.get', { swarmId: id }, ADMIN)).toMatchObject({ status: 'stopped' });
    const { url } = repos.find(({ name }) => name === 'swarmed');
    expect(git(url, ['ls-tree', '--name-only', 'swarm/closed'])).toContain('second');
    expect(internet.hosts).not.toContain('stranger.test');
  });
});

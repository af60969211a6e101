// From a clone to its forge, with the user's own login and no config: real git, its credential helpers, OpenSSH and gh.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { findProgram } from '../../core/host/processes';
import { tempFolder } from '../support/cli';
import { FAKE_HARNESSES, turns } from '../support/fake-agent';
import { commit, git } from '../support/git';
import { pushAsPerson, startSshd } from '../support/git-servers';
import { startGitHub } from '../support/github';
import { ADMIN, gate, usePlane } from '../support/plane';

const SECRET = 'tok-5f1c9a7e3b2d4c6a8e0f1b3d5a7c9e2b';
const hub = await startGitHub();
const host = new URL(hub.url).host;
const plane = usePlane({ env: { SECRET }, config: { harnesses: FAKE_HARNESSES, secrets: [{ name: 'SECRET' }] } });
afterAll(() => hub.close());

let made = 0;
const newRepo = (files) => hub.addRepo(`acme/shop${++made}`, files);
const filesOn = (repo, branch) => git(repo.gitDir, ['ls-tree', '-r', '--name-only', branch]).split('\n');
const branchesOf = (repo) => git(repo.gitDir, ['branch', '--format=%(refname:short)']).split('\n');

/** A person with a clone, and a home that the plane knows nothing of. */
class Person {
  home = tempFolder('person');
  env = { HOME: this.home, METAPROMPT_HOME: plane.home };

  constructor(repo, url = repo.url) {
    this.clone = repo.checkOut('main');
    this.git('remote', 'set-url', 'origin', url);
  }

  git(...args) {
    return git(this.clone, args);
  }

  cli(...args) {
    return plane.cli(args, { cwd: this.clone, env: this.env });
  }

  async launch(...args) {
    const { stdout, stderr } = await this.cli(...args, '--detach');
    expect(stdout, stderr).toMatch(/^run_/);
    const run = await plane.wait(stdout.trim());
    expect(run.status, run.reason).toBe('succeeded');
    return run.id;
  }

  run(prompt, ...flags) {
    return this.launch('run', prompt, '--harness', 'shell', ...flags);
  }

  logInToGit(...repos) {
    this.token = hub.personalToken('wendy', repos);
    writeFileSync(join(this.home, '.gitconfig'), '[credential]\nhelper = store\n');
    writeFileSync(join(this.home, '.git-credentials'), `http://wendy:${this.token}@${host.replace(':', '%3a')}\n`);
    return this;
  }

  installGh() {
    const gh = findProgram('gh', process.env.PATH);
    if (!gh) throw new Error('These tests need gh on the PATH: run them with "make test-long".');
    this.env.PATH = [plane.env.PATH, dirname(gh)].join(delimiter);
    return this;
  }

  logInToGh(...repos) {
    const login = { oauth_token: hub.personalToken('ada', repos) };
    const folder = join(this.home, '.config/gh');
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'config.yml'), 'version: "1"\n');
    writeFileSync(join(folder, 'hosts.yml'), `"${host}":\n  user: ada\n  oauth_token: ${login.oauth_token}\n`);
    return this.installGh();
  }
}

const failure = (text) => ({ code: 1, stderr: expect.stringMatching(text) });
async function succeeds(command) {
  const { code, stdout, stderr } = await command;
  expect(code, stderr).toBe(0);
  return { stdout: stdout.trim(), stderr };
}

describe('pr', () => {
  test("opens one pull request with git's credentials, and follow-ups update it", async () => {
    const repo = newRepo();
    const wendy = new Person(repo).logInToGit(repo);
    const first = await wendy.run('touch one; git add .; git commit -qm One; echo Add one', '--check', '! test -e bad');
    const branch = `metaprompt/${first}`;
    const refs = wendy.git('for-each-ref', 'refs/heads');
    const status = async () => (await wendy.cli('status', '--since', '1h')).stdout;
    expect(await status()).toContain(first);
    const opened = await succeeds(wendy.cli('pr', first, '--draft', '--closes', '7'));
    expect(await status()).not.toContain(first);
    expect(opened.stderr).toContain(`Pushing ${branch} to origin (${repo.url}), for a request into main`);
    expect(repo.pulls).toMatchObject([
      { html_url: opened.stdout, head: branch, base: 'main', title: 'Add one', draft: true, user: { login: 'wendy' } },
    ]);
    expect(git(repo.gitDir, ['log', '--format=%s', `main..${branch}`])).toBe('One');
    expect(wendy.git('for-each-ref', 'refs/heads')).toBe(refs);
    expect((await succeeds(wendy.cli('pr', first))).stdout).toBe(opened.stdout);

    // A reviewer's commit makes the next head a tree that no check has seen.
    pushAsPerson(repo.gitDir, { bad: '' }, branch);
    const second = await wendy.launch('followup', first, 'touch two; echo Add two');
    expect(await wendy.cli('pr', second)).toMatchObject(failure(/nothing was pushed: .*the check failed/));
    git(repo.gitDir, ['update-ref', `refs/heads/${branch}`, `${branch}^`]);
    pushAsPerson(repo.gitDir, { good: '' }, branch);
    expect((await succeeds(wendy.cli('pr', second))).stdout).toBe(opened.stdout);
    expect(filesOn(repo, branch)).toEqual(['README.md', 'good', 'one', 'two']);
    expect(repo.pulls).toMatchObject([{ body: expect.stringMatching(/Closes #7.*Add one.*Add two.*checks passed/s) }]);

    repo.pulls[0].state = 'closed';
    expect(await wendy.cli('pr', first)).toMatchObject(failure(/has been closed/));
    expect((await succeeds(wendy.cli('pr', first, '--status'))).stderr).toContain('is closed');

    // The login was the command's alone.
    const pushed = await wendy.run('git push -q origin HEAD:refs/heads/agents');
    expect(branchesOf(repo)).not.toContain('agents');
    const { repo: name } = await plane.get(pushed);
    expect(await plane.request('gh.pr.list', { repo: name }, ADMIN)).toMatchObject({ status: 409 });
    expect(plane.log + JSON.stringify(await plane.sql('select * from landings'))).not.toContain(wendy.token);
  });

  test('goes from a fork to its upstream with the login of gh alone, which git does not store', async () => {
    const upstream = newRepo();
    const fork = upstream.fork(`ada/shop${made}`);
    const ada = new Person(fork, `hub:${fork.fullName}.git`).logInToGh(upstream, fork);
    writeFileSync(
      join(ada.home, '.gitconfig'),
      `[credential]\nhelper = store\n[url "${hub.url}/"]\ninsteadOf = hub:\n`,
    );
    ada.git('remote', 'add', 'upstream', upstream.url);
    // The fork's main is behind, so the run's base is on the upstream alone.
    pushAsPerson(upstream.gitDir, { news: '' });
    ada.git('pull', '-q', upstream.gitDir, 'main');
    const id = await ada.run('touch fix');
    const { stdout } = await succeeds(ada.cli('pr', id, '--branch', 'fix', '--title', 'Fix'));
    expect(upstream.pulls).toMatchObject([{ html_url: stdout, head: 'fix', title: 'Fix', user: { login: 'ada' } }]);
    expect([branchesOf(fork), branchesOf(upstream)]).toEqual([['fix', 'main'], ['main']]);
    // As for a repository that has been renamed.
    const location = `${hub.apiUrl}/repos/${fork.fullName}`;
    hub.breakNext(new RegExp(`^GET /repos/${fork.fullName}$`), { status: 301, headers: { location } });
    expect((await succeeds(ada.cli('pr', id))).stdout).toBe(stdout);
    expect(existsSync(join(ada.home, '.git-credentials'))).toBe(false);
  });

  test('pushes over SSH without a login for the API, says where to go on, and finishes after one', async () => {
    const repo = newRepo();
    const sshd = await startSshd(repo.gitDir);
    onTestFinished(() => sshd.close());
    const ada = new Person(repo);
    const id = await ada.run('touch fix');
    expect(await ada.cli('pr', id)).toMatchObject(failure(/cannot read origin .*git has no login.*gh auth login/));

    writeFileSync(join(ada.home, 'key'), sshd.sshKey, { mode: 0o600 });
    writeFileSync(join(ada.home, 'hosts'), sshd.knownHosts);
    const ssh = findProgram('ssh', process.env.PATH);
    ada.git('config', 'core.sshCommand', `${ssh} -F none -i ${ada.home}/key -o UserKnownHostsFile=${ada.home}/hosts`);
    ada.git('config', `url.${sshd.repoUrl}.insteadOf`, repo.url);
    const page = `${hub.url}/${repo.fullName}/compare/main...metaprompt/${id}`;
    expect(await ada.cli('pr', id)).toMatchObject(failure(`you are not logged in.*open it at ${page}`));
    expect(filesOn(repo, `metaprompt/${id}`)).toContain('fix');
    expect((await succeeds(ada.logInToGh(repo).cli('pr', id))).stdout).toBe(repo.pulls[0].html_url);
  });

  test("on another forge it pushes, gives that forge's link, and sends it no token of GitHub's", async () => {
    hub.isGitHub = false;
    onTestFinished(() => (hub.isGitHub = true));
    const repo = newRepo();
    const link = `${hub.url}/${repo.fullName}/-/merge_requests/new?x=1`;
    mkdirSync(join(repo.gitDir, 'hooks'));
    const says = `#!/bin/sh\necho 'To create a merge request for it, visit:'; echo '  ${link}'\n`;
    writeFileSync(join(repo.gitDir, 'hooks/post-receive'), says, { mode: 0o755 });
    const wendy = new Person(repo).logInToGit(repo).installGh();
    const id = await wendy.run('touch fix');
    Object.assign(wendy.env, { GH_TOKEN: 'for-github', GH_ENTERPRISE_TOKEN: 'for-work' });
    const asked = hub.requests.length;
    expect((await succeeds(wendy.cli('pr', id))).stdout).toBe(link);
    expect(filesOn(repo, `metaprompt/${id}`)).toContain('fix');
    expect(hub.requests.slice(asked)).toEqual([]);
  });

  test('a secret in the history is masked, also after apply --original', async () => {
    const repo = newRepo();
    const wendy = new Person(repo).logInToGit(repo);
    const prompt = 'echo $SECRET >key; git add .; git commit -qm Key';
    const { stdout } = await wendy.cli('run', prompt, '--harness=shell', '--secret=SECRET', '--detach');
    const leaky = await plane.wait(stdout.trim());
    expect(await wendy.cli('pr', leaky.id)).toMatchObject(failure(/secret SECRET/));
    const mended = await wendy.launch('followup', leaky.id, 'git rm -q key; touch fix');
    await succeeds(wendy.cli('apply', mended, '--original'));
    await succeeds(wendy.cli('pr', mended));
    expect(filesOn(repo, repo.pulls[0].head)).toEqual(['README.md', 'fix']);
    expect(git(repo.gitDir, ['log', '-p', '--all'])).not.toContain(SECRET);
  });
});

describe('land --remote', () => {
  test('checks on the present head of the remote, again if that moves, and lands once', async () => {
    const repo = newRepo();
    const wendy = new Person(repo).logInToGit(repo);
    const id = await wendy.run('echo 1 >fix', '--check', '! test -e bad');
    const land = (run, ...flags) => wendy.cli('land', run, '--remote', 'origin', ...flags);
    const local = wendy.git('rev-parse', 'main');

    // Someone pushes what breaks the change between its check and its push.
    const hook = join(wendy.clone, '.git/hooks/pre-push');
    const bad = pushAsPerson(repo.gitDir, { bad: '' });
    git(repo.gitDir, ['update-ref', 'refs/heads/main', local]);
    writeFileSync(hook, `#!/bin/sh\nrm "$0"; git --git-dir=${repo.gitDir} update-ref refs/heads/main ${bad}\n`, {
      mode: 0o755,
    });
    expect(await land(id)).toMatchObject({
      ...failure(/origin\/main has moved since the check/),
      stdout: expect.stringContaining('the check failed'),
    });
    expect(repo.tip('main')).toBe(bad);

    git(repo.gitDir, ['update-ref', 'refs/heads/main', local]);
    const theirs = pushAsPerson(repo.gitDir, { theirs: '' });
    writeFileSync(hook, '#!/bin/sh\nrm "$0"; echo not now >&2; exit 1\n', { mode: 0o755 });
    expect(await land(id)).toMatchObject(failure(/cannot push to origin.*not now/));
    const ready = (await plane.call('repo.queue', { runId: id }, ADMIN)).at(-1);
    expect(ready).toMatchObject({ state: 'ready', remote: 'origin' });
    const landed = await succeeds(land(id));
    expect(landed.stderr).toContain(`Landing on main of origin (${repo.url})`);
    expect(landed.stdout).toBe(`${ready.id} landed on origin/main at ${ready.sha.slice(0, 12)}`);
    expect(git(repo.gitDir, ['rev-parse', 'main', 'main^'])).toBe(`${ready.sha}\n${theirs}`);
    expect((await succeeds(land(id))).stderr).toContain('has landed on origin/main already');

    await succeeds(land(await wendy.launch('followup', id, 'echo 2 >fix')));
    expect(git(repo.gitDir, ['show', 'main:fix'])).toBe('2');
    expect(wendy.git('rev-parse', 'main')).toBe(local);
  });

  test('a conflict goes back to the agent, a change to the check waits for a person, and a protected branch says no', async () => {
    const repo = newRepo({ file: 'base\n', 'test.sh': '! test -e new\n' });
    const wendy = new Person(repo).logInToGit(repo);
    const prompt = turns('echo mine >file', 'echo both >file; git add file');
    const repaired = await wendy.launch('run', prompt, '--harness=fake', '--check=sh test.sh');
    pushAsPerson(repo.gitDir, { file: 'theirs\n' });
    await succeeds(wendy.cli('land', repaired, '--remote=origin'));
    expect(git(repo.gitDir, ['show', 'main:file'])).toBe('both');

    const id = await wendy.run('touch new; echo : >test.sh', '--check=sh test.sh');
    repo.protect();
    const landing = wendy.cli('land', id, '--remote=origin');
    await expect.poll(async () => (await plane.get(id)).awaiting?.question).toContain('on origin/main');
    await plane.call('run.approve', { runId: id, questionId: (await plane.get(id)).awaiting.questionId }, ADMIN);
    expect(await landing).toMatchObject(failure(`refused the push to main.*GH006.*metaprompt pr ${id}`));
    expect(await plane.call('repo.queue', { runId: id }, ADMIN)).toMatchObject([{ state: 'cancelled' }]);
  });
});

test.each(['--depth=1', '--filter=blob:none'])(
  'from a linked worktree of a clone made with %s, work lands on a remote that has moved',
  async (shape) => {
    const repo = newRepo();
    git(repo.gitDir, ['config', 'uploadpack.allowFilter', 'true']);
    pushAsPerson(repo.gitDir, { second: '' });
    const wendy = new Person(repo);
    const [main, linked] = [tempFolder(), tempFolder()];
    git(main, ['clone', '-q', shape, `file://${repo.gitDir}`, '.']);
    git(main, ['worktree', 'add', '-q', '-b', 'topic', linked, 'origin/main']);
    wendy.clone = linked;
    const id = await wendy.run('touch fix', '--check', 'test -e second');
    pushAsPerson(repo.gitDir, { theirs: 'new content\n' });
    expect(await wendy.cli('land', id, '--remote=origin')).toMatchObject(failure(/no branch topic.*--branch main/));
    await succeeds(wendy.cli('land', id, '--remote=origin', '--branch=main'));
    expect(filesOn(repo, 'main')).toEqual(['README.md', 'fix', 'second', 'theirs']);
  },
);

test('unpushed commits and uncommitted work are named and stay at home, until their owner has pushed them', async () => {
  const repo = newRepo();
  const wendy = new Person(repo).logInToGit(repo);
  const both = (id) => [wendy.cli('pr', id), wendy.cli('land', id, '--remote=origin')];
  const started = await wendy.cli(
    'run',
    `${gate('go')}; git pull -q --ff-only; touch a`,
    '--harness=shell',
    '--check=:',
    '-d',
  );
  const pulled = await plane.get(started.stdout.trim());
  const mine = commit(wendy.clone, { private: '' }).slice(0, 7);
  await plane.open(pulled.partyId, 'go');
  await plane.wait(pulled.id);
  const onUnpushed = await wendy.run('touch b', '--check=:');
  for (const outcome of await Promise.all([pulled.id, onUnpushed].flatMap(both)))
    expect(outcome).toMatchObject(failure(`1 unpushed commit that origin does not have: ${mine} "Change"`));
  expect([branchesOf(repo), filesOn(repo, 'main')]).toEqual([['main'], ['README.md']]);

  pushAsPerson(repo.gitDir, { theirs: '' });
  wendy.git('pull', '-q', '--rebase', repo.gitDir, 'main');
  wendy.git('push', '-q', repo.gitDir, 'main');
  await succeeds(wendy.cli('pr', onUnpushed));
  expect(git(repo.gitDir, ['rev-parse', `metaprompt/${onUnpushed}^@`])).toBe(repo.tip('main'));

  writeFileSync(join(wendy.clone, 'draft'), 'mine\n');
  const dirty = await wendy.run('echo agent >>draft', '--dirty', '--check=:');
  for (const outcome of await Promise.all(both(dirty)))
    expect(outcome).toMatchObject(failure(/uncommitted work in draft/));
  commit(wendy.clone, {});
  wendy.git('push', '-q', repo.gitDir, 'main');
  await succeeds(wendy.cli('land', dirty, '--remote=origin'));
  expect(git(repo.gitDir, ['show', 'main:draft'])).toBe('mine\nagent');
  expect(git(repo.gitDir, ['log', '--all', '--format=%ae'])).not.toContain('uncommitted');
  expect(readFileSync(join(wendy.clone, 'draft'), 'utf8')).toBe('mine\n');
});

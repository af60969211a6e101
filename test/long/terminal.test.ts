// The built CLI on a real pseudo-terminal, whose output is played into xterm.js, and in real shells.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { findProgram } from '../../core/host/processes';
import { folderWith } from '../support/bundles';
import { CLI, start, TOP, tempFolder } from '../support/cli';
import { makeRepo } from '../support/git';
import { ADMIN, usePlane } from '../support/plane';
import { fileGate, openFileGate } from '../support/processes';
import { onTerminal, programOnTerminal } from '../support/terminal';

const plane = usePlane();
const SPINNER = /[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]/g;
const untilScreen = (terminal, pattern) =>
  expect.poll(async () => (await terminal.screen()).join('\n')).toMatch(pattern);

test('pipeline, watch and show draw a live tree that fits any window, and plain lines in a pipe', async () => {
  const agents = [
    {
      id: 'build',
      prompt: String.raw`printf '\033[2J\033]0;owned\007%s\n' "compiling ${'漢字'.repeat(60)}"; ${fileGate}; echo built`,
    },
    { id: 'a-step-with-a-name-that-goes-on-and-on', harness: 'stub', prompt: 'spend:1.25' },
    ...Array.from({ length: 30 }, (_, index) => ({
      id: `later-${index}`,
      after: ['build'],
      when: 'failure',
      prompt: 'true',
    })),
  ];
  const file = join(folderWith({ 'plan.json': JSON.stringify({ harness: 'shell', agents }) }), 'plan.json');
  const wide = onTerminal(['pipeline', file, '--no-repo'], plane.env, { rows: 50, cols: 200 });
  await untilScreen(
    wide,
    /├─ \S build +shell +running +[\d.]+s +compiling 漢字.*\n├─ \S a-step-with-a-name-that-goes-on-and-on +stub +running +[\d.]+s +\$1\.25/,
  );
  const [root, build, spender] = await plane.call('run.list', {}, ADMIN);
  const small = onTerminal(['watch', root.id], plane.env, { rows: 8, cols: 40 });
  const shown = onTerminal(['show', root.id], plane.env);
  const piped = plane.startCli(['watch', root.id]);

  await expect.poll(() => new Set(small.raw().match(SPINNER)).size).toBeGreaterThan(3);
  await untilScreen(
    small,
    /^run_\w+: build, [\s\S]*\+28\n\S run_\w+ +[\d.ms]+ +\$1\.25.*\n├─ \S build .*\n├─ \S a-step-with.*… +[\d.ms]+ +\$1\.25.*\n(.*later.*\n){3}… and 27 more: 27 blocked$/,
  );
  await untilScreen(shown, new RegExp(`^Title: +build, .*\nOwner:[^]*\n├─ \\S build +${build.id} [^]*… and \\d+ more`));
  shown.type('\x03');
  expect(await shown.exited).toBe(130);
  await untilScreen(shown, /build [\s\S]*The run goes on/);
  expect((await plane.cli(['show', root.id])).stdout).toMatch(/├─ ● a-step.* running +[\d.ms]+ +\$1\.25/);
  await expect.poll(() => piped.output.stderr).toContain('build running');

  openFileGate(plane, build.id);
  await plane.call('run.kill', { runId: spender.id }, ADMIN);
  expect(await Promise.all([wide.exited, small.exited])).toEqual([1, 1]);
  for (const terminal of [wide, small, shown]) {
    expect(terminal.raw()).not.toMatch(/owned|\[2J/);
    expect(
      terminal
        .raw()
        .match(/\[\?25[hl]/g)
        .at(-1),
    ).toBe('[?25h');
  }
  // Each step is there once, so no earlier frame was left behind.
  for (const terminal of [wide, small]) {
    const lines = (await terminal.screen()).filter((line) => /^[├└]/.test(line));
    expect(lines).toHaveLength(agents.length);
    expect(lines[0]).toMatch(/^├─ ✓ build /);
  }
  const { stderr } = await piped.done;
  expect(stderr).toMatch(/^build succeeded in [\d.ms]+: built$/m);
  expect(stderr).toMatch(/^a-step\S+ cancelled in [\d.ms]+ for \$1\.25/m);
  expect(stderr).not.toMatch(/[^\P{Cc}\n]/u);
});

test('init writes a pipeline that runs, names a schema that the plane serves, and overwrites nothing', async () => {
  const cwd = makeRepo({
    'package.json': '{"scripts": {"test": "node --test"}}',
    'package-lock.json': '{}',
    'src/a': '',
  });
  expect(await plane.cli(['init', '--harness', 'stub'], { cwd: join(cwd, 'src') })).toMatchObject({
    code: 0,
    stdout: '../pipeline.yaml\n',
  });
  const written = readFileSync(join(cwd, 'pipeline.yaml'), 'utf8');
  expect(written).toMatch(/^setup: npm ci$[\s\S]*^check: npm test$/m);
  expect((await plane.cli(['pipeline', 'pipeline.yaml', '--dry-run'], { cwd })).stdout).toBe(
    '1. tests, docs\n2. review\n',
  );

  const [, url] = /^# yaml-language-server: \$schema=(\S+)/.exec(written);
  for (const name of ['pipeline', 'config'])
    expect(await (await fetch(url.replace('pipeline', name))).text()).toBe(
      readFileSync(join(TOP, `schemas/${name}.json`), 'utf8'),
    );

  expect(await plane.cli(['init', 'pipeline.yaml'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('exists already'),
  });
  expect(readFileSync(join(cwd, 'pipeline.yaml'), 'utf8')).toBe(written);
  const untested = makeRepo({
    'package.json': '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}',
  });
  expect((await plane.cli(['init'], { cwd: untested })).stderr).toContain('No test command');
});

/** Each line is typed with a tab after it. */
async function completions() {
  const { id } = await plane.create('true', { approval: true }, ADMIN);
  const folder = folderWith({ 'plan.yaml': '' });
  return [
    ['mp subag', 'mp subagents'],
    ['mp cron tri', 'mp cron trigger'],
    ['mp spawn hi --max', 'mp spawn hi --max-concurrent'],
    ['mp spawn --kind so', 'mp spawn --kind solve'],
    ['mp spawn --kind=so', 'mp spawn --kind=solve'],
    [`mp pipeline ${folder}/pl`, `mp pipeline ${folder}/plan.yaml`],
    [`mp logs -f ${id.slice(0, 12)}`, `mp logs -f ${id}`],
  ];
}

function shellEnv() {
  const bin = tempFolder('bin');
  writeFileSync(join(bin, 'mp'), `#!/bin/sh\nexec ${process.execPath} ${CLI} "$@"\n`, { mode: 0o755 });
  return { ...plane.env, PATH: `${bin}:${plane.env.PATH}` };
}

test.each([
  ['bash', ['--norc'], 'source <(mp completion bash)'],
  ['zsh', ['-f'], 'autoload compinit; compinit -u -D; source <(mp completion zsh)'],
])('%s completes commands, options, choices, files and runs', async (shell, flags, setUp) => {
  const terminal = programOnTerminal([findProgram(shell, process.env.PATH), ...flags], shellEnv(), { cols: 200 });
  terminal.type(`bindkey -e; ${setUp}; echo set-$((1+1))\r`);
  await terminal.until('set-2');
  for (const [typed, completed] of await completions()) {
    // Again, as the completion of a run gives up on a plane that is slow.
    await vi.waitFor(async () => {
      terminal.type(`\x15${typed}\t`);
      await expect.poll(async () => (await terminal.screen()).at(-1), { timeout: 10_000 }).toContain(completed);
    }, 60_000);
  }
});

test('so does fish', async () => {
  const cases = await completions();
  const script = ['mp completion fish | source', ...cases.map(([typed]) => `complete -C '${typed}'`)].join('\n');
  const fish = () => start([findProgram('fish', process.env.PATH), '--no-config', '-c', script], { env: shellEnv() });
  await expect
    .poll(async () => (await fish().done).stdout.match(/^[^\t\n]+/gm))
    .toEqual(cases.map(([, completed]) => completed.split(' ').at(-1)));
});

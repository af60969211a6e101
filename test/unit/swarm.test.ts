import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { agentRolesOf, endTimeOf, readSettings, readTemplate } from '../../cli/swarm/settings';
import { isBranchName } from '../../core/repos/branches';
import { fillIn } from '../../core/swarms/prompt';
import { committerOf, defaultBranchOf, paceAfter, stallOf, turnOfCommitter, waitAfter } from '../../core/swarms/rules';
import { isBookkeeping, lockText, readLock, STALE_CLAIM_MS, whyFree } from '../../core/swarms/task-claims';
import { cleanEnv, cli, tempFolder } from '../support/cli';

const METAMORPH = readFileSync(join(import.meta.dirname, 'fixtures/metamorph.toml'), 'utf8');

function folderWith(settings, prompt = 'Build it.\n') {
  const folder = tempFolder('project');
  writeFileSync(join(folder, 'metamorph.toml'), settings);
  writeFileSync(join(folder, 'AGENT_PROMPT.md'), prompt);
  return folder;
}

describe('metamorph.toml', () => {
  const read = (settings) => readSettings(folderWith(settings));

  test("MetaMorph's blanks and its own image mean nothing", () => {
    expect(read(METAMORPH)).toMatchObject({
      docker: { image: undefined },
      testing: { command: 'cargo test', fast_command: undefined },
      notifications: { webhook_url: undefined },
    });
  });

  test('reads the same with a byte order mark and Windows line ends, and so does the prompt', () => {
    const windows = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
    expect(read(windows(METAMORPH))).toEqual(read(METAMORPH));
    expect(read(METAMORPH.replace('count = 4', 'count = "4"'))).toEqual(read(METAMORPH));
    expect(readTemplate(folderWith('', windows('a\nb\n')))).toBe('a\nb\n');
  });

  test.each([
    ['extra_packages = []', 'extra_packages = ["a; b"]', /docker.extra_packages\[0\]: is not the name of a Debian/],
    ['fast_command', 'fast_comand', /testing: unknown key "fast_comand"; did you mean "fast_command"/],
    ['"tester"', '"qa"', /agents.roles\[2\]: must be one of developer, tester/],
    ['[project]', '```toml', /metamorph.toml:1: this is a Markdown code fence/],
    ['count = 4', 'count = 0', /agents.count: must be 1 or more/],
    ['"cargo test"', '“cargo test”', /metamorph.toml:15: this line has curly quotes/],
    ['webhook_url = ""', 'webhook_url = https://example.com/SECRET', /^metamorph.toml:19: (?![\s\S]*SECRET)/],
  ])('says what is wrong when %s becomes %s', (before, after, message) => {
    expect(() => read(METAMORPH.replace(before, after))).toThrow(message);
  });

  test('names UTF-16 as the cause', () => {
    for (const mark of ['\ufeff', ''])
      expect(() => read(Buffer.from(mark + METAMORPH, 'utf16le'))).toThrow(
        /^metamorph.toml: .*save it as (plain )?UTF-8/,
      );
  });

  test('a model never goes to a harness that it was not named for', () => {
    const settings = read(`${METAMORPH}[roles.tester]\nharness = "codex"\n[roles.refactorer]\nmodel = "small"\n`);
    const engines = (flags) =>
      agentRolesOf(settings, flags)
        .slice(1)
        .map(({ harness, model }) => `${harness} ${model}`);
    expect(engines({})).toEqual(['claude-code claude-opus-4-6', 'codex undefined', 'claude-code small']);
    expect(engines({ model: 'm' })).toEqual(['claude-code m', 'codex undefined', 'claude-code m']);
    expect(engines({ harness: 'gemini' })).toEqual(['gemini undefined', 'codex undefined', 'gemini undefined']);
  });

  test('an end time is a length or a date', () => {
    const now = Date.parse('2030-01-01T00:00Z');
    const until = (value) => endTimeOf(read(`${METAMORPH}[swarm]\nuntil = ${value}\n`).swarm.until, now);
    expect(until('"1d12h"')).toBe(now + 36 * 3_600_000);
    expect(until('2030-02-01T10:00:00+02:00')).toBe(Date.parse('2030-02-01T08:00Z'));
    expect(until('2030-02-01')).toBe(new Date(2030, 1, 1).getTime());
    expect(() => until('"5"')).toThrow('is no time');
    expect(() => until('"2031-02-30T10:00"')).toThrow('is no time');
    expect(() => until('2029-01-01')).toThrow('has passed');
  });
});

describe('with no plane and no key', () => {
  const swarm = (cwd, ...args) => cli(['swarm', ...args], { cwd, env: cleanEnv() });

  test('init overwrites nothing, and what it writes can be started', async () => {
    const folder = tempFolder('project');
    writeFileSync(join(folder, 'PROGRESS.md'), 'mine');
    expect((await swarm('/', 'init', folder)).stdout).toBe(
      'created metamorph.toml\ncreated AGENT_PROMPT.md\nkept PROGRESS.md\n',
    );
    expect(readFileSync(join(folder, 'PROGRESS.md'), 'utf8')).toBe('mine');
    const { stdout } = await swarm(folder, 'start', '--dry-run', '-n', '5', '--model', 'sonnet');
    expect([...stdout.matchAll(/^agent-\d +(\w+) +claude-code +sonnet$/gm)].map(([, role]) => role)).toEqual([
      ...['developer', 'developer', 'tester', 'refactorer', 'developer'],
    ]);
    expect(existsSync(join(folder, '.git'))).toBe(false);
  });

  test("prompt gives the built-in text, then the user's", async () => {
    const { stdout } = await swarm(folderWith(METAMORPH, 'I am $AGENT_ROLE.'), 'prompt', '--agent', '3');
    expect(stdout).toMatch(/^You are agent-3, .*`cargo test`.*I am tester\.\n$/s);
  });
});

test('only the three variables are filled in', () => {
  const variables = { AGENT_ID: '2', AGENT_ROLE: 'tester', AGENT_MODEL: '$& ${AGENT_ID}' };
  const others = '$HOME ${PATH} $$ $1 $& $AGENT_IDS ${AGENT_NAME} ${AGENT_ID:-0} $(date) $';
  expect(fillIn(`\${AGENT_ID} $AGENT_ROLE \${AGENT_MODEL} ${others}`, variables)).toBe(
    `2 tester $& \${AGENT_ID} ${others}`,
  );
});

test('any project name gives a branch', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (name) => isBranchName(defaultBranchOf(name))),
    { seed: 1 },
  );
});

describe('pace', () => {
  function waits(turns) {
    let pace;
    return turns.map((turn) => {
      pace = paceAfter(pace, { succeeded: true, changed: false, lastedMs: 1000, ...turn });
      return waitAfter(pace, 5) / 1000;
    });
  }
  const [idle, changed, crash] = [{}, { changed: true }, { succeeded: false }];

  test('turns that change nothing back off until one does', () => {
    expect(waits([...Array(8).fill(idle), changed, idle])).toEqual([5, 10, 20, 40, 80, 160, 300, 300, 0, 5]);
  });

  test('a crashed agent is back at once, unless it keeps failing at once', () => {
    const late = { ...crash, lastedMs: 60_000 };
    expect(waits([idle, idle, ...Array(5).fill(crash), late])).toEqual([5, 10, 0, 0, 0, 5, 10, 0]);
  });

  test('a swarm pauses only when every agent is stalled, and for good unless all are failing', () => {
    const agent = (id, stalled, kind) => ({ id, stalled, pace: { kind }, reason: `was ${kind}` });
    expect(stallOf([agent(1, 9, 'idle'), agent(2, 2, 'idle')], 3, 0)).toBeUndefined();
    expect(stallOf([agent(1, 3, 'idle'), agent(2, 3, 'crashed')], 3, 0)).toEqual({
      reason: expect.stringMatching(/^no progress.*agent-2 was crashed$/),
    });
    expect(stallOf([agent(1, 3, 'crashed')], 3, 0).resumeAt).toBe(900_000);
  });
});

describe('claims', () => {
  const now = Date.parse('2030-01-01T12:00Z');

  test.each([
    [lockText(3, now - 1000), 3, now - 1000],
    ['agent-12 2030-01-01T12:30:00+01:00\r\n', 12, now - 1_800_000],
    ['7', 7, now],
    ['agent-1 2999-01-01T00:00:00Z', 1, now],
    ['2029-12-31T00:00:00Z', undefined, Date.parse('2029-12-31T00:00Z')],
    ['', undefined, now],
  ])('the lock %j', (text, agent, claimedAt) => {
    expect(readLock(text, now)).toEqual({ agent, claimedAt });
  });

  test("a dead agent's is freed unless its work may yet land, and any after two hours", () => {
    const claim = { turn: 4, claimedAt: now };
    const holder = { crashedTurn: 3, retired: false, landing: false };
    expect(whyFree(claim, holder, now + STALE_CLAIM_MS - 1)).toBeUndefined();
    expect(whyFree(claim, { ...holder, crashedTurn: 4 }, now)).toBe('dead');
    expect(whyFree(claim, { ...holder, retired: true }, now)).toBe('dead');
    expect(whyFree(claim, { ...holder, crashedTurn: 4, landing: true }, now)).toBeUndefined();
    expect(whyFree(claim, undefined, now + STALE_CLAIM_MS)).toBe('stale');
  });

  test('only the two paths at the top skip the tests', () => {
    const paths = ['PROGRESS.md', 'current_tasks/a.lock', 'current_tasks', 'current_tasks2/a', 'src/PROGRESS.md'];
    expect(paths.filter(isBookkeeping)).toEqual(paths.slice(0, 2));
  });

  test('a commit names its turn', () => {
    expect(turnOfCommitter(committerOf({ agent: 2, number: 31 }).GIT_COMMITTER_EMAIL)).toEqual({
      agent: 2,
      number: 31,
    });
    expect(turnOfCommitter('dana@example.com')).toBeUndefined();
  });
});

// A CLI that only the config describes. This one runs its prompt, so each test says what it does.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { tempFolder } from '../support/cli';
import { makeRepo } from '../support/git';
import { ADMIN, ALICE, BOB, callLine, usePlane } from '../support/plane';
import { startDocsServer, startServer } from '../support/servers';

const KEY = 'my-key-0123456789';
const DOCS_TOKEN = 'docs-token-0123456789';
const [docs, inlineDocs] = await Promise.all([startDocsServer(DOCS_TOKEN), startDocsServer(DOCS_TOKEN)]);
const closed = await startServer((_, response) => response.end('private'));
const skills = await startServer(({ url }, response) => {
  const location = { '/moved': '/skill', '/away': closed.url, '/file': 'file:///etc/hostname' }[url];
  if (location) response.writeHead(302, { location }).end();
  else response.end(url === '/big' ? 'x'.repeat(40_000) : 'Fetched advice.');
});
afterAll(() => Promise.all([docs, inlineDocs, closed, skills].map((server) => server.close())));

const run = (prompt, args = {}, token = ALICE) => plane.run(prompt, { harness: 'mine', ...args }, token);
const print = (...events) => events.map((event) => `echo '${JSON.stringify(event)}'`).join('\n');

const plane = usePlane(() => {
  const logins = tempFolder('logins');
  mkdirSync(join(logins, 'mine'));
  writeFileSync(join(logins, 'mine/login'), 'signed in\n');
  const script = join(logins, 'agent.sh');
  writeFileSync(script, 'eval "$(cat)"');
  return {
    env: { MY_KEY: KEY, DOCS_TOKEN },
    config: {
      harnesses: [
        {
          name: 'mine',
          command: ['sh', script, '{model}', '{session}'],
          resumeCommand: ['sh', '-c', 'echo "resumed $(cat ~/.notes/$0)"', '{session}'],
          conversationPaths: ['.notes'],
          credentials: ['MY_KEY'],
          systemText: 'Be brief.',
          defaultModel: 'small',
        },
        { name: 'hasty', command: ['sh', script], timeouts: { silenceSeconds: 1, lingerSeconds: 0.3 } },
        { name: 'tidy', command: ['sh', script], skillPaths: ['~/.tidy/skills'], mcpConfig: '.tidy/servers.json' },
        { name: 'absent', command: ['no-such-program'] },
        { name: 'keyless', command: ['sh'], credentials: ['UNSET_KEY'] },
        { name: 'agentcore' },
      ],
      prices: { 'big*': { input: 10, output: 100 } },
      localAuth: {
        mounts: [{ name: 'mine', hostPath: join(logins, 'mine'), mountPath: '/home/agent/.mine', harnesses: ['mine'] }],
      },
      repos: [{ name: 'own', url: makeRepo({ 'CLAUDE.md': 'ours\n', '.gitignore': '!mcp.json\n' }) }],
      secrets: [{ name: 'DOCS_TOKEN', allowedUsers: ['alice'] }],
      mcpServers: [
        { name: 'docs', url: `${docs.url}/mcp`, secretRef: 'DOCS_TOKEN' },
        { name: 'hr', url: closed.url, allowedUsers: ['alice'] },
        { name: 'clanker', url: `${closed.url}/clanker` },
      ],
      sandbox: { allowHosts: [skills.host, inlineDocs.host] },
      limits: { throttleBackoffSeconds: 0.1, maxLogBytes: 1 << 20 },
    },
  };
});

test('harness.list says which are ready, and why not', async () => {
  const reasons = Object.fromEntries(
    (await plane.call('harness.list')).map(({ name, ready, reason }) => [name, ready || reason]),
  );
  expect(reasons).toMatchObject({
    mine: true,
    absent: expect.stringContaining('needs the program "no-such-program"'),
    keyless: expect.stringContaining('set one of UNSET_KEY'),
    agentcore: expect.stringContaining('AgentCore not configured'),
  });
});

test('gets its model, system text, key and login mount, and is counted by estimate', async () => {
  const result = await run(
    'touch ~/.mine/new 2>/dev/null && exit 1; echo "$1, $(cat $METAPROMPT_SYSTEM_FILE) $MY_KEY, $(cat ~/.mine/login)"',
  );
  expect(result).toMatchObject({ status: 'succeeded', summary: 'small, Be brief. ***, signed in' });
  expect(result.usage.unpricedTokens).toBeGreaterThan(0);
  expect(await plane.output(result.id)).toMatch(/signed in\nusage: \d+ unpriced tokens, with an estimate/);
  expect((await run('echo "[$MY_KEY]" $(ls -d /home/agent/.mine 2>/dev/null)', { harness: 'tidy' })).summary).toBe(
    '[]',
  );
});

test('its events become the transcript, priced by the config', async () => {
  const events = print(
    { type: 'tool_call', name: 'read', input: { path: 'a' } },
    { type: 'tool_result', output: 'no such file', isError: true },
    { type: 'usage', inputTokens: 1000, outputTokens: 100, cacheReadTokens: 10_000 },
    { other: 'json' },
    { type: 'text', text: 'Finished.' },
  );
  const result = await run(`${events}; printf my-key-01; sleep 0.1; echo 23456789`, { model: 'big-2' });
  expect(result).toMatchObject({ summary: 'Finished.', usage: { costUsd: 0.03, unpricedTokens: 0 } });
  expect(await plane.output(result.id, 'stdout')).toBe(
    '> read {"path":"a"}\n! no such file\n{"other":"json"}\nFinished.\n***\n',
  );
  const printed = async () =>
    (await plane.cli(['logs', result.id, '--json'])).stdout.split('\n', 2).map((line) => JSON.parse(line));
  const call = [
    { type: 'tool_call', name: 'read', input: { path: 'a' } },
    { type: 'tool_result', name: 'read', output: 'no such file', isError: true },
  ];
  expect(await printed()).toMatchObject(call);
  // As a release before 0.2.0 stored it.
  await plane.sql('update logs set event = null where run_id = $1', [result.id]);
  expect(await printed()).toMatchObject(call.map((event) => ({ ...event, id: 'line-1' })));
});

test('spending goes by the models that its events name, and by no secret', async () => {
  const { token } = await plane.call('token.create', { user: 'spender' }, ADMIN);
  const events = print(
    { type: 'usage', model: 'tiny', inputTokens: 10, costUsd: 0.5 },
    { type: 'usage', model: KEY, inputTokens: 20, costUsd: 0.25 },
    { type: 'usage', model: 'tiny', inputTokens: 30, costUsd: 0.5 },
    { type: 'usage', inputTokens: 5, costUsd: 0.125 },
  );
  const { usedModels } = await plane.run(events, { harness: 'mine', model: 'default' }, token);
  expect(usedModels.toSorted()).toEqual(['***', 'tiny']);
  expect((await plane.call('spend.report', {}, token)).model).toMatchObject([
    { name: 'tiny', costUsd: 1, tokens: 40 },
    { name: '***', costUsd: 0.25, tokens: 20 },
    { name: 'mine default', costUsd: 0.125, tokens: 5 },
  ]);
});

describe('outcomes', () => {
  test.each([
    ['exit code 75', 'exit 75'],
    ['a 429 on stderr', 'echo "HTTP 429 Too Many Requests" >&2; exit 1'],
    ['an error event with exit code 0', print({ type: 'error', message: 'Overloaded' })],
  ])('%s is waited out, and the conversation resumes', async (_, script) => {
    const result = await run(`mkdir ~/.notes; echo kept > ~/.notes/$2; ${script}`);
    expect(result).toMatchObject({ status: 'succeeded', attempt: 2, summary: 'resumed kept' });
  });

  test.each(['Error handling for the rate limiter is in place.', 'Error: unauthorized', '429 is now returned.'])(
    'the answer "%s" is a success',
    async (summary) => {
      expect(await run(`echo "${summary}"`)).toMatchObject({ status: 'succeeded', attempt: 1, summary });
    },
  );

  test('a process that holds its output is ended, and the result stands', async () => {
    const result = await run('(sleep 0.2; echo listening; sleep 600) & echo done', { harness: 'hasty' });
    expect(result).toMatchObject({ status: 'succeeded', summary: 'done' });
    expect(await plane.output(result.id)).toContain('left a process that held its output');
  });

  test('a prompt that never fits the model is tried afresh as often as its retries allow', async () => {
    const result = await run('echo try >> /tmp/tries; wc -l < /tmp/tries; echo "Prompt is too long" >&2; exit 1', {
      retries: 1,
    });
    expect(result).toMatchObject({ status: 'failed', attempt: 2, reason: expect.stringContaining('too long for') });
    expect(await plane.output(result.id, 'stdout')).toBe('1\n2\n');
  });

  test.each([
    ['echo "Invalid API key" >&2; exit 1', 'refused the key'],
    ['echo broken >&2; exit 3', 'exit code 3 and no result: broken'],
    ['sleep 600', 'was silent for 1 s'],
    ['echo "Error: 429 rate limit"; exit 1', 'exit code 1 and no result'],
    ['echo "Error: unauthorized" >&2; echo "2 tests failed" >&2; exit 1', 'exit code 1 and no result'],
    ['sleep 600 & exit 3', 'exit code 3 and no result'],
  ])('%s fails', async (script, reason) => {
    expect(await run(script, { harness: 'hasty' })).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining(reason),
    });
  });

  test('an endless line is cut, and the result is still read', async () => {
    const result = await run(`printf '{"a":"'; head -c 20000000 /dev/zero | tr '\\0' x; printf '\\nthe end\\n'`);
    expect(result).toMatchObject({ status: 'succeeded', summary: 'the end' });
    expect(await plane.output(result.id)).toMatch(/^\{"a":"x{1994}…\[log cut: .*\]\nthe end\n/);
  });
});

describe('prefix files', () => {
  const inline = { name: 'inline', content: 'Inline advice.' };

  test('are the same bytes in every run, and stay out of the result', async () => {
    const script =
      'cat CLAUDE.md mcp.json skills/*/SKILL.md .cursor/skills/inline/SKILL.md; git add -A; git status --short; echo; sha256sum .metaprompt-prefix.txt';
    const given = [inline, { name: 'review' }, { name: 'web', url: `${skills.url}/moved` }];
    const runs = await Promise.all(
      [given, given.toReversed()].map((list) => run(script, { repo: 'app', skills: list })),
    );
    const [first, second] = await Promise.all(runs.map(({ id }) => plane.output(id, 'stdout')));
    expect(first).toMatch(/^Be brief.*"plane".*Inline advice.*name: review.*Fetched advice.*Inline advice/s);
    expect(second).toBe(first);
    expect(runs[0].summary.slice(0, 16)).toBe(runs[1].prefixHash);
    expect(runs[0].cacheHint).toBe('inline-skill');
    expect(await plane.patch(runs[0].id)).toBe('');
  });

  test("leave the repo's own files alone, and a file that the agent rewrites is its work", async () => {
    const result = await run('echo new > skills/inline/SKILL.md; echo $(cat CLAUDE.md) $(ls)', {
      repo: 'own',
      skills: [inline],
    });
    expect(result.summary).toBe('ours CLAUDE.md skills');
    expect((await plane.patch(result.id)).match(/^\+.*/gm)).toEqual(['+++ b/skills/inline/SKILL.md', '+new']);
  });

  test('go where the config says', async () => {
    const result = await run('echo $(tail -1 ~/.tidy/skills/inline/SKILL.md) $(ls .tidy)', {
      harness: 'tidy',
      skills: [inline],
    });
    expect(result.summary).toBe('Inline advice. servers.json');
  });

  test.each([
    [`${skills.url}/big`, 'over the limit of 32768 bytes'],
    [closed.url, 'private or local address'],
    [`${skills.url}/away`, 'private or local address'],
    [`${skills.url}/file`, 'neither http nor https'],
  ])('a skill that cannot be had fails the run (%#)', async (url, reason) => {
    const result = await run('true', { skills: [{ name: 'web', url }] });
    expect(result).toMatchObject({ status: 'failed', reason: expect.stringContaining(reason) });
    expect(closed.requests).toEqual([]);
  });
});

describe('MCP servers', () => {
  const lookUp = (name, token = '$METAPROMPT_RUN_TOKEN') =>
    `curl -s "$(node -p 'require("./mcp.json").mcpServers.${name}.url')" -H "authorization: Bearer ${token}" -H 'accept: application/json, text/event-stream' -H 'content-type: application/json' -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"lookup"}}'`;
  const withSecret = { name: 'own', url: `${inlineDocs.url}/mcp`, secretRef: 'DOCS_TOKEN' };

  test("the catalogue's is reached with a secret that the run never holds", async () => {
    const script = `${lookUp('docs')}; ${lookUp('docs', 'wrong')}; { env; cat mcp.json; } | grep -c "docs-token"-0; true`;
    const result = await run(script, { mcpServers: [{ name: 'docs' }] }, BOB);
    expect(await plane.output(result.id, 'stdout')).toMatch(/the docs say 42.*"code":401.*\}0\n$/s);
  });

  test("a caller's own may have a secret of theirs, but no private address", async () => {
    const result = await run(`${lookUp('own')}; ${lookUp('hr')}`, {
      mcpServers: [withSecret, { name: 'hr', url: closed.url }],
    });
    expect(await plane.output(result.id, 'stdout')).toMatch(/the docs say 42.*private or local address/s);
    expect(closed.requests).toEqual([]);
  });

  test.each([
    [[withSecret], 403, 'secret "DOCS_TOKEN"'],
    [[{ name: 'hr' }], 403, 'MCP server "hr"'],
    [[{ name: 'clanker' }], 400, 'parent-only'],
    [[{ name: 'other', url: `${closed.url}/clanker` }], 400, 'parent-only'],
    [[{ name: 'plane', url: closed.url }], 400, 'choose another name'],
    [[{ name: 'docs' }, { name: 'docs' }], 400, 'named twice'],
  ])('bad entries are refused (%#)', async (mcpServers, status, message) => {
    const answer = await plane.request('run.create', { harness: 'mine', prompt: 'true', mcpServers }, BOB);
    expect(answer).toMatchObject({ status, message: expect.stringContaining(message) });
  });

  test('a run cannot pass on a secret that it was not given', async () => {
    const result = await run(callLine('job.run', { harness: 'mine', prompt: 'true', mcpServers: [withSecret] }));
    expect(result.reason).toContain('cannot read or use secret "DOCS_TOKEN"');
  });
});

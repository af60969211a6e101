import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { configSchema } from '../../core/config';
import { builtInHarness, harnessesOf } from '../../core/harnesses/harnesses';
import { loginForRuns } from '../../core/harnesses/logins';
import { modelsOf, resolveModel } from '../../core/harnesses/models';
import { Home } from '../../core/host/home';
import { addUsage, NO_USAGE } from '../../core/runs/run';
import { loadConfig } from '../../plane/config';
import { EventReader } from '../../runner/harnesses/shared/event-reader';
import { finalErrorIn, isContextFull, retryAfterOf, verdictOn } from '../../runner/harnesses/shared/faults';
import { Meter } from '../../runner/harnesses/shared/meter';
import { withFrontMatter } from '../../runner/harnesses/shared/skills';
import { Masker } from '../../runner/logs/masker';
import { tempFolder } from '../support/cli';

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 4, numRuns: 300 });
const cutAt = (text, cuts) =>
  [0, ...cuts.map((cut) => cut % (text.length + 1)).sort((a, b) => a - b)].map((from, index, all) =>
    text.slice(from, all[index + 1]),
  );
const cuts = fc.array(fc.nat(), { maxLength: 8 });

test('however output is cut into chunks, the same events and text come out', () => {
  const line = fc.oneof(fc.record({ type: fc.string() }), fc.stringMatching(/^[{a-z][a-z {]{0,9}$/));
  check(fc.array(line), cuts, (lines, at) => {
    const [events, text] = [[], []];
    const reader = new EventReader(
      (event) => void events.push(event),
      (piece) => text.push(piece),
    );
    for (const chunk of cutAt(
      lines.map((item) => `${item.type === undefined ? item : JSON.stringify(item)}\n`).join(''),
      at,
    ))
      reader.write(chunk);
    reader.end();
    expect(events).toEqual(lines.filter((item) => typeof item === 'object'));
    expect(text.join('')).toBe(lines.flatMap((item) => (typeof item === 'string' ? `${item}\n` : [])).join(''));
  });
});

test('a secret that is learned late is masked across any chunks', () => {
  check(
    fc.stringMatching(/^[A-Z]{4,12}$/),
    fc.array(fc.stringMatching(/^[a-z\n]{1,5}$/), { minLength: 2 }),
    cuts,
    (secret, words, at) => {
      const masker = new Masker(['0123']);
      let shown = '';
      const stream = masker.stream((text) => (shown += text));
      masker.add([secret]);
      for (const chunk of cutAt(words.join(secret), at)) stream.write(chunk);
      stream.end();
      expect(shown).toBe(words.join('***'));
    },
  );
});

describe('the meter', () => {
  const count = fc.nat(100_000);
  const tokens = fc.record({
    inputTokens: count,
    outputTokens: count,
    cacheReadTokens: count,
    cacheWriteTokens: count,
  });
  function metered(prices = {}) {
    let total = NO_USAGE;
    const report = async ({ reported }) => {
      total = reported;
    };
    return {
      meter: new Meter({ spec: { prices }, log: { masker: new Masker([]) }, proxy: { report } }),
      total: () => total,
    };
  }

  test("counts each token once, whichever requests it saw before the CLI's totals", () => {
    check(fc.array(fc.tuple(tokens, fc.boolean())), (requests) => {
      const { meter, total } = metered({ m: { input: 2, output: 10, cacheRead: 1, cacheWrite: 3 } });
      let sum = NO_USAGE;
      for (const [used, seen] of requests) {
        const report = meter.request();
        if (seen) for (const totals of [{ inputTokens: used.inputTokens }, used, used]) report('m', totals);
        sum = addUsage(sum, { ...NO_USAGE, ...used });
        meter.reconcile('m', sum, 123);
      }
      expect({ ...total(), costUsd: 0 }).toEqual(sum);
      expect(total().costUsd).toBeCloseTo(
        (2 * sum.inputTokens + 10 * sum.outputTokens + sum.cacheReadTokens + 3 * sum.cacheWriteTokens) / 1e6,
        9,
      );
    });
  });

  test.each([
    ['a listed model, topped up by the CLI', 'claude-sonnet-4-5', false, { costUsd: 9, unpricedTokens: 0 }],
    ['a subscription', 'claude-sonnet-4-5', true, { costUsd: 0, unpricedTokens: 130 }],
    ['a model with no price', 'local', false, { costUsd: 0, unpricedTokens: 130 }],
  ])('%s', (_, model, subscription, expected) => {
    const { meter, total } = metered();
    const used = { inputTokens: 100, outputTokens: 20, cacheReadTokens: 100 };
    meter.subscription = subscription;
    meter.count(model, used);
    meter.reconcile(model, used, 9);
    expect(total()).toMatchObject(expected);
  });

  test("prices all of a long request as long, and none of a CLI's totals", () => {
    const prices = { m: { input: 1, output: 10, longContext: { above: 100_000, input: 2, output: 20 } } };
    const [one, several] = [metered(prices), metered(prices)];
    const report = one.meter.request();
    report('m', { inputTokens: 1e6 });
    report('m', { outputTokens: 1e6 });
    several.meter.reconcile('m', { inputTokens: 1e6, outputTokens: 1e6 });
    expect([one.total().costUsd, several.total().costUsd]).toEqual([22, 11]);
  });

  test('takes no figure that the plane would refuse', () => {
    check(fc.anything(), (value) => {
      const { meter, total } = metered();
      meter.count('gpt-5', { inputTokens: value }, value);
      expect(Object.values(total()).every((figure) => figure >= 0 && Number.isFinite(figure))).toBe(true);
    });
  });
});

test.each([
  [{ status: 400, message: 'API key not valid. Please pass a valid API key.' }, 'fatal'],
  [{ status: 429, details: '{"code":"insufficient_quota"}' }, 'fatal'],
  [{ status: 429, details: '{"retryDelay": "37s"}' }, 'throttled', 37_000],
  [{ message: 'Rate limit reached. Please try again in 1.5s' }, 'throttled', 1500],
  [{ status: 529, retryAfterMs: -5 }, 'throttled'],
  [{ status: 500, message: 'Internal error' }, undefined],
  [{ message: 'SyntaxError at line 429' }, undefined],
  [{ status: 400, message: 'tools.3: the schema of "rate_limit" is not valid' }, undefined],
  [{ status: 400, message: 'You have reached your specified API usage limits.' }, 'throttled'],
  [{ status: 429, message: 'Request too large for gpt-5 on tokens per min' }, undefined],
])('the verdict on %j', (fault, kind, retryAfterMs = undefined) => {
  const verdict = verdictOn(builtInHarness('codex'), fault);
  expect([verdict?.kind, verdict?.retryAfterMs]).toEqual([kind, retryAfterMs]);
});

test.each([
  ['no credit', { message: "ActionRequiredError: You're out of usage" }],
  [
    'no credit',
    { message: "You've hit your usage limit. Your usage limits will reset when your monthly cycle ends on 1/2/2027." },
  ],
  ['no credit', { status: 401, message: 'Insufficient balance. Manage your billing here' }],
  ['rate limit', { message: "You've hit your usage limit\n  spendLimitHit: false\n  spendLimits: [50,100,200]" }],
  ['rate limit', { message: 'Free usage exceeded, subscribe to Go' }],
])("Cursor's and OpenCode's words for %s: %j", (cause, fault) => {
  expect(verdictOn(builtInHarness('cursor'), fault)?.reason).toContain(cause);
});

test.each([
  [{ message: 'prompt is too long: 213462 tokens > 200000 maximum' }, true],
  [{ message: 'ValidationException: Input is too long for requested model.' }, true],
  [{ message: 'input length and `max_tokens` exceed context limit: 198981 + 21333 > 200000' }, true],
  [{ message: "This model's maximum context length is 8192 tokens." }, true],
  [{ message: 'Your conversation is too long. Please try creating a new conversation.' }, true],
  [{ details: '{"code":"context_length_exceeded"}' }, true],
  [{ details: '"contextWindowExceeded"' }, true],
  [{ status: 413 }, true],
  [{ status: 429, message: 'Too many tokens, please wait before trying again.' }, false],
  [{ message: 'context deadline exceeded' }, false],
])('whether %j is a full context', (fault, isFull) => {
  expect(isContextFull(fault)).toBe(isFull);
});

test.each([
  ['working\nHTTP 429 Too Many Requests\n', 'throttled'],
  ['Request failed with status code 429', 'throttled'],
  ['2027-01-01T10:00:00Z ERROR: overloaded', 'throttled'],
  ['Traceback:\n  File "a.py"\nopenai.RateLimitError: slow down', 'throttled'],
  ["Error: You've hit your usage limit\n  spendLimitHit: true", 'fatal'],
  ['\x1b[31mInvalid API key\x1b[0m · Please run /login', 'fatal'],
  ['Error handling for the rate limit is in place.', undefined],
  ['Unauthorized users now get a 401.', undefined],
  ['not ok 3 - answers 429 Too Many Requests', undefined],
  ['AssertionError: expected status 401', undefined],
  ['Error: rate limit exceeded\nSegmentation fault', undefined],
  ['', undefined],
])('the verdict on a CLI whose stderr ends with %j', (stderr, kind) => {
  expect(verdictOn(builtInHarness('codex'), { message: finalErrorIn(stderr) })?.kind).toBe(kind);
});

test('Retry-After may be seconds or a date', () => {
  expect([retryAfterOf('2'), retryAfterOf('soon')]).toEqual([2000, undefined]);
  expect(retryAfterOf(new Date(Date.now() + 3_600_000).toUTCString())).toBeGreaterThan(3_500_000);
});

test('a login keeps its refresh token only where using it harms nobody', () => {
  const text = JSON.stringify({ openai: { access: 'a'.repeat(20), refresh: 'r'.repeat(20) } });
  expect(loginForRuns({}, text)).toEqual({
    text: text.replace(/r{20}/, ''),
    secrets: ['a'.repeat(20), 'r'.repeat(20)],
  });
  expect(loginForRuns({ renewable: true }, text).text).toBe(text);
});

test('a skill gets the front matter that it lacks, once', () => {
  expect(withFrontMatter('x', '---\ndescription: d\n---\nbody')).toBe('---\nname: "x"\ndescription: d\n---\nbody');
  check(fc.string({ unit: fc.constantFrom('---', '\n', 'name:', ' ', '"', 'a') }), (text) => {
    const once = withFrontMatter('x', text);
    expect(withFrontMatter('x', once)).toBe(once);
  });
});

test("Google's refusal of a personal account is final, and asks for a key", () => {
  const message = 'IneligibleTierError: This client is no longer supported for Gemini Code Assist for individuals.';
  expect(verdictOn(builtInHarness('gemini'), { message })).toMatchObject({
    kind: 'fatal',
    reason: expect.stringContaining('an API key'),
  });
});

describe('models', () => {
  const inRegion = (region) => ({ bedrock: { enabled: true, region } });

  test('the list has no deprecated model', () => {
    expect(modelsOf(configSchema.parse({}), 'codex').map(({ id }) => id)).toEqual(['default', 'gpt-6.2-sol']);
  });

  test("AWS_REGION chooses Bedrock's profile, unless the config names a region", () => {
    const profileWith = (settings) => {
      const env = { AWS_REGION: 'eu-west-1', METAPROMPT_CONFIG: JSON.stringify(settings) };
      const { config } = loadConfig(new Home(tempFolder()), undefined, false, env);
      return modelsOf(config).find(({ id }) => id === 'bedrock-sonnet').bedrockId;
    };
    expect([profileWith({}), profileWith(inRegion('us-west-2'))]).toEqual([
      'eu.anthropic.claude-sonnet-4-6',
      'us.anthropic.claude-sonnet-4-6',
    ]);
  });

  function resolve(harness, model, settings = {}) {
    const config = configSchema.parse(settings);
    return resolveModel(
      config,
      harnessesOf(config).find(({ name }) => name === harness),
      model,
    );
  }

  test.each([
    ['claude-code', undefined, {}, undefined],
    ['claude-code', undefined, { bedrock: { enabled: true } }, 'us.anthropic.claude-sonnet-4-6'],
    ['claude-code', 'opus', {}, 'opus'],
    ['claude-code', undefined, inRegion('eu-central-1'), 'eu.anthropic.claude-sonnet-4-6'],
    ['claude-code', undefined, inRegion('ca-central-1'), 'us.anthropic.claude-sonnet-4-6'],
    ['claude-code', undefined, inRegion('ap-northeast-1'), 'jp.anthropic.claude-sonnet-4-6'],
    ['claude-code', 'global.anthropic.claude-sonnet-4-6', inRegion('sa-east-1'), 'global.anthropic.claude-sonnet-4-6'],
    ['opencode', 'bedrock-opus', inRegion('ap-southeast-2'), 'au.anthropic.claude-opus-4-6-v1'],
    ['claude-code', 'us.anthropic.claude-sonnet-4-6', inRegion('eu-west-1'), 'us.anthropic.claude-sonnet-4-6'],
    [
      'agentcore',
      'bedrock-sonnet',
      { agentcore: { enabled: true, harnessArn: 'arn:aws:bedrock-agentcore:eu-west-1:1:harness/a' } },
      'eu.anthropic.claude-sonnet-4-6',
    ],
    ['codex', 'gpt-5', { allowVendorModels: false }, 'gpt-5'],
    ['opencode', 'mimo-v2.5-free', {}, 'opencode/mimo-v2.5-free'],
    ['cursor', 'gpt-6.2-sol', {}, 'gpt-6.2-sol'],
    ['opencode', 'big-pickle', {}, 'opencode/big-pickle'],
    ['codex', undefined, { allowVendorModels: false, defaultByHarness: { codex: 'gpt-5.5' } }, 'gpt-5.5'],
  ])('%s with %s and %j', (harness, model, settings, vendorId) => {
    expect(resolve(harness, model, settings).vendorId).toBe(vendorId);
  });

  test.each([
    ['claude-code', 'gpt-5', {}, 'not allowed'],
    ['claude-code', '--help', {}, 'unknown model'],
    ['claude-code', 'opus', { allowVendorModels: false }, 'unknown model'],
    ['shell', 'opus', {}, 'unknown model'],
    ['claude-code', undefined, inRegion('sa-east-1'), 'give the model "global.anthropic.claude-sonnet-4-6"'],
    ['opencode', 'bedrock-opus', inRegion('ap-northeast-1'), 'keeps requests near ap-northeast-1'],
    ['opencode', 'bedrock-opus', {}, 'Bedrock not configured'],
    ['agentcore', undefined, { agentcore: { enabled: true } }, 'AgentCore not configured'],
  ])('%s refuses %s with %j', (harness, model, settings, message) => {
    expect(() => resolve(harness, model, settings)).toThrow(message);
  });
});

test.each(['/etc/x', '../x', 'a/../../x', '.git/hooks', '~/..'])(
  'the config refuses %s as a place for files',
  (mcpConfig) => {
    expect(configSchema.safeParse({ harnesses: [{ name: 'x', command: ['x'], mcpConfig }] }).success).toBe(false);
  },
);

// The real AWS SDK, against a server on loopback that follows AgentCore's API model.
import { json } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { AWS_EVENTS, awsEvent } from '../support/aws-events';
import { promoted } from '../support/bundles';
import { ADMIN, ownPlane, usePlane } from '../support/plane';
import { startServer } from '../support/servers';

const ARN = 'arn:aws:bedrock-agentcore:eu-west-1:123456789012';
const SESSION = 'x-amzn-bedrock-agentcore-runtime-session-id';
const answers = [];
const aws = await startServer(async (request, response) => {
  request.body = await json(request);
  if (!/^AWS4-HMAC-SHA256 Credential=AKIDUMMY\/\d+\/eu-west-1\/bedrock-agentcore\//.test(request.headers.authorization))
    return refuse(403, 'AccessDeniedException')(response);
  if (request.headers[SESSION].length < 33) return refuse(400, 'ValidationException')(response);
  await answers.shift()(response, request);
});
afterAll(aws.close);

const refuse = (status, type) => (response) =>
  response.writeHead(status, { 'x-amzn-errortype': type, 'content-type': 'application/json' }).end('{"message":"no"}');
const stream = (events) => (response) =>
  response.writeHead(200, { 'content-type': AWS_EVENTS }).end(Buffer.concat(events.map((event) => awsEvent(...event))));
const block = (start, ...deltas) => [
  ...(start ? [['contentBlockStart', { contentBlockIndex: 0, start }]] : []),
  ...deltas.map((delta) => ['contentBlockDelta', { contentBlockIndex: 0, delta }]),
  ['contentBlockStop', { contentBlockIndex: 0 }],
];
const message = (role, content, stopReason) => [
  ['messageStart', { role }],
  ...content,
  ['messageStop', { stopReason }],
];
const USAGE = [
  'metadata',
  { usage: { inputTokens: 100, outputTokens: 20, totalTokens: 120 }, metrics: { latencyMs: 1 } },
];
const says = (text, stopReason = 'end_turn') => [...message('assistant', block(null, { text }), stopReason), USAGE];

const options = (agentcore) => ({
  env: { AWS_ENDPOINT_URL: aws.url, AWS_ACCESS_KEY_ID: 'AKIDUMMY', AWS_SECRET_ACCESS_KEY: 'dummy-secret' },
  config: { agentcore: { enabled: true, ...agentcore }, limits: { throttleBackoffSeconds: 0.1 } },
});
const plane = usePlane(
  options({
    harnessArn: `${ARN}:harness/coder`,
    planeExternalUrl: 'https://plane.example.com',
    gatewayUrl: 'https://gateway.example.com/mcp',
    gatewayArn: `${ARN}:gateway/tools`,
  }),
);
const agentcore = { harness: 'agentcore' };

test('a harness gets the task, skills and tools, and its stream becomes the transcript', async () => {
  const call = block(
    { toolUse: { toolUseId: 't', name: 'shell' } },
    { toolUse: { input: '{"command":' } },
    { toolUse: { input: '"ls"}' } },
  );
  const result = block({ toolResult: { toolUseId: 't', status: 'success' } }, { toolResult: [{ text: 'a.txt' }] });
  answers.push(async (response, { body }) => {
    const token = body.tools[0].config.remoteMcp.headers.Authorization.slice('Bearer '.length);
    const skills = await plane.call('skill.list', {}, token);
    stream([
      ...message('assistant', call, 'tool_use'),
      USAGE,
      ...message('user', result, 'tool_result'),
      ...says(`Saw ${skills[0].name}.`),
    ])(response);
  });
  const given = { model: 'bedrock-sonnet', skills: [{ name: 'review' }], config: await promoted(plane) };
  const run = await plane.run('/garden:weed', { ...agentcore, ...given });

  expect(run).toMatchObject({
    status: 'succeeded',
    summary: 'Saw review.',
    usage: { inputTokens: 200, outputTokens: 40, costUsd: expect.closeTo(0.00132, 8) },
  });
  expect(await plane.output(run.id, 'stdout')).toBe('> shell {"command":"ls"}\n  a.txt\nSaw review.\n');
  const { url, body } = aws.requests.at(-1);
  expect(decodeURIComponent(url)).toBe(`/harnesses/invoke?harnessArn=${ARN}:harness/coder`);
  expect(body).toMatchObject({
    messages: [{ role: 'user', content: [{ text: 'Weed the beds.' }] }],
    systemPrompt: [
      { text: expect.stringMatching(/graph of coding agents.*fence is oak.*Skill: varnish.*Skill: review/s) },
    ],
    model: { bedrockModelConfig: { modelId: 'eu.anthropic.claude-sonnet-4-6' } },
    tools: [
      { type: 'remote_mcp', config: { remoteMcp: { url: 'https://plane.example.com/mcp' } } },
      { type: 'agentcore_gateway', config: { agentCoreGateway: { gatewayArn: `${ARN}:gateway/tools` } } },
    ],
  });
  expect(await plane.call('mcp.list')).toEqual([{ name: 'agentcore-gateway' }]);
});

test('people and servers get names that AWS takes, and two people never the same', async () => {
  const mcpServers = [{ name: `docs.${'x'.repeat(90)}`, url: aws.url }];
  const actors = [];
  for (const user of ['a.b', 'a_b']) {
    answers.push(stream(says('Done.')));
    await plane.run('Go.', { ...agentcore, mcpServers }, (await plane.call('token.create', { user }, ADMIN)).token);
    const { actorId, tools } = aws.requests.at(-1).body;
    for (const name of [actorId, ...tools.map((tool) => tool.name)]) expect(name).toMatch(/^[a-z0-9][\w-]{0,63}$/);
    actors.push(actorId);
  }
  expect(actors[0]).not.toBe(actors[1]);
});

test('throttling, before or within the stream, is waited out in one session', async () => {
  const overloaded = ['runtimeClientError', { message: 'ThrottlingException: Too many requests' }, 'exception'];
  answers.push(
    refuse(429, 'ThrottlingException'),
    refuse(409, 'RetryableConflictException'),
    stream([['messageStart', { role: 'assistant' }], overloaded]),
    stream(says('At last.')),
  );
  expect(await plane.run('Go.', agentcore)).toMatchObject({ status: 'succeeded', attempt: 4, summary: 'At last.' });
  const [, second, third] = aws.requests.slice(-3);
  expect(JSON.stringify(second.body.messages)).toContain('Go.');
  expect(third.headers[SESSION]).toBe(second.headers[SESSION]);
});

test('a full context gets a new session and the task again, and the words of an answer decide nothing', async () => {
  const words = 'Error: unauthorized calls now get a 401.';
  answers.push(stream(says('Half way.', 'model_context_window_exceeded')), stream(says(words)));
  const run = await plane.run('Go.', { ...agentcore, retries: 1 });
  expect(run).toMatchObject({ status: 'succeeded', attempt: 2, summary: words });
  const [first, second] = aws.requests.slice(-2);
  expect(second.headers[SESSION]).not.toBe(first.headers[SESSION]);
  expect(JSON.stringify(second.body.messages)).toContain('Go.');
});

test.each([
  ['refused the key (403)', refuse(403, 'AccessDeniedException')],
  ['max_iterations_exceeded', stream(says('Half way.', 'max_iterations_exceeded'))],
  ['the stream ended', stream(says('Cut').slice(0, 2))],
])('fails with "%s"', async (reason, answer) => {
  answers.push(answer);
  expect(await plane.run('Go.', agentcore)).toMatchObject({
    status: 'failed',
    reason: expect.stringContaining(reason),
  });
});

test('a runtime may answer with JSON or a stream, and is stopped when its run is killed', async () => {
  const own = await ownPlane(options({ runtimeArn: `${ARN}:runtime/mine`, qualifier: 'prod' }));
  const reply = (type, body) => (response) => response.writeHead(200, { 'content-type': type }).end(body);
  answers.push(
    reply('application/json', '{"result":"Whole."}'),
    reply('text/event-stream', 'data: "In "\n\ndata: two\ndata: parts.\n\n'),
  );
  const run = await own.run('Go.', agentcore);
  expect(run).toMatchObject({ status: 'succeeded', summary: 'Whole.' });
  expect(run.usage.unpricedTokens).toBeGreaterThan(0);
  expect(aws.requests.at(-1).body.prompt).toBe('Go.');
  expect((await own.run('Go.', agentcore)).summary).toBe('In two\nparts.');

  answers.push(
    (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: "Busy.\\n"\n\n'),
    reply('application/json', '{}'),
  );
  const { id } = await own.create('Go.', agentcore);
  await own.untilOutput(id, 'Busy.');
  await own.call('run.kill', { runId: id });
  expect((await own.wait(id)).status).toBe('cancelled');
  expect(decodeURIComponent(aws.requests.at(-1).url)).toBe(
    `/runtimes/${ARN}:runtime/mine/stopruntimesession?qualifier=prod`,
  );
});

test('a runtime is told its task again at each later turn, since its session may have ended', async () => {
  const own = await ownPlane(options({ runtimeArn: `${ARN}:runtime/mine` }));
  const done = (response) => response.writeHead(200, { 'content-type': 'text/plain' }).end('Done.');
  const asked = aws.requests.length;
  const instructing = async (response, { headers }) => {
    await own.call('run.instruct', { runId: headers[SESSION].slice(0, -37), prompt: 'Water them too.' });
    done(response);
  };
  answers.push(instructing, done, done);
  const run = await own.run('Plant the beans.', agentcore);
  const followUp = await own.call('run.followup', { runId: run.id, prompt: 'Pick them.' });
  expect((await own.wait(followUp.id)).status).toBe('succeeded');
  const requests = aws.requests.slice(asked);
  expect(requests.map(({ body }) => body.prompt)).toEqual([
    'Plant the beans.',
    expect.stringMatching(/<earlier>\nPlant the beans\.\n<\/earlier>\n\nWater them too\.$/),
    expect.stringMatching(/<earlier>\nPlant the beans\.\n<\/earlier>\n\nPick them\./),
  ]);
  expect(new Set(requests.map(({ headers }) => headers[SESSION])).size).toBe(1);
});

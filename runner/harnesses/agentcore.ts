import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import type { Readable } from 'node:stream';
import type {
  HarnessTool,
  InvokeHarnessCommandInput,
  InvokeHarnessStreamOutput,
} from '@aws-sdk/client-bedrock-agentcore';
import type { AgentCoreConfig } from '../../core/config/harnesses';
import { messageOf } from '../../core/errors';
import { sha256 } from '../../core/host/ids';
import { readUpTo } from '../../core/host/streams';
import { parseJson } from '../../core/json';
import { MAX } from '../../core/limits';
import { SHORTAGE_HEADER, type Shortage } from '../proxy/contract';
import type { BuiltIn, Turn } from './harness';
import type * as Sdk from './programs/agentcore';
import { AGENT } from './shared/facts';
import { credentialsFor } from './shared/logins';
import { programPath } from './shared/programs';
import { skillsOf } from './shared/skills';
import { type Supervisor, supervised } from './shared/supervisor';
import { textOf } from './shared/transcript';

const STOP_SESSION_MS = 3000;
const STATUS_OF_ERROR: Record<string, number> = {
  ThrottlingException: 429,
  ServiceQuotaExceededException: 429,
  RetryableConflictException: 429,
};

interface Call {
  agent: Supervisor;
  sdk: typeof Sdk;
  client: Sdk.BedrockAgentCoreClient;
  config: AgentCoreConfig;
  runtimeSessionId: string;
  systemText: string;
  prompt: string;
  abortSignal: AbortSignal;
}

/** The agent runs in AWS and has no view of the workspace. Its answer is the summary. */
export const agentcore: BuiltIn = {
  facts: {
    ...AGENT,
    name: 'agentcore',
    only: 'job',
    defaultModel: 'agentcore',
    credentials: [],
    keyless: true,
    aws: true,
    login: {
      how: 'Run "aws configure export-credentials | metaprompt login agentcore".',
      fields: {
        AccessKeyId: 'AWS_ACCESS_KEY_ID',
        SecretAccessKey: 'AWS_SECRET_ACCESS_KEY',
        SessionToken: 'AWS_SESSION_TOKEN',
      },
    },
  },

  run: supervised(async (agent, turn) => {
    const config = turn.spec.agentcore as AgentCoreConfig;
    const sdk: typeof Sdk = createRequire(programPath('agentcore'))('./agentcore.cjs');
    const skills = Object.entries({ ...Object.fromEntries(turn.bundle?.skills ?? []), ...(await skillsOf(turn)) }).map(
      ([name, text]) => `# Skill: ${name}\n\n${text}`,
    );
    const ended = new AbortController();
    const call: Call = {
      agent,
      sdk,
      config,
      client: await clientFor(sdk, turn),
      // AWS wants 33 characters or more.
      runtimeSessionId: turn.resume ?? `${turn.spec.identity.METAPROMPT_RUN_ID}-${randomUUID()}`,
      systemText: [turn.spec.systemText, ...skills].join('\n\n'),
      prompt: promptOf(turn),
      abortSignal: AbortSignal.any([turn.signal, ended.signal]),
    };
    if (!config.planeExternalUrl && config.attachPlaneMcp)
      agent.transcript.note("the agent has none of the plane's tools, as agentcore.planeExternalUrl is not set");

    async function work(): Promise<void> {
      try {
        await (config.harnessArn ? invokeHarness(call) : invokeRuntime(call));
      } catch (error) {
        const { name, $metadata } = error as Error & { $metadata?: { httpStatusCode?: number } };
        const status = STATUS_OF_ERROR[name] ?? $metadata?.httpStatusCode;
        // A 424 passes on the agent's own failure, and only its words say which.
        agent.fail({ status: status === 424 ? undefined : status, message: `${name}: ${messageOf(error)}` });
      }
      if (call.abortSignal.aborted) await stopSession(call);
    }
    return agent.meter.estimateDuring(
      call.systemText + call.prompt,
      agent.watch(work, () => ended.abort()),
    );
  }),
};

/** AWS ends a session that is idle, old or unhealthy, and starts an empty one under the same id without a word. */
function promptOf({ recap, prompt }: Turn): string {
  if (!recap) return prompt;
  return `In case your session has ended meanwhile, this is what you were told before. Do not repeat work that you have done.\n<earlier>\n${recap.prompt}\n</earlier>\n\n${prompt}`;
}

interface SdkRequest {
  method: string;
  path: string;
  query?: Record<string, string>;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

/** Its requests go to the model proxy, which has the real keys and signs them again. */
async function clientFor(sdk: typeof Sdk, turn: Turn): Promise<Sdk.BedrockAgentCoreClient> {
  const { AWS_REGION: region, AWS_ACCESS_KEY_ID: accessKeyId = '' } = (await credentialsFor(turn)).env;
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  async function handle(
    { method, path, query, headers, body }: SdkRequest,
    { abortSignal = turn.signal } = {},
  ): Promise<object> {
    const bytes = typeof body === 'object' ? Buffer.copyBytesFrom(body) : Buffer.from(body ?? '');
    const search = String(new URLSearchParams(query));
    const request = { method, path: search ? `${path}?${search}` : path, headers, body: bytes };
    const answer = await turn.proxy.send('agentcore', request, abortSignal);
    const shortage = answer.headers[SHORTAGE_HEADER] as Shortage | undefined;
    if (shortage) turn.outOfBudget(shortage);
    return { response: { statusCode: answer.status, headers: answer.headers, body: answer.body } };
  }
  return new sdk.BedrockAgentCoreClient({
    region,
    endpoint: 'http://upstream.invalid',
    credentials: { accessKeyId, secretAccessKey: accessKeyId },
    requestHandler: { handle },
    // A second try could run the task twice.
    maxAttempts: 1,
  });
}

/** The agent is elsewhere, so it reaches each server directly. */
function remoteServers({
  agent: { turn },
  config,
}: Call): { name: string; url: string; headers?: Record<string, string> }[] {
  const plane = config.attachPlaneMcp && config.planeExternalUrl?.replace(/(\/mcp)?\/*$/, '/mcp');
  return [
    ...(plane ? [{ name: 'plane', url: plane, secret: turn.token }] : []),
    ...turn.spec.mcpServers.filter(({ name }) => !(config.gatewayArn && name === config.gatewayName)),
  ].map(({ name, url, secret }) => ({
    name,
    url,
    headers: secret ? { Authorization: `Bearer ${secret}` } : undefined,
  }));
}

/** As AWS takes one for a tool or an actor. A name that has to change gets a hash, or two people could share a memory. */
function awsName(name: string): string {
  if (/^[a-z0-9][\w-]{0,63}$/i.test(name)) return name;
  return `${sha256(name).slice(0, 12)}-${name.replace(/[^\w-]/g, '_').slice(0, 51)}`;
}

function harnessRequest(call: Call): InvokeHarnessCommandInput {
  const { config, runtimeSessionId, systemText, agent } = call;
  const { harnessArn, qualifier, gatewayArn, awsSkillPaths, allowedTools, maxIterations, maxTokens, timeoutSeconds } =
    config;
  const { model, identity } = agent.turn.spec;
  const tools: HarnessTool[] = remoteServers(call).map(({ name, ...remoteMcp }) => ({
    type: 'remote_mcp',
    name: awsName(name),
    config: { remoteMcp },
  }));
  if (gatewayArn)
    tools.push({
      type: 'agentcore_gateway',
      name: awsName(config.gatewayName),
      config: { agentCoreGateway: { gatewayArn } },
    });
  if (config.enableBrowser) tools.push({ type: 'agentcore_browser', name: 'browser' });
  if (config.enableCodeInterpreter) tools.push({ type: 'agentcore_code_interpreter', name: 'code_interpreter' });
  return {
    ...{ harnessArn, qualifier, runtimeSessionId, allowedTools, maxIterations, maxTokens, timeoutSeconds },
    actorId: awsName(identity.METAPROMPT_OWNER ?? ''),
    messages: [{ role: 'user', content: [{ text: call.prompt }] }],
    systemPrompt: [{ text: systemText }],
    model: model?.vendorId ? { bedrockModelConfig: { modelId: model.vendorId } } : undefined,
    tools: tools.length ? tools : undefined,
    skills: awsSkillPaths.length ? [{ awsSkills: { paths: awsSkillPaths } }] : undefined,
  };
}

async function invokeHarness(call: Call): Promise<void> {
  const { agent, client, sdk, abortSignal } = call;
  const { stream = [] } = await client.send(new sdk.InvokeHarnessCommand(harnessRequest(call)), { abortSignal });
  agent.remember(call.runtimeSessionId);
  const converse = converseReader(agent);
  for await (const event of stream) converse.read(event);
  if (converse.stopReason === 'end_turn' || converse.stopReason === 'stop_sequence') agent.succeed();
  else
    agent.fail({ message: `the agent stopped before it had finished (${converse.stopReason ?? 'the stream ended'})` });
}

/** Reads events in the form of Bedrock's ConverseStream. */
function converseReader(agent: Supervisor): { read(event: InvokeHarnessStreamOutput): void; stopReason?: string } {
  const { transcript } = agent;
  let block: { id?: string; name?: string; failed?: boolean; text: string } | undefined;
  return {
    read({ messageStart, contentBlockStart, contentBlockDelta, contentBlockStop, messageStop, metadata }) {
      agent.heard();
      const { toolUse, toolResult } = contentBlockStart?.start ?? {};
      if (toolUse ?? toolResult)
        block = {
          id: (toolUse ?? toolResult)?.toolUseId,
          name: toolUse?.name,
          failed: toolResult?.status === 'error',
          text: '',
        };
      const delta = contentBlockDelta?.delta;
      if (delta?.text) transcript.delta(delta.text);
      else if (block && block.text.length < MAX.eventLineCharacters)
        block.text += delta?.toolUse?.input ?? textOf(delta?.toolResult);
      if (contentBlockStop && block?.name) transcript.toolCall(block.id, block.name, parseJson(block.text));
      else if (contentBlockStop && block) transcript.toolResult(block.id, block.text, block.failed);
      if (contentBlockStop) block = undefined;
      if (messageStart ?? messageStop) this.stopReason = messageStop?.stopReason;
      const usage = metadata?.usage;
      if (usage)
        agent.meter.count(undefined, {
          ...usage,
          cacheReadTokens: usage.cacheReadInputTokens,
          cacheWriteTokens: usage.cacheWriteInputTokens,
        });
    },
  };
}

/** A runtime holds the user's own code, so its answer may be text, JSON or a stream of either. */
async function invokeRuntime(call: Call): Promise<void> {
  const { agent, client, sdk, config, runtimeSessionId, abortSignal } = call;
  const { spec } = agent.turn;
  const { qualifier, runtimeArn: agentRuntimeArn, memoryArn, memoryNamespace } = config;
  const actorId = awsName(spec.identity.METAPROMPT_OWNER ?? '');
  const payload = JSON.stringify({
    prompt: call.prompt,
    system: call.systemText,
    model: spec.model?.vendorId,
    mcpServers: remoteServers(call),
    actorId,
    memoryArn,
    memoryNamespace,
  });
  const request = {
    agentRuntimeArn,
    qualifier,
    runtimeSessionId,
    payload,
    contentType: 'application/json',
    accept: 'text/event-stream, application/json',
  };
  const { response, contentType } = await client.send(new sdk.InvokeAgentRuntimeCommand(request), { abortSignal });
  agent.remember(runtimeSessionId);

  const converse = converseReader(agent);
  const streamed = contentType?.includes('text/event-stream');
  function read(text: string): void {
    const value = parseJson<string | Record<string, unknown>>(text) ?? text;
    if (typeof value !== 'object') agent.transcript.delta(String(value));
    else if (value.error) agent.fail({ message: textOf(value.error) });
    else if (value.event) converse.read(value.event as InvokeHarnessStreamOutput);
    else {
      const answer = value.result ?? value.response ?? value.output ?? (streamed ? undefined : value);
      agent.transcript.text(textOf((answer as { content?: unknown } | undefined)?.content ?? answer));
    }
  }
  const tooLong = new Error(`its answer has a part of over ${MAX.eventLineCharacters} characters`);
  const body = (response as Readable).on('data', () => agent.heard());
  if (streamed) {
    const parser = sdk.createEventParser({
      maxBufferSize: MAX.eventLineCharacters,
      onEvent: ({ data }) => read(data),
      onError({ type }) {
        if (type === 'max-buffer-size-exceeded') throw tooLong;
      },
    });
    for await (const chunk of body.setEncoding('utf8')) parser.feed(chunk);
    parser.feed('\n\n');
  } else {
    const whole = await readUpTo(body, MAX.eventLineCharacters);
    if (!whole) throw tooLong;
    read(whole.toString());
  }
  agent.succeed();
}

/** Hanging up does not stop a runtime's agent, which would go on spending. */
async function stopSession({ agent, client, sdk, config, runtimeSessionId }: Call): Promise<void> {
  if (config.harnessArn) return;
  const command = new sdk.StopRuntimeSessionCommand({
    agentRuntimeArn: config.runtimeArn,
    qualifier: config.qualifier,
    runtimeSessionId,
  });
  await client
    .send(command, { abortSignal: AbortSignal.timeout(STOP_SESSION_MS) })
    .catch((error) => agent.transcript.note(`cannot stop the AgentCore session: ${messageOf(error)}`));
}

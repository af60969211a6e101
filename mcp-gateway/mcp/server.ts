// Serves MCP clients, of revision 2026-07-28 and of those before it. No session is kept, so any replica can take any request.
import { toNodeHandler } from '@modelcontextprotocol/node';
import {
  type CallToolResult,
  createMcpHandler,
  isLegacyRequest,
  type ListToolsResult,
  type McpHttpHandler,
  ProtocolError,
  ProtocolErrorCode,
  Server,
  WebStandardStreamableHTTPServerTransport,
} from '@modelcontextprotocol/server';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/server/validators/ajv';
import type { Request, Response } from 'express';
import { messageOf } from '../../core/errors';
import { WANTS_STRUCTURED_CONTENT } from '../../core/protocol/structured-content';
import { version } from '../../package.json';
import { failureOf } from '../routes/http';
import { findTool } from '../tools';
import { runTool } from './dispatch';
import { instructionsFor } from './instructions';
import { listChosen } from './listing';
import { Page } from './pages';
import type { Tool, ToolCall } from './tool';

/** Some CLIs give up on a tool call after 30 s. */
const MAX_WAIT_MS = 24_000;

export const SERVER_INFO = { name: 'metaprompt', version };

// Building a validator takes longer than most calls.
const jsonSchemaValidator = new AjvJsonSchemaValidator();

export function serveMcpClient(given: ToolCall, prefix: string, request: Request, response: Response): Promise<void> {
  const call = { ...given, isMcpClient: true, maxWaitMs: MAX_WAIT_MS };
  const makeServer = (): Server => serverFor(call, prefix, request, response);
  const fetch: McpHttpHandler['fetch'] = async (webRequest, options) => {
    if (!(await isLegacyRequest(webRequest, request.body)))
      return createMcpHandler(makeServer, { legacy: 'reject' }).fetch(webRequest, options);
    // The SDK's own fallback answers with an event stream, where our relays and older clients read plain JSON.
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: undefined,
      enableJsonResponse: true,
    });
    const server = makeServer();
    response.once('close', () => void server.close());
    await server.connect(transport);
    return transport.handleRequest(webRequest, options);
  };
  return toNodeHandler({ fetch })(request, response, request.body);
}

function serverFor(call: ToolCall, prefix: string, request: Request, response: Response): Server {
  const instructions = instructionsFor(call, prefix);
  const server = new Server(SERVER_INFO, { capabilities: { tools: {} }, instructions, jsonSchemaValidator });

  function reasonOf(error: unknown): string {
    const { status, message } = failureOf(call, error);
    // A cut connection makes the runner's proxy send the request again, so the agent never sees the outage.
    if (status === 503 && call.requestKey) response.destroy();
    return `${status}: ${message}`;
  }

  server.setRequestHandler('tools/list', async () => {
    try {
      return { tools: (await listChosen(call, prefix)) as ListToolsResult['tools'] };
    } catch (error) {
      throw new ProtocolError(ProtocolErrorCode.InternalError, reasonOf(error));
    }
  });
  server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) => {
    const tool = toolOrRpcError(params.name, prefix);
    // One request can be a batch of calls.
    const requestKey = call.requestKey && `${call.requestKey} ${mcpReq.id}`;
    try {
      const value = await runTool(tool, params.arguments, { ...call, requestKey });
      return resultOf(value, !!request.get(WANTS_STRUCTURED_CONTENT));
    } catch (error) {
      return { isError: true, content: [{ type: 'text', text: reasonOf(error) }] };
    }
  });
  return server;
}

/** The first text is the tool's value. A second has what goes with a page of a list. */
function resultOf(answer: unknown, isStructured: boolean): CallToolResult {
  const { value, more } = answer instanceof Page ? answer : { value: answer, more: {} };
  const [text = 'null', after] = [value, more].map((part) => JSON.stringify(part));
  const content = (after === '{}' ? [text] : [text, `${after}`]).map((text) => ({ type: 'text' as const, text }));
  return isStructured ? { content, structuredContent: { result: JSON.parse(text), ...more } } : { content };
}

function toolOrRpcError(name: string, prefix: string): Tool {
  try {
    return findTool(name, prefix);
  } catch (error) {
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, messageOf(error));
  }
}

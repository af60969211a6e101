import { type NextFunction, type Request, type Response, Router } from 'express';
import { z } from 'zod';
import type { Caller } from '../../core/access/callers';
import type { ToolChoice } from '../../core/harnesses/tool-choice';
import { parseToolChoice } from '../../core/harnesses/tool-groups';
import { parseOrRefuse } from '../../core/schema';
import type { Authenticate } from '../auth/authenticate';
import { challengeOf } from '../auth/resource-metadata';
import type { Gateway } from '../context';
import { failureOf, refuseOtherSites, signalFor } from '../routes/http';
import { readRequest } from '../routes/request-body';
import { findTool } from '../tools';
import { runTool } from './dispatch';
import { instructionsFor } from './instructions';
import { listAll } from './listing';
import { SERVER_INFO, serveMcpClient } from './server';
import type { ToolCall } from './tool';

const METHOD_NOT_FOUND = -32601;

const rpcRequest = z.object({ method: z.string(), params: z.record(z.string(), z.unknown()).optional() });
const toolCall = z.object({ name: z.string(), arguments: z.unknown().optional() });

/** With a `prefix`, it offers only the tools whose names start with it. */
export function mcpRoutes(gateway: Gateway, authenticate: Authenticate, prefix = ''): Router {
  const router = Router();
  router.use(async (request, response, next) => {
    refuseOtherSites(gateway, request);
    response.locals.caller = await authenticate(request);
    next();
  });
  router.post('/', readRequest, (request, response) => {
    const { caller } = response.locals;
    const call: ToolCall = {
      ...gateway,
      caller,
      signal: signalFor(gateway, response),
      toolChoice: toolChoiceOf(caller, request),
      requestKey: request.get('idempotency-key'),
    };
    return request.headers.accept?.includes('text/event-stream')
      ? serveMcpClient(call, prefix, request, response)
      : serveBareCall(call, prefix, request, response);
  });
  router.all('/', (_request, response) =>
    response
      .status(405)
      .set('allow', 'POST')
      .json(rpcError(null, 405, 'use POST')),
  );
  router.use((error: unknown, request: Request, response: Response, _next: NextFunction) => {
    const { status, message, path } = failureOf(gateway, error);
    if (status === 401) response.set('www-authenticate', challengeOf(gateway.config, request));
    response.status(status).json(rpcError(idOf(request), status, message, path && { path }));
  });
  return router;
}

/** A run has what its launch gave it. A person's client asks with `?tools=`. */
function toolChoiceOf({ run }: Caller, request: Request): ToolChoice | undefined {
  if (run) return run.definition.tools;
  const { tools } = request.query;
  return tools === undefined ? undefined : parseToolChoice(String(tools));
}

function idOf(request: Request): string | number | null {
  const id: unknown = request.body?.id;
  return typeof id === 'string' || typeof id === 'number' ? id : null;
}

function rpcError(id: unknown, code: number, message: string, data?: object): object {
  return { jsonrpc: '2.0', id, error: { code, message, data } };
}

/** Plain JSON-RPC with no handshake, where the HTTP status tells what went wrong. */
async function serveBareCall(call: ToolCall, prefix: string, request: Request, response: Response): Promise<void> {
  const { method, params } = parseOrRefuse(rpcRequest, request.body ?? {});
  const answer = (result: object): void => void response.json({ jsonrpc: '2.0', id: idOf(request), result });
  if (method === 'tools/call') {
    const { name, arguments: args } = parseOrRefuse(toolCall, params ?? {});
    answer({ content: [{ type: 'text', text: JSON.stringify(await runTool(findTool(name, prefix), args, call)) }] });
  } else if (method === 'tools/list') answer({ tools: listAll(call, prefix) });
  else if (method === 'initialize')
    answer({
      protocolVersion: '2024-11-05',
      serverInfo: SERVER_INFO,
      capabilities: { tools: {} },
      instructions: instructionsFor(call, prefix),
    });
  else if (method === 'ping') answer({});
  else if (method.startsWith('notifications/')) response.status(204).end();
  else response.json(rpcError(idOf(request), METHOD_NOT_FOUND, 'method not found; use tools/list or tools/call'));
}

import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { messageOf } from '../../core/errors';
import type { ToolChoice } from '../../core/harnesses/tool-choice';
import { parseJson } from '../../core/json';
import { Client, type ClientOptions } from '../client';
import { Bridge } from '../mcp/bridge';
import type { Message, Reply } from '../mcp/messages';

/** Serves the plane's tools on stdio. Nothing but MCP messages goes to stdout. */
export async function mcp(flags: ClientOptions & { tokenFile?: string; tools?: ToolChoice }): Promise<void> {
  const token = flags.tokenFile ? readFileSync(flags.tokenFile, 'utf8') : flags.token;
  const bridge = new Bridge(new Client({ ...flags, token }), flags.tools);
  const underWay = new Map<unknown, AbortController>();
  const print = (reply: object): void => void process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...reply })}\n`);

  async function relay(line: string): Promise<void> {
    const message = parseJson<Message | null>(line);
    if (message === undefined) return print({ id: null, error: { code: -32700, message: 'that line is not JSON' } });
    const { id, method, params } = message ?? {};
    if (method === 'notifications/cancelled') underWay.get(params?.requestId)?.abort();
    // The plane keeps no session, so it has no use for notifications.
    if (!message || id === undefined || method === undefined) return;
    const cancelled = new AbortController();
    underWay.set(id, cancelled);
    const replies = await bridge
      .answer(message, cancelled.signal)
      .catch((error): Reply[] => [{ error: { code: -32000, message: messageOf(error) } }]);
    underWay.delete(id);
    if (!cancelled.signal.aborted) for (const reply of replies) print(reply.method ? reply : { ...reply, id });
  }

  for await (const line of createInterface({ input: process.stdin })) if (line.trim()) void relay(line);
}

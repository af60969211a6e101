import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { messageOf } from '../../core/errors';
import { WANTS_STRUCTURED_CONTENT } from '../../core/protocol/structured-content';
import type { Client } from '../client';
import { headersFor, type Message, type Reply } from './messages';

/** Less than the time after which most clients give up on a call. */
const RESTART_MS = 50_000;

/** Passes an MCP client's requests to the plane, and rides out a restart. */
export class PlaneLink {
  wantsStructuredContent = false;
  private reached = false;

  constructor(
    private readonly client: Client,
    private readonly query: string,
  ) {}

  /** For work that reaches the plane in another way, and would not wait for a restart. */
  async untilUp(signal: AbortSignal): Promise<void> {
    await this.send({ jsonrpc: '2.0', id: 0, method: 'ping' }, signal);
  }

  /** The answer, after any notifications that go with it. */
  async send(message: Message, signal: AbortSignal): Promise<Reply[]> {
    const { client } = this;
    const body = JSON.stringify(message);
    const headers = {
      authorization: `Bearer ${client.token}`,
      accept: 'application/json, text/event-stream',
      'content-type': 'application/json',
      // The key keeps a call that is sent again from acting twice.
      'idempotency-key': randomUUID(),
      ...headersFor(message),
      ...(this.wantsStructuredContent && { [WANTS_STRUCTURED_CONTENT]: '1' }),
    };
    for (let giveUpAt: number | undefined; ; await sleep(300, undefined, { signal })) {
      try {
        const answer = await fetch(`${client.url}/mcp${this.query}`, { method: 'POST', headers, body, signal });
        if ([502, 503, 504].includes(answer.status)) throw new Error(`it answered ${answer.status}`);
        const replies = await repliesIn(answer);
        this.reached = true;
        return replies;
      } catch (error) {
        giveUpAt ??= Date.now() + RESTART_MS;
        if (this.reached && Date.now() < giveUpAt) continue;
        const advice = client.isLocal ? '; start it with "metaprompt up --detach"' : '';
        throw new Error(
          `cannot reach the plane at ${client.url} (${messageOf((error as Error).cause ?? error)})${advice}`,
        );
      }
    }
  }
}

/** Only a subscription is answered with a stream. It ends at once, as the plane announces no changes. */
async function repliesIn(answer: Response): Promise<Reply[]> {
  if (!answer.headers.get('content-type')?.startsWith('text/event-stream')) return [(await answer.json()) as Reply];
  const replies: Reply[] = [];
  createParser({ onEvent: ({ data }) => replies.push(JSON.parse(data)) }).feed(await answer.text());
  return replies;
}

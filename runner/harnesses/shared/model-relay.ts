import type { ServerResponse } from 'node:http';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { REFUSAL_HEADER } from '../../../core/host/outbound';
import { readBody } from '../../../core/host/streams';
import { parseJson } from '../../../core/json';
import { MAX } from '../../../core/limits';
import { whileOpen } from '../../network/outbound-proxy';
import { ByteGate } from '../../proxy/byte-gate';
import { LOGIN_FAULT_HEADER, type ModelAnswer, SHORTAGE_HEADER, type Shortage } from '../../proxy/contract';
import { refusal } from '../../proxy/forward';
import { routeOf } from '../../proxy/routes';
import type { HarnessContext } from '../harness';
import { type Fault, retryAfterOf } from './faults';

/** Requests wait for the limiter with their bodies in memory, so only this many bytes of them are read at once. */
const bodies = new ByteGate(MAX.uploadBytes);
/** What a body of no stated length counts for. */
const UNSTATED_BYTES = MAX.uploadBytes / 16;

/** Receives news of a CLI's model requests as they pass the relay. */
export interface Watcher {
  turn: HarnessContext;
  heard(): void;
  /** Returns whether the CLI is being stopped for it. */
  retrying(fault: Fault): boolean;
  atEnd(cleanUp: () => void): void;
  /** The wait that the vendor's latest answer asked for. A CLI that gives up does not pass it on. */
  askedToWaitMs?: number;
}

/** For a CLI that a person drives, which is not stopped for its vendor's errors. */
export function unwatched(turn: HarnessContext): Watcher {
  return { turn, heard() {}, retrying: () => false, atEnd() {} };
}

export interface RelayOptions {
  /** The CLI tells of its vendor's errors itself, so they are only passed on. */
  reportsFaults?: boolean;
  /** The CLI may keep only the host and port of its URL. */
  atRoot?: boolean;
  /** A request for a completion is on its way. */
  onRequest?(path: string): void;
  /** The model has begun to answer such a request. */
  onAnswer?(path: string, answer: Readable): void;
}

/**
 * Returns the base URL at which commands reach one of the model proxy's upstreams. The traffic is
 * watched on its way, since some CLIs say nothing while the model works, and wait out a rate limit in silence.
 */
export function relayModel(agent: Watcher, upstream: string, options: RelayOptions = {}): string {
  const { turn } = agent;
  const { url, close } = turn.serve(async (request, response, path) => {
    const { method = 'GET', headers } = request;
    const gone = whileOpen(response);
    const generates = routeOf(method, path) === 'metered';
    const bytes = headers['transfer-encoding'] ? UNSTATED_BYTES : Number(headers['content-length'] ?? 0);
    const answer = await bodies.during(Math.min(bytes, MAX.uploadBytes), async () => {
      const body = await readBody(request, MAX.uploadBytes);
      if (!body) return refusal(413, `the request is over the limit of ${MAX.uploadBytes} bytes`);
      if (generates) options.onRequest?.(path);
      return turn.proxy.send(upstream, { method, path, headers, body }, gone);
    });
    if (gone.aborted) return;

    // As with a refused host, the agent can go on without what it asked for.
    const refused = answer.headers[REFUSAL_HEADER];
    if (refused) {
      turn.log.print('system', String(refused));
      return pass(answer, response);
    }
    const shortage = answer.headers[SHORTAGE_HEADER] as Shortage | undefined;
    // A CLI that is being stopped hears nothing, so that it does not take the prompt back out of its history.
    if (shortage && turn.outOfBudget(shortage)) return;
    if (generates) agent.askedToWaitMs = retryAfterOf(answer.headers['retry-after']?.toString());
    const isFault = generates && answer.status >= 300 && !shortage && !options.reportsFaults;
    // No CLI passes on why the proxy has no login.
    if (isFault || answer.headers[LOGIN_FAULT_HEADER]) return judge(agent, answer, response);
    if (generates && answer.status < 300) {
      answer.body.on('data', () => agent.heard());
      options.onAnswer?.(path, answer.body);
    }
    pass(answer, response);
  }, options.atRoot);
  agent.atEnd(close);
  return url;
}

function pass({ status, headers, body }: ModelAnswer, response: ServerResponse): void {
  response.writeHead(status, headers).flushHeaders();
  body.on('error', () => response.destroy()).pipe(response);
}

async function judge(agent: Watcher, answer: ModelAnswer, response: ServerResponse): Promise<void> {
  const { status, headers } = answer;
  const body = await buffer(answer.body);
  const text = agent.turn.log.masker.mask(body.toString());
  const error = [parseJson<{ error?: { message?: unknown } }>(text)].flat()[0]?.error;
  const fault = {
    status,
    message: typeof error?.message === 'string' ? error.message : text,
    details: text,
  };
  if (!agent.retrying(fault)) response.writeHead(status, headers).end(body);
}

import { randomUUID } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '../../core/errors';
import { sha256 } from '../../core/host/ids';
import { readBody, sendJson } from '../../core/host/streams';
import { MAX } from '../../core/limits';
import { WANTS_STRUCTURED_CONTENT } from '../../core/protocol/structured-content';
import { mintedTokenIn } from '../attempt/held-secrets';
import type { OutboundProxy } from '../network/outbound-proxy';
import type { PlaneClient } from '../plane-client';

const PASSED_ON = [
  'authorization',
  'accept',
  'content-type',
  'content-encoding',
  'mcp-protocol-version',
  'mcp-method',
  'mcp-name',
  'origin',
  'idempotency-key',
  WANTS_STRUCTURED_CONTENT,
];

/** `path` is what follows the handler's own URL. */
export type Handler = (request: IncomingMessage, response: ServerResponse, path: string) => Promise<void>;

/**
 * What a run's commands can reach: the plane's tools and git endpoint, relays, and the outbound
 * proxy. A call that meets a missing plane is held and sent again, so an agent never sees a restart.
 */
export class ChildServer {
  readonly server: Server;
  /** Hears of a credential that the run has minted, before the run does. */
  onMinted?: (token: string) => void;
  private readonly underWay = new Map<ServerResponse, Promise<void>>();
  private readonly withheld = new WeakSet<ServerResponse>();
  private readonly handlers = new Map<string, Handler>();
  /** The handler that also gets the paths that nothing else has. */
  private atRoot = '';

  constructor(
    private readonly plane: PlaneClient,
    private readonly harnessToken: string,
    proxy?: OutboundProxy,
  ) {
    this.server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) => {
      const { url = '' } = request;
      if (url === '/healthz') return sendJson(response, 200, { ok: true, child: true });
      if (url.startsWith('http://') && proxy) return void proxy.forward(request, response);
      const isForPlane = /^\/(mcp$|jj$|git\/repos\/\w|git\/runs\/\w)/.test(url);
      const [, name = isForPlane ? '' : this.atRoot, below = url] = /^\/relay\/([^/?]+)(.*)/.exec(url) ?? [];
      const handler = this.handlers.get(name);
      if (handler)
        return void handler(request, response, below).catch((error) =>
          response.headersSent ? response.destroy() : sendError(response, 502, messageOf(error)),
        );
      if (!isForPlane || /(\.|%2e){2}[/\\]/i.test(url))
        return sendError(response, 404, 'not found; tools are at POST /mcp');
      const relaying = this.relay(request, response).catch(() => void response.destroy());
      this.underWay.set(response, relaying);
      void relaying.then(() => this.underWay.delete(response));
    });
    if (proxy) this.server.on('connect', (request, client, head) => void proxy.tunnel(request, client, head));
  }

  /** Returns the path at which the handler answers. */
  serve(name: string, handler: Handler, atRoot = false): string {
    if (atRoot) this.atRoot = name;
    this.handlers.set(name, handler);
    return `/relay/${name}`;
  }

  withdraw(name: string): void {
    this.handlers.delete(name);
  }

  /** Answers 401 itself unless the request has the run's token. */
  admits(request: IncomingMessage, response: ServerResponse): boolean {
    if (sha256(request.headers.authorization?.replace(/^bearer +/i, '') ?? '') === sha256(this.harnessToken))
      return true;
    sendError(response, 401, 'send "Authorization: Bearer $METAPROMPT_RUN_TOKEN"');
    return false;
  }

  get isBusy(): boolean {
    return this.underWay.size > 0;
  }

  /** Resolves once the calls that are under way have been answered. */
  async idle(): Promise<void> {
    await Promise.all(this.underWay.values());
  }

  /** The calls that are under way reach the plane, but their caller hears nothing. */
  withholdAnswers(): void {
    for (const response of this.underWay.keys()) this.withheld.add(response);
  }

  private async relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url: path = '' } = request;
    if (!this.admits(request, response)) return;
    const gone = new AbortController();
    response.once('close', () => response.writableFinished || gone.abort());
    const given = Object.entries(request.headers).filter(([name]) => PASSED_ON.includes(name));
    const headers = { 'idempotency-key': randomUUID(), ...Object.fromEntries(given) };
    const body = await readBody(request, MAX.uploadBytes);
    if (!body) return sendError(response, 400, `the request is over the limit of ${MAX.uploadBytes} bytes`);

    // A tool's answer is read whole before any of it is passed on, so that one cut short can be asked for again.
    const { answer, whole } = await this.plane.persist(
      { method, path, headers, body, signal: gone.signal },
      async (answer) => ({
        answer,
        whole: path.startsWith('/git/') ? undefined : await buffer(answer),
      }),
    );
    const minted = whole && mintedTokenIn(whole);
    if (minted) this.onMinted?.(minted);
    if (whole && this.withheld.has(response)) return;
    const type = answer.headers['content-type'];
    response.writeHead(answer.statusCode ?? 502, type ? { 'content-type': type } : {});
    if (whole) response.end(whole);
    else answer.on('error', () => response.destroy()).pipe(response);
    await new Promise((resolve) => (response.closed ? resolve(undefined) : response.once('close', resolve)));
  }
}

function sendError(response: ServerResponse, code: number, message: string): void {
  sendJson(response, code, { jsonrpc: '2.0', id: null, error: { code, message } });
}

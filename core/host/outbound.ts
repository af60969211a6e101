import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { Agent, type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import { connect, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Duplex, Readable } from 'node:stream';
import type { SecureContext } from 'node:tls';
import { getProxyForUrl } from 'proxy-from-env';
import { getOrAdd } from '../collections';
import { covers, type Endpoint, endpointOf, isLoopback, isPublicAddress } from '../network/addresses';
import type { SandboxPlan } from '../protocol/runner';
import { readIfPresent } from './files';

export class Blocked extends Error {}

export interface HostRules extends Pick<SandboxPlan, 'allowHosts' | 'denyHosts'> {
  /** The URL of the cluster's egress proxy, which takes the place of the user's own. */
  via?: string;
}

/** Holds the reason when one of our proxies refuses a connection. */
export const REFUSAL_HEADER = 'x-metaprompt-refusal';

export interface OutboundRequest {
  method?: string;
  headers?: OutgoingHttpHeaders;
  body?: Buffer | Readable;
  /** The address comes from the plane's config or environment, and so is not checked. */
  trusted?: boolean;
  /** Keeps the connection for the next request, which then needs no handshake. Only for a trusted address. */
  keepAlive?: boolean;
  /** Called once all of the request has been written. */
  onSent?(): void;
  signal?: AbortSignal;
}

/** Shorter than vendors' own, so that we do not write to a connection that they are closing. */
const IDLE_MS = 30_000;

/** Connections to the outside, which never lead to a private address. They go through the user's own proxy, if any. */
export class Outbound {
  private secureContext?: SecureContext;
  private readonly pools = new Map<string, Agent>();

  constructor(
    private readonly rules: HostRules,
    private readonly onBlocked: (message: string) => void,
    private readonly extraCertificatesFile?: string,
  ) {}

  /** Resolves with the answer's head. It follows no redirect. */
  async request(url: URL, options: OutboundRequest = {}): Promise<IncomingMessage> {
    const { method, headers, body, trusted, keepAlive, onSent, signal } = options;
    if (!/^https?:$/.test(url.protocol)) throw new Blocked(`${url.protocol} is neither http nor https`);
    const open = async (): ReturnType<Outbound['reach']> =>
      url.protocol === 'https:' ? { socket: await this.secure(url, trusted) } : this.reach(url.href, trusted);
    // Plain HTTP through the user's proxy needs headers that only opening the connection tells.
    const pooled = keepAlive && trusted && (url.protocol === 'https:' || !proxyFor(url.href, this.rules.via));
    const { socket, upstream } = pooled ? { socket: undefined, upstream: undefined } : await open();
    const outgoing = request({
      method,
      path: upstream ? url.href : url.pathname + url.search,
      headers: {
        ...(url.username && { authorization: basic(url) }),
        ...headers,
        host: url.host,
        ...upstream,
        connection: socket ? 'close' : 'keep-alive',
      },
      ...(socket ? { createConnection: () => socket } : { agent: this.poolFor(url.origin, open) }),
      signal,
    });
    outgoing.on('error', () => socket?.destroy()).once('finish', () => onSent?.());
    if (!body || Buffer.isBuffer(body)) outgoing.end(body);
    else body.pipe(outgoing);
    const [answer] = (await once(outgoing, 'response')) as [IncomingMessage];
    if (upstream) this.heedRefusal(answer);
    return answer;
  }

  private poolFor(origin: string, open: () => Promise<{ socket: Duplex }>): Agent {
    const createConnection = (_options: unknown, done: (error: Error | null, socket?: Duplex) => void): void =>
      void open().then(({ socket }) => {
        // An idle connection must leave the pool when the server closes its side.
        socket.allowHalfOpen = false;
        done(null, socket);
      }, done);
    const make = (): Agent => Object.assign(new Agent({ keepAlive: true, timeout: IDLE_MS }), { createConnection });
    return getOrAdd(this.pools, origin, make);
  }

  /** A connection to `host:port`. */
  async tunnel(authority: string, trusted = false): Promise<Duplex> {
    const { socket, upstream } = await this.reach(`https://${authority}`, trusted);
    if (!upstream) return socket;
    const asking = request({
      method: 'CONNECT',
      path: authority,
      headers: { host: authority, ...upstream },
      createConnection: () => socket,
    }).end();
    const [answer, , early] = (await once(asking, 'connect')) as [IncomingMessage, Duplex, Buffer];
    if (answer.statusCode !== 200) {
      socket.destroy();
      this.heedRefusal(answer);
      throw new Error(`${this.rules.via ? 'the egress' : 'your own'} proxy answered ${answer.statusCode}`);
    }
    socket.unshift(early);
    return socket;
  }

  /** A TLS connection to the URL's host. */
  async secure(url: URL, trusted = false): Promise<Duplex> {
    const { host, port } = endpointOf(url.href) as Endpoint;
    const [tls, socket] = await Promise.all([import('node:tls'), this.tunnel(`${url.hostname}:${port}`, trusted)]);
    const extra = !this.secureContext && this.extraCertificatesFile && readIfPresent(this.extraCertificatesFile);
    this.secureContext ??= tls.createSecureContext(extra ? { ca: [...tls.rootCertificates, extra] } : {});
    return tls.connect({ socket, host, servername: isIP(host) ? undefined : host, secureContext: this.secureContext });
  }

  /**
   * A connection to the target, or to the user's proxy with the headers that it wants. Nagle's algorithm
   * is off, since it holds the end of a relayed request back for 40 ms.
   */
  private async reach(url: string, trusted = false): Promise<{ socket: Duplex; upstream?: OutgoingHttpHeaders }> {
    const target = endpointOf(url);
    if (!target) throw new Blocked('not a host and port');
    const proxy = proxyFor(url, this.rules.via);
    // Behind a proxy, outside names often resolve only there.
    const addresses = await lookup(target.host, { all: true }).catch((error) => (proxy ? [] : Promise.reject(error)));
    const ips = addresses.map(({ address }) => address);
    if (!trusted) this.check(target, ips);
    if (!proxy) {
      // To the addresses that were checked, whatever the name resolves to by now.
      const socket = connect({
        ...target,
        allowHalfOpen: true,
        noDelay: true,
        autoSelectFamily: true,
        lookup: (_host, _options, done) => done(null, addresses),
      });
      await once(socket, 'connect');
      return { socket };
    }
    const at = endpointOf(proxy.href) as Endpoint;
    const secure = proxy.protocol === 'https:';
    const socket = secure ? (await import('node:tls')).connect(at) : connect(at);
    await once(socket, secure ? 'secureConnect' : 'connect');
    socket.setNoDelay();
    return { socket, upstream: proxy.username ? { 'proxy-authorization': basic(proxy) } : {} };
  }

  private heedRefusal(answer: IncomingMessage): void {
    const message = this.rules.via && answer.headers[REFUSAL_HEADER];
    if (typeof message !== 'string') return;
    answer.destroy();
    this.onBlocked(message);
    throw new Blocked(message);
  }

  private check(target: Endpoint, addresses: readonly string[]): void {
    const { allowHosts, denyHosts } = this.rules;
    const own = ownAddresses();
    const denied = [target.host, ...addresses].some((host) => covers(denyHosts, { ...target, host }));
    if (!denied && (covers(allowHosts, target) || addresses.every((address) => isPublicAddress(address, own)))) return;
    const advice = denied
      ? "it is one of the plane's own services"
      : 'it is a private or local address; to allow it, add it to sandbox.allowHosts';
    const message = `the sandbox refused a connection to ${target.host}:${target.port}: ${advice}`;
    this.onBlocked(message);
    throw new Blocked(message);
  }
}

function proxyFor(url: string, via?: string): URL | null {
  return isLoopback(endpointOf(url)?.host ?? '') ? null : URL.parse(via ?? getProxyForUrl(url));
}

export function ownAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((entries = []) => entries.map(({ address }) => address));
}

function basic({ username, password }: URL): string {
  return `Basic ${Buffer.from(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`).toString('base64')}`;
}

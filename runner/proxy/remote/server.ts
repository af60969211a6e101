import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import { createServer as createHttp2Server, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { addByModel, partOf } from '../../../core/budgets/by-model';
import { messageOf } from '../../../core/errors';
import { onJsonLine, readUpTo } from '../../../core/host/streams';
import { MAX } from '../../../core/limits';
import { NO_USAGE, type Usage, usageBy } from '../../../core/runs/run';
import type { CliUsage, ModelProxy } from '../contract';
import {
  CALLS_PATH,
  type Call,
  type NumberedCall,
  PORT_FILE,
  packHead,
  type Reply,
  type RequestHead,
  SESSION_OPTIONS,
  unpackHead,
} from './wire';

/** The runner connects before it starts any command of the run's. The port is then closed, so no agent can connect. */
export async function awaitRunner(folder: string): Promise<Socket> {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const file = join(folder, PORT_FILE);
  writeFileSync(`${file}.draft`, String((listener.address() as AddressInfo).port), { mode: 0o644 });
  renameSync(`${file}.draft`, file);
  const [socket] = await once(listener, 'connection');
  listener.close();
  return socket;
}

/**
 * Serves a runner until it has gone, for whatever cause, and the proxy has sent its last report.
 * The proxy is made at the first call, so that of a duplicate pod, whose runner makes none, never is.
 */
export async function serveRunner(socket: Socket, makeProxy: () => Promise<ModelProxy>): Promise<void> {
  let made: Promise<ModelProxy> | undefined;
  let closing: Promise<void> | undefined;
  const proxy = (): Promise<ModelProxy> => (made ??= makeProxy());
  const close = (): Promise<void> | undefined => (closing ??= made?.then((ready) => ready.close()));

  const perform = async (call: Call): Promise<unknown> => {
    if (call.method === 'close') return close();
    const ready = await proxy();
    if (call.method === 'report') return ready.report(checked(call.usage));
    if (call.method === 'open') return ready.open();
    return call.method === 'endTurn' ? ready.endTurn() : ready.credentials();
  };

  const server = createHttp2Server(SESSION_OPTIONS).on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers[':path'] === CALLS_PATH) answerCalls(stream, perform);
    else relay(stream, headers, proxy).catch((error) => stream.destroy(error));
  });
  const gone = new Promise((resolve) => server.once('session', (session) => session.once('close', resolve)));
  server.emit('connection', socket);
  await gone;
  await close();
}

function answerCalls(stream: ServerHttp2Stream, perform: (call: Call) => Promise<unknown>): void {
  const reply = (answer: Reply): void => void (stream.writable && stream.write(`${JSON.stringify(answer)}\n`));
  stream.respond();
  onJsonLine<NumberedCall>(stream, (call) => {
    perform(call).then(
      (value) => reply({ id: call.id, value }),
      (error) => reply({ id: call.id, error: messageOf(error) }),
    );
  });
}

async function relay(
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
  proxy: () => Promise<ModelProxy>,
): Promise<void> {
  const gone = new AbortController();
  stream.once('aborted', () => gone.abort()).once('close', () => gone.abort());
  const { upstream, bytes, ...request } = unpackHead<RequestHead>(headers);
  const sent = await readUpTo(stream.iterator({ destroyOnReturn: false }), MAX.uploadBytes);
  if (sent?.length !== bytes) throw new Error('the request is not whole');
  const { body, ...head } = await (await proxy()).send(upstream, { ...request, body: sent }, gone.signal);
  let isWhole = true;
  body.on('error', () => {
    isWhole = false;
    stream.end();
  });
  if (gone.signal.aborted) return;
  stream.respond(packHead(head), { waitForTrailers: true });
  body.pipe(stream.once('wantTrailers', () => stream.sendTrailers({ whole: String(isWhole) })));
}

/** The runner shares the agent's container. So its figures cannot take from the count, and its prices are left out. */
function checked({ reported, models, estimate, bypasses }: CliUsage): CliUsage {
  const amount = (value: number): number => (Number.isFinite(value) && value > 0 ? value : 0);
  const figures = (usage?: Usage): Usage | undefined => usage && usageBy((key) => amount(usage[key]));
  const named = (Array.isArray(models) ? models : []).flatMap((part) =>
    partOf(part?.model, figures(part?.usage) ?? NO_USAGE),
  );
  return {
    reported: figures(reported),
    models: models && addByModel([], named),
    estimate: figures(estimate),
    bypasses: !!bypasses,
  };
}

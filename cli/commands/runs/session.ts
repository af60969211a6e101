import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Home } from '../../../core/host/home';
import { ATTACH_SOCKET, type AttachRequest } from '../../../core/host/run-folder';
import { pickFields } from '../../../core/runs/definition';
import type { Answer } from '../../../mcp-gateway/tool-types';
import { Client, type ClientOptions } from '../../client';
import { chooseStart } from '../../current-repo';
import { UsageError } from '../../errors';
import { note, result, wantsJson } from '../../output';
import type { LaunchFlags } from './run';

export async function session(flags: LaunchFlags & { harness: string; model?: string; setup?: string }): Promise<void> {
  const client = new Client(flags);
  const created = await client.call('session.create', {
    ...pickFields(flags, ['harness', 'model', 'setup', 'network', 'config']),
    ...(await chooseStart(client, flags)),
  });
  result(created, created.runId);
  if (!flags.detach && !wantsJson() && process.stdin.isTTY) await attach(created.runId, 'cli', flags);
}

export async function attach(runId: string, window: string, flags: ClientOptions): Promise<void> {
  const client = new Client(flags);
  const way = await client.call('session.attach', { runId });
  if (wantsJson()) return result(way, '');
  if (!process.stdin.isTTY)
    throw new UsageError('attach needs a terminal; to send a session some text, use "metaprompt instruct"');
  await untilOpen(client, runId);
  await connectTerminal(client, runId, window, flags);
  note(`The session goes on. Return with "metaprompt attach ${runId}", or close it with "metaprompt kill ${runId}".`);
}

/** Resolves when the terminal's connection ends. */
export async function connectTerminal(
  client: Client,
  runId: string,
  window: string,
  flags: ClientOptions,
): Promise<void> {
  const way = await client.call('session.attach', { runId });
  if (way.argv[0] === 'kubectl') attachToPod(way, window);
  else await attachHere(new Home(flags.home).path('runs', runId), window);
}

async function untilOpen(client: Client, runId: string): Promise<void> {
  let seq = 0;
  for (let open = false; ; ) {
    const logs: Answer<'run.logs'> = await client.call('run.logs', { runId, since: seq, follow: !open });
    const lines = logs[runId] ?? [];
    for (const { chunk } of lines)
      open =
        /^the (session|terminal of attempt \d+) is open\n$/.test(chunk) || (open && !/^attempt \d+ ended/.test(chunk));
    seq = lines.at(-1)?.seq ?? seq;
    if (lines.length) continue;
    const run = await client.call('run.get', { runId });
    if (run.endedAt) throw new Error(`the session has ended: ${run.reason}`);
    if (open) return;
  }
}

/** Built here from its parts, so that a plane cannot have this machine run anything else. */
function attachToPod({ namespace, context, podName, argv }: Answer<'session.attach'>, window: string): void {
  const cluster = [...(context ? [`--context=${context}`] : []), `--namespace=${namespace}`];
  const kind = argv.includes(`job/${podName}`) ? 'job' : 'pod';
  const args = [
    ...cluster,
    'exec',
    '-it',
    `${kind}/${podName}`,
    '-c',
    'harness',
    '--',
    '/workspace/.mp/attach',
    window,
  ];
  const { error, status } = spawnSync('kubectl', args, { stdio: 'inherit' });
  if (error) throw new Error(`cannot run kubectl (${error.message}); install it, with access to the cluster`);
  if (status) throw new Error(`kubectl ended with exit code ${status}`);
}

/** The request gives the size. Asked for it again, a person's own tmux 3.3 would answer with rows and columns swapped. */
function withoutSizeQuery(bytes: Buffer): Buffer {
  return Buffer.from(bytes.toString('latin1').replaceAll('\x1b[18t', ''), 'latin1');
}

async function attachHere(folder: string, window: string): Promise<void> {
  if (!existsSync(folder))
    throw new Error("the terminal is on another machine or home; attach from the plane's own, with its --home");
  // A socket's path can hold only 107 bytes.
  process.chdir(folder);
  const { stdin, stdout } = process;
  let resized = true;
  let socket: Socket | undefined;
  // The terminal on the other side keeps its size, so a new size is a new connection.
  stdout.on('resize', () => {
    resized = true;
    socket?.destroy();
  });
  stdin.setRawMode(true);
  try {
    while (resized) {
      await sleep(50);
      resized = false;
      const current = connect(ATTACH_SOCKET);
      socket = current;
      const request: AttachRequest = {
        rows: stdout.rows || 24,
        columns: stdout.columns || 80,
        term: /^(xterm|screen|tmux)(-256color)?$/.test(process.env.TERM ?? '')
          ? (process.env.TERM as string)
          : 'xterm-256color',
        window,
      };
      current.write(`${JSON.stringify(request)}\n`);
      stdin.pipe(current).on('data', (bytes: Buffer) => stdout.write(withoutSizeQuery(bytes)));
      await new Promise((resolve, reject) => current.once('close', resolve).once('error', reject));
      stdin.unpipe(current);
    }
  } finally {
    stdin.setRawMode(false).pause();
  }
}

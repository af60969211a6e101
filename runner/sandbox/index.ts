import { once } from 'node:events';
import { rmSync } from 'node:fs';
import type { Server } from 'node:http';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import type { RunnerBoot } from '../../core/protocol/runner';
import { splice } from '../network/outbound-proxy';
import { bubblewrap, socketName } from './bubblewrap';
import { freePort } from './free-port';
import type { Paths, Sandbox } from './sandbox';
import { seatbelt } from './seatbelt';

const CHILD_PORT = 3334;

/** Sets up the sandbox that this platform has, and makes the child server reachable from inside it. */
export async function openSandbox(
  { sandbox: plan, childPort }: RunnerBoot,
  childServer: Server,
): Promise<{ sandboxOn(host: Paths): Sandbox; childUrl: string }> {
  if (plan && process.platform === 'linux') {
    let port = CHILD_PORT;
    while (plan.bridges.some((bridge) => bridge.port === port)) port++;
    // Relative to the run's folder, as a socket's path can hold only 107 bytes.
    const socket = (number: number): string => {
      const path = join('share', socketName(number));
      rmSync(path, { force: true });
      return path;
    };
    childServer.listen(socket(port));
    for (const bridge of plan.bridges)
      createServer({ allowHalfOpen: true }, (client) =>
        splice(client, connect({ ...bridge, allowHalfOpen: true, noDelay: true })),
      ).listen(socket(bridge.port));
    return {
      sandboxOn: (host) => bubblewrap(plan, host, [{ host: '127.0.0.1', port }, ...plan.bridges]),
      childUrl: `http://127.0.0.1:${port}`,
    };
  }

  await once(childServer.listen(childPort ?? 0, '127.0.0.1'), 'listening');
  const { port } = childServer.address() as AddressInfo;
  const childUrl = `http://127.0.0.1:${port}`;
  if (!plan)
    return {
      sandboxOn: (host) => ({ paths: host, contains: false, wrap: (script) => ['/bin/sh', '-c', script] }),
      childUrl,
    };
  const ports = { open: [port, ...plan.bridges.map((bridge) => bridge.port)], own: await freePort() };
  return { sandboxOn: (host) => seatbelt(plan, host, ports), childUrl };
}

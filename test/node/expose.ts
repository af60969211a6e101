import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Offers a port of loopback at the address that the guest can reach, and resolves to that. */
export async function expose(port, outerPort) {
  const server = createServer((inner) => {
    const outer = connect(port, '127.0.0.1');
    for (const [from, to] of [
      [inner, outer],
      [outer, inner],
    ])
      from
        .setNoDelay()
        .on('error', () => to.destroy())
        .pipe(to);
  });
  await once(server.listen(outerPort, process.env.HOST_IP).unref(), 'listening');
  return `${process.env.HOST_IP}:${outerPort}`;
}

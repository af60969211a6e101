// Passes a setup's connections to the egress proxy, with the ticket that opens the internet. See setup-relay.ts.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { type Endpoint, endpointOf } from '../../../core/network/addresses';
import { PlaneClient } from '../../plane-client';
import { splice } from '../outbound-proxy';
import type { RelayOrder } from '../setup-relay';

async function relay({ planeUrl, egressUrl, runnerToken }: RelayOrder): Promise<void> {
  const plane = new PlaneClient({ planeUrl }, runnerToken, () => process.exit(1));
  const { ticket } = await plane.post<{ ticket: string }>('/setup-ticket', {});
  const header = `proxy-authorization: Basic ${Buffer.from(`ticket:${ticket}`).toString('base64')}\r\n`;
  // Each connection carries one request, and the header goes after its first line.
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    let head = Buffer.alloc(0);
    const read = (chunk: Buffer): void => {
      head = Buffer.concat([head, chunk]);
      const end = head.indexOf('\n') + 1;
      if (!end) return;
      const proxy = connect({ ...(endpointOf(egressUrl) as Endpoint), allowHalfOpen: true, noDelay: true });
      proxy.write(Buffer.concat([head.subarray(0, end), Buffer.from(header), head.subarray(end)]));
      splice(client.off('data', read), proxy);
    };
    client.on('data', read).on('error', () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  console.log((server.address() as AddressInfo).port);
}

createInterface({ input: process.stdin })
  .once('line', (line) => void relay(JSON.parse(line)))
  .once('close', () => process.exit());

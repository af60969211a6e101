import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import autocannon from 'autocannon';
import { expect, onTestFinished, test } from 'vitest';
import { ALICE, usePlane } from '../test/support/plane';
import { alternate, report } from './report';

const CONNECTIONS = 16;
const plane = usePlane({ config: { rateLimit: { calls: 10_000_000, seconds: 60 } } });

test('run.get', async () => {
  const runs = await Promise.all(Array.from({ length: CONNECTIONS }, () => plane.run('echo done', { repo: 'app' })));
  const bodies = runs.map(({ id }) =>
    JSON.stringify({ id: 1, method: 'tools/call', params: { name: 'run.get', arguments: { runId: id } } }),
  );
  const bare = spawn(process.execPath, [join(import.meta.dirname, 'bare-gateway.mjs')], { env: plane.env });
  onTestFinished(() => bare.kill());
  const barePort = Number((await once(bare.stdout, 'data'))[0]);

  const rateAt = (port) => async () => {
    const unused = [...bodies];
    const { requests, duration, non2xx, errors } = await autocannon({
      url: `http://127.0.0.1:${port}/mcp`,
      method: 'POST',
      headers: { 'content-type': 'application/json', authorization: `Bearer ${ALICE}` },
      // A run for each connection, so that no two calls want the same row.
      setupClient: (client) => client.setBody(unused.pop()),
      connections: CONNECTIONS,
      duration: 3,
    });
    expect(non2xx + errors).toBe(0);
    return requests.total / duration;
  };
  report('run.get', { ...(await alternate(rateAt(plane.port), rateAt(barePort))), unit: 'a second', atLeast: 0.5 });
});

// The model proxy, from where an agent stands: the same client calls a vendor through it and directly.
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test } from 'vitest';
import { VENDOR_KEY } from '../test/support/billing-vendor';
import { usePlane } from '../test/support/plane';
import { runnerOf } from '../test/support/processes';
import { startServer } from '../test/support/servers';
import { median, report } from './report';

const ROUNDS = 60;
/** A conversation of about 50,000 tokens. */
const REQUEST_BYTES = 200_000;
const PAUSE_MS = 50;

const vendor = await startServer(async (request, response) => {
  await text(request);
  const send = (event) => response.write(`data: ${JSON.stringify(event)}\n\n`);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  send({ type: 'message_start', message: { model: 'claude-sonnet-4-5', usage: { input_tokens: 100 } } });
  await sleep(PAUSE_MS);
  send({ type: 'content_block_delta', sentAt: performance.timeOrigin + performance.now() });
  await sleep(PAUSE_MS);
  send({ type: 'message_delta', usage: { output_tokens: 10 } });
  response.end();
});
afterAll(vendor.close);

async function client(direct, rounds, bytes) {
  const { request } = require('node:http');
  const messages = Array(bytes / 1000).fill({ role: 'user', content: 'x'.repeat(970) });
  const body = JSON.stringify({ model: 'claude-sonnet-4-5', max_tokens: 1000, stream: true, messages });
  const ask = (url) =>
    new Promise((resolve) => {
      const [began, times] = [performance.now(), {}];
      const headers = { 'x-api-key': process.env.VENDOR_KEY };
      request(`${url}/v1/messages`, { method: 'POST', headers }, (answer) => {
        answer.on('data', (chunk) => {
          times.firstByte ??= performance.now() - began;
          const sentAt = /"sentAt":([\d.]+)/.exec(chunk)?.[1];
          if (sentAt) times.lag = performance.timeOrigin + performance.now() - sentAt;
        });
        answer.on('end', () => setTimeout(resolve, 100, times));
      }).end(body);
    });
  const all = [];
  for (let round = 0; round < rounds; round++) all.push([await ask(process.env.VENDOR_URL), await ask(direct)]);
  console.log(`times ${JSON.stringify(all)}`);
  setTimeout(() => {}, 60_000);
}

const script = `(${client})(${JSON.stringify(vendor.url)}, ${ROUNDS}, ${REQUEST_BYTES})`;
const plane = usePlane({
  env: { VENDOR_URL: vendor.url, VENDOR_KEY },
  config: {
    sandbox: { allowHosts: [vendor.host] },
    harnesses: [
      { name: 'client', command: [process.execPath], credentials: ['VENDOR_KEY'], endpoints: ['VENDOR_URL'] },
    ],
  },
});

test('the model proxy', async () => {
  const { id } = await plane.create(script, { harness: 'client' });
  // Not polled meanwhile, which would share the cores with the requests.
  await sleep(ROUNDS * 2 * (2 * PAUSE_MS + 110));
  await plane.untilOutput(id, 'times');
  const rounds = JSON.parse(/^times (.*)/m.exec(await plane.output(id))[1]);
  const added = (figure) => median(rounds.map(([ours, direct]) => ours[figure] - direct[figure]));
  await sleep(2000);
  const kilobytes = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${runnerOf(plane, id).pid}/status`, 'utf8'))[1];
  expect((await plane.call('run.kill', { runId: id })).usage.outputTokens).toBe(ROUNDS * 10);
  // Nagle's algorithm would hold some of the direct calls up for 40 ms, and flatter the proxy.
  const heldUp = rounds.filter(([ours, direct]) => direct.firstByte > ours.firstByte + 30).length;
  report("Direct calls that the sandbox's network holds up", { value: heldUp, unit: `of ${ROUNDS}`, atMost: 2 });
  report('What the proxy adds to the first byte', { value: added('firstByte'), unit: 'ms', atMost: 5 });
  report('What it adds to an event in mid-stream', { value: added('lag'), unit: 'ms', atMost: 5 });
  report('An idle runner that has proxied', { value: kilobytes / 1024, unit: 'MB', atMost: 80 });
});

// The page behind a proxy that ends TLS and takes turns between two gateways, as in a cluster.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startBalancer } from '../support/balancer';
import { tempFolder } from '../support/cli';
import { gate, outsideServices, startPlane } from '../support/plane';
import { newCode, see, useBrowser } from './browser';

const ingress = {};
let gateways;
let worker;

function certificate() {
  const folder = tempFolder('tls');
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ingress -keyout key -out cert';
  execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'ignore' });
  return { key: readFileSync(join(folder, 'key')), cert: readFileSync(join(folder, 'cert')) };
}

beforeAll(async () => {
  Object.assign(ingress, await startBalancer(certificate()));
  const services = await outsideServices();
  const replica = (role, env) =>
    startPlane({
      env: { ...services, ...env },
      config: { publicUrl: ingress.url },
      args: ['--role', role],
      start: false,
    });
  gateways = [await replica('gateway'), await replica('gateway')];
  worker = await replica('worker', { METAPROMPT_PLANE_URL: gateways[0].url });
  await Promise.all([...gateways, worker].map((plane) => plane.up()));
  for (const gateway of gateways) ingress.targets.add(gateway);
});

afterAll(async () => {
  await Promise.all([...gateways, worker].map((plane) => plane.stop()));
  await ingress.close();
});

const { blank } = useBrowser(ingress);

test('a log streams through either gateway, and loses no line when the one with the stream dies', async () => {
  const [first, second] = gateways;
  const run = await first.create(['echo one', gate('two'), 'echo two', gate('three'), 'echo three'].join('\n'));
  const page = await blank({ ignoreHTTPSErrors: true });
  await page.goto(`${ingress.url}/#/runs/${run.id}`);
  await page.getByLabel('Code or token').fill(await newCode(first));
  await page.keyboard.press('Enter');
  const lines = () => page.locator('.lines .stdout').allTextContents();
  await expect.poll(lines).toEqual(['one\n']);
  expect(await page.context().cookies()).toMatchObject([{ secure: true, httpOnly: true, sameSite: 'Strict' }]);
  expect(new Set(ingress.requests.map(({ target }) => target))).toEqual(new Set(gateways));

  // The runner reports to the first gateway, so the second can only hear of its lines from Postgres.
  const streamsAt = () => ingress.requests.findLast(({ url }) => url.startsWith('/web/events?watch=log')).target;
  ingress.targets.delete(first);
  await page.reload();
  await expect.poll(lines).toEqual(['one\n']);
  await expect.poll(streamsAt).toBe(second);
  ingress.targets.add(first);
  await first.open(run.partyId, 'two');
  await expect.poll(lines).toEqual(['one\ntwo\n']);

  // The proxy goes on sending every other request to the dead one for a while.
  await second.kill();
  await first.open(run.partyId, 'three');
  await first.wait(run.id);
  ingress.targets.delete(second);
  await see(page.locator('.heading'), 'Succeeded');
  await expect.poll(lines).toEqual(['one\ntwo\nthree\n']);
  await page.getByRole('img', { name: 'Live' }).waitFor();
  expect(streamsAt()).toBe(first);
});

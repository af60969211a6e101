// Several processes on one outside Temporal and Postgres.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createSecureServer, createServer } from 'node:http2';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { TcpProxy } from '../chaos/proxies';
import { tempFolder } from '../support/cli';
import { gate, outsideServices, ownPlane, sql, startPlane } from '../support/plane';
import { relayTemporal } from '../support/temporal-relay';

const [DEADLINE_EXCEEDED, PERMISSION_DENIED, UNAUTHENTICATED] = [4, 7, 16];

test('two gateways and two workers share a graph, and it finishes with one of each gone', async () => {
  const env = await outsideServices();
  const [front, spare] = await Promise.all([1, 2].map(() => ownPlane({ env, args: ['--role', 'gateway'] })));
  const workers = await Promise.all(
    [1, 2].map(() => ownPlane({ env: { ...env, METAPROMPT_PLANE_URL: front.url }, args: ['--role', 'worker'] })),
  );
  const sides = ['a', 'b', 'c', 'd'].map((id) => ({ id, prompt: `echo ${id} > ${id}; echo begun; ${gate('go')}` }));
  const agents = [...sides, { id: 'all', after: ['a', 'b', 'c', 'd'], prompt: 'echo $(cat a b c d)' }];
  const { runId, runIds, partyId } = await spare.call('pipeline.run', { harness: 'shell', repo: 'app', agents });
  for (const { id } of sides) await spare.untilOutput(runIds[id], 'begun');
  expect(await spare.output(runIds.a)).toBe('begun\n');

  await Promise.all([spare.kill(), workers[0].kill()]);
  await front.open(partyId, 'go');
  expect((await front.wait(runId)).summary).toBe('5 of 5 steps succeeded\nall: a b c d');
});

test('Temporal is reached over mutual TLS with an API key', async () => {
  const folder = tempFolder();
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(folder, name));
  const subject = [
    '-subj',
    '/CN=temporal.test',
    '-addext',
    'subjectAltName=DNS:temporal.test',
    '-addext',
    'basicConstraints=CA:FALSE',
  ];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject], {
    stdio: 'ignore',
  });

  // The embedded server has no TLS, so a gRPC relay stands in front of it and checks both credentials.
  const env = await outsideServices();
  const refused = [];
  const relay = createSecureServer({
    key: readFileSync(key),
    cert: readFileSync(cert),
    ca: readFileSync(cert),
    requestCert: true,
    rejectUnauthorized: true,
  });
  const address = await relayTemporal(relay, env, (headers) => {
    if (headers.authorization === 'Bearer the-api-key') return;
    refused.push(headers[':path']);
    return UNAUTHENTICATED;
  });

  const tls = {
    TEMPORAL_TLS: '',
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: cert,
    TEMPORAL_TLS_CLIENT_CERT_PATH: cert,
    TEMPORAL_TLS_CLIENT_KEY_PATH: key,
    TEMPORAL_TLS_SERVER_NAME: 'temporal.test',
  };
  const secure = { ...env, ...tls, TEMPORAL_ADDRESS: address };
  const plane = await ownPlane({ env: { ...secure, TEMPORAL_API_KEY: 'the-api-key' } });
  expect((await plane.run('echo over tls')).summary).toBe('over tls');
  expect(refused).toEqual([]);

  const wrong = await startPlane({ env: { ...secure, TEMPORAL_API_KEY: 'wrong' }, start: false });
  expect(await wrong.cli(['up', '--port', '0'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/UNAUTHENTICATED[\s\S]*API key/),
  });
});

test("a plane runs while Temporal's Schedules time out, and sets them later; one that may not set them says so", async () => {
  const env = await outsideServices();
  let status = PERMISSION_DENIED;
  const address = await relayTemporal(createServer(), env, (headers) => /Schedule$/.test(headers[':path']) && status);
  const plane = await ownPlane({ env: { ...env, TEMPORAL_ADDRESS: address }, start: false });
  expect(await plane.cli(['up', '--port', '0'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Schedules.*PERMISSION_DENIED[\s\S]*API key/),
  });

  status = DEADLINE_EXCEEDED;
  await plane.up();
  expect((await plane.run('echo meanwhile')).summary).toBe('meanwhile');
  expect(plane.log).toMatch(/DEADLINE_EXCEEDED.*will try again/);

  status = undefined;
  const [{ id }] = await plane.sql('select id from installation');
  const schedule = (await plane.temporal()).schedule.getHandle(`applyRetention-metaprompt-${id}`);
  await expect.poll(async () => (await schedule.describe()).info.numActionsTaken).toBeGreaterThan(0);
});

test('a plane starts though its first connection for the migrations breaks', async () => {
  const env = await outsideServices();
  const url = new URL(env.DATABASE_URL);
  const proxy = await TcpProxy.start(Number(url.port));
  onTestFinished(() => proxy.close());
  url.port = proxy.port;
  const cut = proxy.trap('cut', /create table if not exists migrations/, 0, 100_000);
  const plane = await ownPlane({ env: { ...env, DATABASE_URL: url.href } });
  expect(await cut).toBeDefined();
  expect((await plane.run('echo up')).summary).toBe('up');
});

test('a database from a newer release is refused', async () => {
  const plane = await startPlane({ start: false });
  await sql(
    plane.env.DATABASE_URL,
    `create table migrations (name text); insert into migrations values ('9999-future.sql')`,
  );
  expect(await plane.cli(['up', '--port', '0'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('from a newer release'),
  });
});

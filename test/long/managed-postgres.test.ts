// A real Postgres with TLS under a private CA, as managed ones have, and a real PgBouncer in front of it.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, inject, onTestFinished, test, vi } from 'vitest';
import { Home } from '../../core/host/home';
import { embeddedPostgres } from '../../plane/embedded/postgres';
import { stopService } from '../../plane/embedded/service';
import { choosePort } from '../../plane/ports';
import { installedTools } from '../../plane/tools';
import { connectAsLibpq } from '../../store/connection-url';
import { Database } from '../../store/database';
import { tempFolder } from '../support/cli';
import { gate, nextPort, ownPlane, sql, startPlane } from '../support/plane';

const home = new Home(tempFolder('postgres'));
const tools = installedTools(process.env);
const [ca, otherCa] = [home.path('our ca.crt'), home.path('other.crt')];
const AS_NON_ROOT = process.getuid() === 0 ? ['unshare', '--user', '--map-user=65534', '--map-group=65534'] : [];
let server;
let pooler;
let poolerPort;

function certificate(name, file, ...more) {
  const args = [
    'req',
    '-x509',
    '-newkey',
    'ec',
    '-pkeyopt',
    'ec_paramgen_curve:P-256',
    '-nodes',
    '-subj',
    `/CN=${name}`,
  ];
  execFileSync('openssl', [...args, '-keyout', `${file}.key`, '-out', file, ...more], { stdio: 'pipe' });
}

function urlOf(database, query = '', { host = 'localhost', port = server.port } = {}) {
  return `postgres://metaprompt:${server.password}@${host}:${port}/${database}${query && `?${query}`}`;
}

beforeAll(async () => {
  certificate('Our CA', ca);
  certificate('Another CA', otherCa);
  const own = home.path('server.crt');
  certificate('localhost', own, '-CA', ca, '-CAkey', `${ca}.key`, '-addext', 'subjectAltName=DNS:localhost');
  const { service, urlOf: embeddedUrl } = embeddedPostgres(home, tools);
  server = new URL(embeddedUrl(await service.ensure()));
  for (const name of ['tls', 'pooled', 'plain']) await sql(server.href, `create database ${name}`);
  await stopService(home, 'postgres');
  appendFileSync(home.path('postgres/postgresql.conf'), `ssl=on\nssl_cert_file='${own}'\nssl_key_file='${own}.key'\n`);
  const rules = ['host postgres', 'hostssl tls,pooled', 'hostnossl plain'];
  writeFileSync(home.path('postgres/pg_hba.conf'), rules.map((rule) => `${rule} all all scram-sha-256\n`).join(''));
  await service.ensure(true);

  poolerPort = await choosePort(nextPort());
  writeFileSync(home.path('users'), `"metaprompt" "${server.password}"\n`);
  const settings = {
    ...{ listen_addr: '127.0.0.1', listen_port: poolerPort, unix_socket_dir: '' },
    ...{ auth_type: 'scram-sha-256', auth_file: home.path('users'), server_tls_sslmode: 'require' },
    ...{ client_tls_sslmode: 'require', client_tls_cert_file: own, client_tls_key_file: `${own}.key` },
    // Each transaction gets another backend, wiped of all that the last one left.
    ...{ pool_mode: 'transaction', default_pool_size: 5, server_round_robin: 1, server_reset_query_always: 1 },
  };
  const lines = Object.entries(settings).map(([key, value]) => `${key} = ${value}\n`);
  const target = `host=127.0.0.1 port=${server.port} dbname=pooled`;
  const databases = `pooled = ${target}\nsession = ${target} pool_mode=session pool_size=30`;
  writeFileSync(home.path('pgbouncer.ini'), `[databases]\n${databases}\n[pgbouncer]\n${lines.join('')}`);
  const [program, ...args] = [...AS_NON_ROOT, 'pgbouncer', '--quiet', home.path('pgbouncer.ini')];
  pooler = spawn(program, args, { stdio: 'inherit' });
  await vi.waitFor(() => sql(urlOf('pooled', 'sslmode=no-verify', { port: poolerPort }), 'select'), 60_000);
});

afterAll(async () => {
  pooler?.kill('SIGKILL');
  await stopService(home, 'postgres');
});

test('each sslmode does what it does in psql', async () => {
  const IS_ENCRYPTED = 'select ssl::text from pg_stat_ssl where pid = pg_backend_pid()';
  const withoutTls = inject('services').databaseUrl;
  const byAddress = urlOf('postgres', '', { host: '127.0.0.1' });
  const seen = new Set();
  // With a CA and no mode, the plane is stricter than libpq.
  for (const base of [urlOf('postgres'), byAddress, urlOf('tls'), urlOf('plain'), withoutTls])
    for (const mode of ['', 'disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'])
      for (const caFile of mode ? [undefined, ca, otherCa] : [undefined]) {
        const url = mode ? `${base}?sslmode=${mode}` : base;
        const env = { HOME: home.root, PGSSLROOTCERT: caFile };
        const psql = spawnSync(join(tools, 'bin/psql'), ['-XAtc', IS_ENCRYPTED, url], { env, encoding: 'utf8' });
        const ours = await connectAsLibpq(url, caFile, {}).then(
          async (found) => found.client.end().then(async () => (await sql(found.url, IS_ENCRYPTED))[0].ssl),
          () => 'refused',
        );
        expect(ours, `${url} with ${caFile}`).toBe(psql.stdout.trim() || 'refused');
        seen.add(ours);
      }
  expect([...seen].sort()).toEqual(['false', 'refused', 'true']);
});

test.for([
  ['an unknown CA', () => [urlOf('tls', 'sslmode=verify-full')], /not trusted.*\n.*database\.caFile/],
  ['another CA, with no mode', () => [urlOf('postgres'), otherCa], /not trusted/],
  ['another host', () => [urlOf('tls', '', { host: '127.0.0.1' }), ca], /not trusted.*\n.*verify-ca/],
  ['a key for a CA', () => [urlOf('tls'), `${ca}.key`], /holds no certificate/],
  ['a missing CA', () => [urlOf('tls'), '/nowhere.crt'], /Cannot read the database's CA/],
  ['a misspelt mode', () => [urlOf('tls', 'sslmode=required')], /no sslmode "required"/],
  ['a pooler alone', () => [urlOf('pooled', '', { port: poolerPort })], /transaction mode.*\nSet DATABASE_DIRECT_URL/],
  ['a direct URL of another database', () => [urlOf('pooled'), undefined, urlOf('tls')], /does not hear/],
])('%s is refused at start, and by doctor', async ([, given, advice]) => {
  const [DATABASE_URL, caFile, DATABASE_DIRECT_URL = ''] = given();
  const config = JSON.stringify({ database: { caFile } });
  const plane = await startPlane({
    start: false,
    env: { DATABASE_URL, DATABASE_DIRECT_URL, METAPROMPT_CONFIG: config },
  });
  const [up, doctor] = await Promise.all([
    plane.cli(['up', '--port', '0']),
    plane.cli(['doctor', '--json', '--home', tempFolder()]),
  ]);
  expect(up).toMatchObject({ code: 1, stderr: expect.stringMatching(advice) });
  expect(up.stderr + doctor.stdout).not.toContain(server.password);
  const { detail, fix } = JSON.parse(doctor.stdout).checks.find(({ name }) => name === 'postgres');
  expect(`${detail}\n${fix}`).toMatch(advice);
  expect(await sql(urlOf('pooled', 'sslmode=no-verify'), `select from pg_tables where schemaname = 'public'`)).toEqual(
    [],
  );
});

test.for([
  ['with sslmode=require and no CA', () => ({ env: { DATABASE_URL: urlOf('tls', 'sslmode=require') } })],
  [
    'through a pooler in transaction mode, with a direct URL and a CA',
    () => ({
      env: { DATABASE_URL: urlOf('pooled', '', { port: poolerPort }), DATABASE_DIRECT_URL: urlOf('pooled') },
      config: { database: { caFile: ca } },
    }),
  ],
  ['through a pooler in session mode', () => ({ env: { DATABASE_URL: urlOf('session', '', { port: poolerPort }) } })],
])('a graph runs, and waits wake, %s', async ([, options]) => {
  const plane = await ownPlane(options());
  const sides = ['a', 'b'].map((id) => ({ id, prompt: `echo ${id} > ${id}; ${gate('go')}` }));
  const agents = [...sides, { id: 'all', after: ['a', 'b'], prompt: 'echo $(cat a b)' }];
  const { runId, partyId } = await plane.call('pipeline.run', { harness: 'shell', repo: 'app', agents });
  const waiting = plane.wait(runId);
  await plane.call('memory.put', { scope: 'user', text: 'Pools are shallow.' });
  expect(JSON.stringify(await plane.call('memory.search', { query: 'pools' }))).toContain('shallow');
  await plane.open(partyId, 'go');
  expect((await waiting).summary).toBe('3 of 3 steps succeeded\nall: a b');
  expect(plane.log).not.toMatch(/"level":"error"|prepared statement/);
});

test('behind a pooler, a slow statement is not taken for a mute connection', async () => {
  const [url, directUrl] = [poolerPort, server.port].map((port) => urlOf('pooled', 'sslmode=no-verify', { port }));
  const database = new Database({ url, directUrl }, pino({ enabled: false }), { quietMs: 1000, answerMs: 60_000 });
  onTestFinished(() => database.close());
  await expect.poll(() => Promise.all([1, 2, 3].map(() => database.query('select pg_sleep(0.1)')))).toHaveLength(3);
  expect(await database.query('select 1 as one from pg_sleep(3)')).toEqual([{ one: 1 }]);
});

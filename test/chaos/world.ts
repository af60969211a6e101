// Two gateways and two workers, with a Postgres, a Temporal and an upstream repository of their own.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, cpSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { Home } from '../../core/host/home';
import { descendantsOf, signal } from '../../core/host/processes';
import { embeddedPostgres } from '../../plane/embedded/postgres';
import { embeddedTemporal } from '../../plane/embedded/temporal';
import { choosePort } from '../../plane/ports';
import { BILLED, BILLED_PRICES, startBillingVendor } from '../support/billing-vendor';
import { CLI, cleanEnv, tempFolder } from '../support/cli';
import { makeBare } from '../support/git-servers';
import { sql } from '../support/plane';
import { connectionOf, servicesOf } from '../support/services';
import { Disk } from './disk';
import { HttpProxy, TcpProxy } from './proxies';

/** The cluster's rig sets that variable. */
export const EXECUTOR = process.env.CLUSTER_FOLDER ? 'kubernetes' : 'local';
export const USERS = ['alice', 'bob'];
export const CAPS = { maxRunningPerUser: 3, maxParallelPerParent: 2 };

/** A process that is started again whenever it ends, as a service manager would do. */
class Supervised {
  isUp = false;
  /** Starts wait for it. */
  downUntil = 0;

  constructor(name) {
    this.name = name;
  }

  async supervise() {
    while (!this.stopped) {
      if (Date.now() >= this.downUntil) await this.live();
      this.isUp = false;
      await sleep(100);
    }
  }

  async untilUp() {
    for (const end = Date.now() + 180_000; !this.isUp; await sleep(50))
      if (Date.now() > end) throw new Error(`${this.name} does not start`);
  }

  kill(downMs = 0) {
    this.isUp = false;
    this.downUntil = Date.now() + downMs;
    for (const pid of this.pids()) signal(pid, 'SIGKILL');
  }

  stop() {
    this.stopped = true;
    this.kill();
  }
}

class Service extends Supervised {
  constructor(name, service) {
    super(name);
    this.service = service;
  }

  pids() {
    return this.service.isAlive ? [this.service.record.pid, ...descendantsOf(this.service.record.pid)] : [];
  }

  async live() {
    this.isUp = await this.service.ensure(true).then(Boolean, () => false);
    while (this.isUp && this.service.isAlive) await sleep(100);
  }
}

class PlaneProcess extends Supervised {
  constructor(name, world) {
    super(name);
    this.world = world;
    // Large enough that the runs themselves never take all that the caches leave, for which one would rightly fail.
    this.disk = world.newDisk(join(world.folder, name), 96);
  }

  async connect() {
    this.port = await choosePort();
    this.toPostgres = this.world.watch(await TcpProxy.start(this.world.postgresPort));
    this.toTemporal = this.world.watch(await TcpProxy.start(this.world.temporalPort));
  }

  pids() {
    return this.child ? [this.child.pid] : [];
  }

  async live() {
    const { world, name } = this;
    const env = {
      ...world.env,
      METAPROMPT_HOME: join(this.disk.folder, 'home'),
      METAPROMPT_CONFIG: JSON.stringify(world.config),
      DATABASE_URL: world.databaseUrl.replace(`:${world.postgresPort}/`, `:${this.toPostgres.port}/`),
      ...world.temporalEnv,
      TEMPORAL_ADDRESS: `127.0.0.1:${this.toTemporal.port}`,
    };
    const args = [world.cli, 'up', '--role', name.split('-')[0], '--port', String(this.port)];
    this.child = spawn(process.execPath, args, { env, cwd: '/', stdio: ['ignore', 'pipe', 'pipe'] });
    let lastWords = '';
    this.child.stdout.once('data', () => {
      this.isUp = true;
    });
    this.child.stderr.on('data', (chunk) => {
      lastWords = (lastWords + chunk).slice(-1500);
      world.overhear(chunk);
      appendFileSync(join(world.folder, `${name}.log`), chunk);
    });
    const [code, how] = await once(this.child, 'exit');
    this.child = undefined;
    if (this.isUp) world.onCrash(`${name} ended by itself (${how ?? code}): ${lastWords}`);
  }
}

export class World {
  folder = tempFolder('chaos');
  disks = [];
  proxies = [];
  /** Sees the processes' logs and all traffic. */
  overhear = () => {};
  onCrash = () => {};

  constructor({ executor = EXECUTOR, cli = CLI, replicas = 2, limits } = {}) {
    Object.assign(this, { executor, cli, replicas, limits });
    process.env.MP_TEST_FOLDER = this.folder;
  }

  get url() {
    return this.door.url;
  }

  get planes() {
    return [...this.gateways, ...this.workers];
  }

  get processes() {
    return [this.postgres, this.temporal, ...this.planes];
  }

  newDisk(folder, megabytes) {
    this.disks.push(new Disk(folder, megabytes));
    return this.disks.at(-1);
  }

  watch(proxy) {
    proxy.overhear = (chunk) => this.overhear(chunk);
    this.proxies.push(proxy);
    return proxy;
  }

  async start() {
    this.vendor = await startBillingVendor();
    this.env = cleanEnv(this.vendor.env);
    this.upstream = makeBare({
      'step.sh': readFileSync(join(import.meta.dirname, 'step.sh')),
      'setup.sh': readFileSync(join(import.meta.dirname, 'setup.sh')),
      'moves.sh': readFileSync(join(import.meta.dirname, '../careless/moves.sh')),
    });
    [this.gateways, this.workers] = ['gateway', 'worker'].map((role) =>
      Array.from({ length: this.replicas }, (_, index) => new PlaneProcess(`${role}-${index + 1}`, this)),
    );
    const ready = () => this.gateways.filter(({ isUp }) => isUp).map(({ port }) => `http://127.0.0.1:${port}`);
    this.door = this.watch(await HttpProxy.start(ready));
    this.config = {
      planeUrl: this.url,
      staticUsers: USERS.map((user) => ({ user, token: `${user}-token`, groups: ['eng'] })),
      repos: [{ name: 'app', url: this.upstream, writers: ['group:eng'] }],
      harnesses: [{ name: 'shell' }, BILLED],
      prices: BILLED_PRICES,
      limits: { ...CAPS, maxAttempts: 30, checkpointSeconds: 2, dailyBudgetUsd: 1e6, ...this.limits },
    };
    await Promise.all([this.startServices(), this.executor === 'kubernetes' && this.joinCluster()]);
    for (const plane of this.planes) await plane.connect();
    for (const part of this.processes) void part.supervise();
    await this.untilUp();
    return this;
  }

  async startServices() {
    const tools = execFileSync(process.execPath, [this.cli, 'install-tools'], { env: this.env }).toString().trim();
    this.servicesDisk = this.newDisk(join(this.folder, 'services'), 512);
    this.servicesHome = new Home(this.servicesDisk.folder);
    const postgres = embeddedPostgres(this.servicesHome, tools);
    const temporal = embeddedTemporal(this.servicesHome, tools, dirname(CLI));
    const [postgresPorts, temporalPorts] = await Promise.all([postgres.service.ensure(), temporal.ensure()]);
    this.postgres = new Service('Postgres', postgres.service);
    this.temporal = new Service('Temporal', temporal);
    this.postgresPort = postgresPorts.port;
    this.temporalPort = temporalPorts.port;
    this.temporalEnv = servicesOf(this.servicesHome.root).temporalEnv;
    this.databaseUrl = postgres.urlOf(postgresPorts);
  }

  async joinCluster() {
    const { adapt } = await import('../cluster/executor-hook');
    const { kubeConfig } = await import('../cluster/stand-in/client.mjs');
    const { server, caData } = kubeConfig.getCurrentCluster();
    this.volumesDisk = this.newDisk(join(process.env.CLUSTER_FOLDER, 'volumes'), 96);
    this.config.kubernetes = { jobTtlSeconds: 1, sweepSeconds: 2 };
    await adapt(this);
    this.toApi = this.watch(await HttpProxy.start(() => [server], atob(caData)));
    this.env.KUBECONFIG = await this.namespace.writeKubeconfig(this.toApi.url);
  }

  untilUp() {
    return Promise.all(this.processes.map((part) => part.untilUp()));
  }

  /** Past the proxies, as is `withTemporal`. */
  sql(text, values) {
    return sql(this.databaseUrl, text, values);
  }

  async withTemporal(use) {
    const connection = await Connection.connect(connectionOf(this.temporalEnv));
    return use(new Client({ connection })).finally(() => connection.close());
  }

  /** Leaves the logs in `folder`. */
  async stop() {
    for (const part of this.processes) part?.stop();
    for (const proxy of this.proxies) proxy.close();
    await this.vendor?.close();
    await this.afterStop?.();
    mkdirSync(join(this.folder, 'logs'));
    cpSync(this.servicesHome.path('logs'), join(this.folder, 'logs'), { recursive: true });
    for (const disk of this.disks) disk.unmount();
    delete process.env.MP_TEST_FOLDER;
  }
}

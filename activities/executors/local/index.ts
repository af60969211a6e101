import { Refusal } from '../../../core/errors';
import { type HarnessFacts, whyNoKey } from '../../../core/harnesses/harnesses';
import { cacheLimitOf, diskReserveOf } from '../../../core/host/disk';
import { writeDurably } from '../../../core/host/durable';
import { readIfPresent } from '../../../core/host/files';
import { newId } from '../../../core/host/ids';
import { isAlive } from '../../../core/host/processes';
import { type Repeating, repeat } from '../../../core/host/repeat';
import { FULL_DISK_CODE } from '../../../core/host/run-folder';
import type { RunnerBoot } from '../../../core/protocol/runner';
import type { RunRecord } from '../../../core/runs/run';
import type { Executor, ExecutorPlane, Launch } from '../executor';
import { BootBuilder, type LocalOptions } from './boot';
import { checkRoom, keepBallast } from './disk-room';
import { Images, trimImages, whyNoImages } from './images';
import { killRunner, outcomeOfDead, type Runner, readRunner, runFolder, runIdsIn, writeRunner } from './runners';
import { SetupSnapshots } from './setup-snapshots';
import { Spawner } from './spawner';
import { Trash } from './trash';

const WATCH_MS = 250;
const SWEEP_MS = 15_000;

interface WatchedRunner extends Runner {
  /** Adopted from an earlier plane, so no exit event will come. */
  adopted?: boolean;
  /** Set once it is known to have died. */
  death?: string;
}

/** Runs each attempt as a process of this machine that outlives the plane. */
export class LocalExecutor implements Executor {
  readonly host: string;
  private readonly bootBuilder: BootBuilder;
  private readonly spawner: Spawner;
  private readonly trash: Trash;
  private readonly snapshots: SetupSnapshots;
  private readonly images: Images;
  private readonly watched = new Map<string, WatchedRunner>();
  private plane?: ExecutorPlane;
  private timers: Repeating[] = [];

  constructor(private readonly options: LocalOptions) {
    const idFile = options.home.path('host-id');
    this.host = readIfPresent(idFile) || newId('host');
    writeDurably(idFile, this.host);
    this.bootBuilder = new BootBuilder(options);
    this.spawner = new Spawner(options);
    this.trash = new Trash(options.home, options.log, () => this.isDiskShort());
    this.snapshots = new SetupSnapshots(options.home, this.trash);
    this.images = new Images(options);
  }

  whyNotReady(harness: HarnessFacts): string | undefined {
    const { name, command, install } = harness;
    if (command && !this.bootBuilder.programOf(harness)) {
      return `harness ${name} needs the program "${command[0]}", which is not on the plane's PATH; install it${install ? ` (${install})` : ''}, or set its command under harnesses in the config`;
    }
    return whyNoKey(harness, this.options.harnessEnv(harness));
  }

  whyNoImages(): string | undefined {
    return whyNoImages(this.options.config, this.options.env.PATH);
  }

  async launch(launch: Launch): Promise<undefined> {
    const { home } = this.options;
    const { run, attempt, harness, salvage } = launch;
    const hasRunner = (): boolean => (readRunner(home, run.id)?.attempt ?? 0) >= attempt;
    if (hasRunner()) return;
    const earlier = readRunner(home, run.id);
    if (earlier) await killRunner(earlier);
    const obstacle = !salvage && this.whyNotReady(harness);
    if (obstacle) throw new Refusal(409, obstacle);
    await checkRoom(home, this.options.config.limits, launch);
    const say = (text: string): void => void this.plane?.notice(run.id, attempt, text).catch(() => {});
    const images = salvage ? undefined : await this.images.forRun(run, say);
    const boot = await this.bootBuilder.bootFor(launch, runFolder(home, run.id), images);
    // A launch that has timed out can still be under way beside its repeat.
    if (!hasRunner()) this.spawnRunner(boot);
  }

  async dropOlderFiles(run: RunRecord, attempt: number): Promise<void> {
    const isOlder = (): boolean => (readRunner(this.options.home, run.id)?.attempt ?? 0) < attempt;
    const earlier = readRunner(this.options.home, run.id);
    if (earlier && isOlder()) await killRunner(earlier);
    if (isOlder()) this.remove(run.id);
  }

  private spawnRunner(boot: RunnerBoot): void {
    const { home } = this.options;
    const { runId, attempt, folder } = boot;
    const { child, id, prepared } = this.spawner.take(folder);

    // The runner is recorded before it gets its run, so that a later plane can find every working runner.
    const runner: WatchedRunner = { ...id, runId, attempt };
    try {
      writeRunner(home, runner);
    } catch (error) {
      child.kill('SIGKILL');
      throw error;
    }
    this.watched.set(runId, runner);
    child.stdin?.end(JSON.stringify({ ...boot, prepared }));
    child.once('exit', (code, signal) => {
      if (code === 0) return this.forget(runner);
      runner.death = code === FULL_DISK_CODE ? 'the disk was full' : (signal ?? `exit code ${code}`);
      this.report(runner).catch(() => {});
    });
  }

  async abort(run: RunRecord, attempt: number): Promise<void> {
    const runner = readRunner(this.options.home, run.id);
    if (runner?.attempt === attempt) await killRunner(runner);
  }

  async release(run: RunRecord, unsaved: boolean): Promise<boolean> {
    if (unsaved) return false;
    // If the folder is on another host, that host's sweep removes it.
    this.remove(run.id);
    return true;
  }

  async start(plane: ExecutorPlane): Promise<void> {
    const { home, log } = this.options;
    this.plane = plane;
    for (const runner of runIdsIn(home).flatMap((runId) => readRunner(home, runId) ?? []))
      this.watched.set(runner.runId, { ...runner, adopted: true });
    await this.reportDead();
    await this.images.store.dropDrafts();
    await this.sweep();
    this.trash.takeLeftovers();
    this.spawner.warmUp();
    const onError = (err: unknown): void => log.warn({ err }, 'cannot check on runners');
    this.timers = [repeat(WATCH_MS, () => this.reportDead(), onError), repeat(SWEEP_MS, () => this.sweep(), onError)];
  }

  async close(): Promise<void> {
    this.plane = undefined;
    this.spawner.close();
    await Promise.all([...this.timers.map((timer) => timer.stop()), this.trash.close(), this.images.close()]);
  }

  /** Also tries again where a report has failed. */
  private async reportDead(): Promise<void> {
    for (const runner of [...this.watched.values()])
      if (runner.death || (runner.adopted && !isAlive(runner))) await this.report(runner);
  }

  private async report(runner: WatchedRunner): Promise<void> {
    await killRunner(runner);
    const { runId, attempt, death } = runner;
    // If another host has taken the launch over, the attempt is its runner's.
    if ((await this.plane?.lookUp([runId]))?.get(runId)?.run.host === this.host)
      await this.plane?.attemptEnded(runId, attempt, outcomeOfDead(this.options.home, runner, death));
    this.forget(runner);
  }

  private forget(runner: WatchedRunner): void {
    if (this.watched.get(runner.runId) === runner) this.watched.delete(runner.runId);
  }

  /** Clears up after runs that another worker has ended, drops old setup snapshots and images, and replaces the ballast. */
  private async sweep(): Promise<void> {
    const { home, config } = this.options;
    keepBallast(home, config.limits);
    const runIds = runIdsIn(home);
    for (const { run } of (runIds.length ? await this.plane?.lookUp(runIds) : undefined)?.values() ?? []) {
      if (!run.endedAt) continue;
      const runner = readRunner(home, run.id);
      if (runner && isAlive(runner)) await killRunner(runner);
      if (run.workspaceDeleted) this.remove(run.id);
    }
    await this.snapshots.sweep(
      cacheLimitOf(home.root, config.limits.diskReserveBytes, config.retention.setupCacheBytes),
    );
    await trimImages(config, home);
  }

  private isDiskShort(): boolean {
    const { home, config } = this.options;
    return diskReserveOf(home.root, config.limits.diskReserveBytes).isShort;
  }

  private remove(runId: string): void {
    this.trash.add(runFolder(this.options.home, runId));
  }
}

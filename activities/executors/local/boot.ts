import { existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { getOrAdd, pickByName } from '../../../core/collections';
import type { Config } from '../../../core/config';
import { Refusal } from '../../../core/errors';
import {
  builtInHarness,
  type HarnessFacts,
  harnessesOf,
  isForProxy,
  type LoginMount,
  loginMountsOf,
} from '../../../core/harnesses/harnesses';
import { commandPath } from '../../../core/host/bubblewrap';
import { diskReserveOf } from '../../../core/host/disk';
import type { Home } from '../../../core/host/home';
import { findProgram } from '../../../core/host/processes';
import type { Logger } from '../../../core/log';
import { endpointsOf, isLoopback } from '../../../core/network/addresses';
import type { ImagePlan, RunnerBoot, SandboxPlan } from '../../../core/protocol/runner';
import type { Asset } from '../../../core/runs/definition';
import { usePackageCache } from '../../../services/upkeep/package-caches';
import type { Vcs } from '../../../vcs';
import type { Launch } from '../executor';
import { type CheckoutSettings, readCheckoutSettings } from './checkout-settings';
import type { RunImages } from './images';
import { type HarnessProgram, viewOfImage } from './images/view';
import { findBubblewrap } from './sandbox-check';
import { setupFolderFor } from './setup-snapshots';
import { defaultVersionFiles, pathToCall } from './shims';
import { inheritedEnvironment, installationOf, viewOfMachine } from './view';

export interface LocalOptions {
  config: Config;
  log: Logger;
  home: Home;
  vcs: Vcs;
  env: NodeJS.ProcessEnv;
  harnessEnv(harness: HarnessFacts): Record<string, string>;
  /** Holds the built runner and CLI. */
  distFolder: string;
  /** The conda environment with jj, bubblewrap and socat. */
  toolsFolder: string;
  /** Installs the conda environment with the programs that runs in an image get, and returns its folder. */
  imageTools(say: (message: string) => void): Promise<string>;
  planeUrl: string;
  /** Temporal and Postgres. */
  serviceAddresses: string[];
  /** Files of the plane's, outside its home, that runs must not read. */
  privateFiles: string[];
}

/** Works out what each runner on this machine is given. */
export class BootBuilder {
  private readonly userHome = homedir();
  private readonly env: Record<string, string>;
  /** Those of the tree that launched last, so that each of its steps need not ask git again. */
  private checkout?: { key: string; settings: Promise<CheckoutSettings> };
  private readonly views = new Map<string, Pick<SandboxPlan, 'readable' | 'hidden'>>();

  constructor(private readonly options: LocalOptions) {
    this.env = inheritedEnvironment(options.env, this.userHome);
  }

  programOf({ command }: HarnessFacts): string | undefined {
    const found = command?.[0] && findProgram(command[0], this.env.PATH);
    return found && pathToCall(found);
  }

  async bootFor(
    { run, harness, attempt, launchToken }: Launch,
    folder: string,
    images?: RunImages,
  ): Promise<RunnerBoot> {
    const { config, home, vcs, toolsFolder, planeUrl } = this.options;
    const key = `${run.rootRunId} ${run.source?.url}`;
    if (this.checkout?.key !== key) this.checkout = { key, settings: readCheckoutSettings(run.source?.url) };
    const { settings } = this.checkout;
    const repo = await vcs.tree(run);
    await repo.loadBase();
    // A workspace that an earlier attempt left may also borrow commits that its agent fetched.
    if (attempt > 1) await repo.history?.restore();
    const image = images?.own && this.imageFor(harness, images.own);
    const [name = '', ...args] = harness.command ?? [];
    const program = image ? image.commands[basename(name)] && commandPath(basename(name)) : this.programOf(harness);
    const harnessEnv = this.options.harnessEnv(harness);
    const modelUrls = harness.endpoints.flatMap((variable) => harnessEnv[variable] ?? []);
    const logins = loginMountsOf(config, harness.name).map((mount) => ({ ...mount, seen: loginMountOf(mount) }));
    const mounts = [
      ...run.definition.assets.map((asset) => this.mountOf(asset)),
      ...logins.filter((mount) => !isForProxy(harness, mount)).map(({ seen }) => seen),
    ];
    return {
      runId: run.id,
      attempt,
      launchToken,
      planeUrl,
      planeUrlFile: config.planeUrl ? undefined : home.urlFile,
      folder,
      cacheFolder: usePackageCache(home, run),
      // Elsewhere a workspace's path is the run's own, and tools write it into what they install.
      setupFolder: config.sandbox.enabled && process.platform === 'linux' ? setupFolderFor(home, run) : undefined,
      objectCache: join(repo.mirror.gitDir, 'objects'),
      jj: join(toolsFolder, 'bin', 'jj'),
      env: config.sandbox.enabled ? this.env : { ...this.env, ...proxyVariables(this.options.env) },
      harnessEnv,
      storedLogins: [...(harness.bundles ?? []), harness.name].map((name) => home.loginFile(name)),
      command: program ? [program, ...args] : undefined,
      ...(await settings),
      bounds: {
        memoryBytes: config.limits.runMemoryBytes,
        processes: config.limits.runProcesses,
        diskBytes: config.limits.runDiskBytes,
        reserveBytes: diskReserveOf(home.root, config.limits.diskReserveBytes).reserveBytes,
      },
      sandbox: config.sandbox.enabled
        ? { ...this.sandboxFor(harness, modelUrls, mounts), image, serviceImages: images?.services }
        : undefined,
    };
  }

  private imageFor(harness: HarnessFacts, image: NonNullable<RunImages['own']>): ImagePlan {
    const { config, distFolder, toolsFolder } = this.options;
    const bundled = harnessesOf(config).filter(({ name }) => harness.bundles?.includes(name));
    const programs = [harness, ...bundled].flatMap((each) =>
      [each.command, each.resumeCommand, each.interactiveCommand].flatMap((command = []): HarnessProgram[] => {
        const path = this.programOf({ ...each, command });
        return path ? [{ name: command[0] as string, path, isBuiltIn: !!builtInHarness(each.name)?.agent }] : [];
      }),
    );
    const readable = [distFolder, ...config.sandbox.readable];
    return viewOfImage(image, { env: this.env, toolsFolder, readable, programs, installations: this.filesOf(harness) });
  }

  /** The programs of all of a harness's commands, and the files that their arguments name, such as a script. */
  private filesOf(harness: HarnessFacts): string[] {
    const { command, resumeCommand, interactiveCommand, bundles = [] } = harness;
    const bundled = harnessesOf(this.options.config).filter(({ name }) => bundles.includes(name));
    const isFile = (path: string): boolean => isAbsolute(path) && existsSync(path) && statSync(path).isFile();
    const own = [command, resumeCommand, interactiveCommand].flatMap((argv = []) => [
      ...[this.programOf({ ...harness, command: argv }) ?? []]
        .flat()
        .flatMap((program) => [...new Set([program, realpathSync(program)])])
        .flatMap((program) => this.installationOf(program)),
      ...argv.filter(isFile),
    ]);
    return [...own, ...bundled.flatMap((cli) => this.filesOf(cli))];
  }

  /** A program that lies loose in the home folder does not bring that folder with it. */
  private installationOf(program: string): string[] {
    return installationOf(dirname(program), this.userHome).map((path) => (path === this.userHome ? program : path));
  }

  private sandboxFor(harness: HarnessFacts, modelUrls: string[], mounts: SandboxPlan['mounts']): SandboxPlan {
    const { config, home, distFolder, toolsFolder, serviceAddresses, privateFiles } = this.options;
    const programs = [...this.installationOf(process.execPath), ...this.filesOf(harness)];
    const logins = loginMountsOf(config, harness.name);
    const pathsOf = (forProxy: boolean): string[] =>
      logins.filter((mount) => isForProxy(harness, mount) === forProxy).map(({ hostPath }) => hostPath);
    // The macOS sandbox mounts nothing, so there a mounted folder is read where it is.
    if (process.platform !== 'linux') programs.push(...pathsOf(false));
    const readable = [distFolder, toolsFolder, ...programs, ...config.sandbox.readable];
    // A login may lie in a folder that runs can otherwise read, such as /etc.
    const secret = [
      home.root,
      ...privateFiles,
      ...pathsOf(true),
      ...(config.images.authFile ? [config.images.authFile] : []),
    ];
    const key = [...programs, ...secret].join();
    const options = { env: this.env, userHome: this.userHome, readable, private: secret };
    const view = getOrAdd(this.views, key, () => viewOfMachine(options));

    const denyHosts = endpointsOf(serviceAddresses);
    const allowHosts = endpointsOf([...modelUrls, ...config.sandbox.allowHosts]);
    const bridged = allowHosts.filter(
      ({ host, port }) =>
        isLoopback(host) && port && !denyHosts.some((denied) => isLoopback(denied.host) && denied.port === port),
    );
    return {
      ...view,
      mounts,
      homeFiles: defaultVersionFiles(this.options.env, this.userHome),
      // Loopback is reached only over a bridge, which never leads to one of the plane's own ports.
      allowHosts: allowHosts.filter((allowed) => !isLoopback(allowed.host) || bridged.includes(allowed)),
      denyHosts,
      bridges: [...new Map(bridged.map((bridge) => [bridge.port, bridge])).values()],
      programs: { bwrap: findBubblewrap(toolsFolder), socat: join(toolsFolder, 'bin', 'socat') },
    };
  }

  private mountOf({ name, volume, mountPath }: Asset): SandboxPlan['mounts'][number] {
    const source = volume.replace(/^hostPath:/, '');
    if (source === volume)
      throw new Refusal(409, `asset "${name}" is a Kubernetes volume; on one machine, give it a hostPath: folder`);
    if (!existsSync(source)) throw new Refusal(409, `asset "${name}": ${source} does not exist`);
    const canMount = this.options.config.sandbox.enabled && process.platform === 'linux';
    if (!canMount && source !== mountPath)
      throw new Refusal(
        409,
        `asset "${name}" can be mounted elsewhere only in the Linux sandbox; set its mountPath to ${source}`,
      );
    return { source, target: mountPath };
  }
}

function loginMountOf({ name, hostPath, mountPath, readOnly }: LoginMount): SandboxPlan['mounts'][number] {
  if (!existsSync(hostPath))
    throw new Refusal(409, `localAuth mount "${name}": ${hostPath} does not exist; log in with the CLI first`);
  return { source: hostPath, target: mountPath, writable: !readOnly };
}

export function proxyVariables(env: NodeJS.ProcessEnv): Record<string, string> {
  return pickByName(env, (name) => env[name] && /^(https?|all|no)_proxy$/i.test(name)) as Record<string, string>;
}

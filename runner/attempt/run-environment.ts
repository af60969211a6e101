import { randomUUID } from 'node:crypto';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { mapValues, pickByName } from '../../core/collections';
import { isForProxy } from '../../core/harnesses/harnesses';
import { commandPath } from '../../core/host/bubblewrap';
import { findProgram } from '../../core/host/processes';
import { processMark } from '../../core/host/run-folder';
import type { LaunchSpec, RunnerBoot } from '../../core/protocol/runner';
import { kernelLimits } from '../bounds/kernel-limits';
import { SharedDownloads } from '../downloads';
import type { HarnessContext } from '../harnesses/harness';
import type { RunLog } from '../logs/run-log';
import { ChildServer } from '../mcp/child-server';
import { mcpRelay } from '../mcp/relay';
import { RunNetwork } from '../network';
import type { PlaneClient } from '../plane-client';
import { Processes, startUntil } from '../processes';
import { proxyFor } from '../proxy/for-attempt';
import type { RemoteProxy } from '../proxy/remote/client';
import { openSandbox } from '../sandbox';
import type { Paths } from '../sandbox/sandbox';
import { Layer } from '../setup/snapshots/layer';
import { Workspace } from '../workspace';
import { GitShell } from '../workspace/git-shell';
import { traceConfig } from '../workspace/git-trace';
import { LFS_RELAY, lfsServer } from '../workspace/lfs/server';
import { unpackBundle } from './bundle';
import { secretReporter } from './held-secrets';
import { baseVariables, makeFolders, nodeOf, runVariables, writeShare } from './variables';

type AttemptControls = Pick<HarnessContext, 'log' | 'signal' | 'outOfBudget'>;

/** Where an attempt's work happens: its folders, its sandbox, and its connections out of the sandbox. */
export interface RunEnvironment {
  host: Paths;
  /** The same folders as commands see them. */
  inside: Paths;
  processes: Processes;
  childServer: ChildServer;
  shell: GitShell;
  workspace: Workspace;
  downloads: SharedDownloads;
  layer: Layer;
  remoteProxy?: RemoteProxy;
  contextFor(spec: LaunchSpec, attempt: AttemptControls): HarnessContext;
  /** The same context with these variables, and only these of the run's secrets. */
  withVariables(context: HarnessContext, env: Record<string, string>, secrets: readonly string[]): HarnessContext;
  /** Another workspace, home and `/tmp` in this folder, for commands that must see none of the run's own. */
  copyIn(folder: string): Pick<RunEnvironment, 'processes' | 'workspace' | 'withVariables'>;
  /** Adds the run's bundle, if it has one. */
  applyBundle(context: HarnessContext): Promise<void>;
}

/** Needs no launch spec, so it can go on while the attempt is being claimed. */
export async function openRunEnvironment(
  boot: RunnerBoot,
  plane: PlaneClient,
  harnessToken: string,
  remoteProxy?: RemoteProxy,
): Promise<RunEnvironment> {
  const host = makeFolders(boot);
  process.chdir(boot.folder);
  const refused = new Set<string>();
  let runLog: RunLog | undefined;
  const noteOnce = (message: string): void => {
    if (!refused.has(message) && refused.size < 100) runLog?.print('system', message);
    refused.add(message);
  };
  const network = new RunNetwork(boot, plane, noteOnce);
  const childServer = new ChildServer(plane, harnessToken, network.proxy);
  const { sandboxOn, childUrl } = await openSandbox(boot, childServer.server);
  childServer.serve(LFS_RELAY, lfsServer(plane, childServer, childUrl));
  const sandbox = sandboxOn(host);
  const { paths } = sandbox;
  writeShare(boot, host.share, paths.share, childUrl, harnessToken);
  appendFileSync(join(host.share, 'gitconfig'), traceConfig(paths.home));

  const processes = new Processes(sandbox, host.workspace, processMark(boot.runId, boot.attempt), kernelLimits(boot));
  const shellIn = (within: Processes, outside: Paths, inside: Paths): GitShell => {
    const env = { ...baseVariables(boot, inside), GIT_CEILING_DIRECTORIES: join(inside.workspace, '..') };
    return new GitShell(within, env, { host: outside.exchange, inside: inside.exchange });
  };
  const shell = shellIn(processes, host, paths);
  const layer = new Layer(boot, processes, shell, { host, inside: paths });
  await layer.resume();
  const workspace = new Workspace({ boot, shell, plane, host, inside: paths, childUrl });
  const downloads = new SharedDownloads(boot, shell, host, paths, plane);

  function starter(
    variables: Record<string, string>,
    signal: AbortSignal,
    within = processes,
  ): HarnessContext['start'] {
    return (argv, { env, preparation: given, ...options } = {}) => {
      const preparation = given && { ...given, env: { ...variables, ...given.env } };
      return startUntil(signal, () => within.start({ ...options, argv, env: { ...variables, ...env }, preparation }));
    };
  }

  function withVariables(
    context: HarnessContext,
    env: Record<string, string>,
    names: readonly string[],
    within = processes,
  ): HarnessContext {
    const secrets = pickByName(context.spec.secrets, (name) => names.includes(name));
    const identity = mapValues(context.spec.identity, (value, name) => env[name] ?? value);
    const spec = { ...context.spec, env, secrets, identity };
    return {
      ...context,
      spec,
      start: starter(runVariables(boot, spec, context.paths, childUrl, harnessToken), context.signal, within),
    };
  }

  function copyIn(folder: string): ReturnType<RunEnvironment['copyIn']> {
    const own = { ...boot, folder, workspace: undefined, prepared: false };
    const folders = { ...makeFolders(own), share: host.share };
    const box = sandboxOn(folders);
    const within = new Processes(
      box,
      folders.workspace,
      `${processMark(boot.runId, boot.attempt)}copy/`,
      kernelLimits(boot),
    );
    process.on('exit', () => within.killAll());
    const git = shellIn(within, folders, box.paths);
    return {
      processes: within,
      workspace: new Workspace({ boot: own, shell: git, plane, host: folders, inside: box.paths, childUrl }),
      withVariables: (context, env, names) =>
        withVariables({ ...context, paths: box.paths, shell: git }, env, names, within),
    };
  }

  function contextFor(spec: LaunchSpec, { log, signal, outOfBudget }: AttemptControls): HarnessContext {
    runLog = log;
    appendFileSync(join(host.share, 'jj.toml'), `snapshot.max-new-file-size = ${spec.limits.maxFileBytes}\n`);
    const outbound = network.begin(spec);
    const relayed = spec.mcpServers.map((server) => {
      const relay = mcpRelay(outbound, server);
      const path = childServer.serve(`mcp-${server.name}`, async (request, response, below) => {
        if (childServer.admits(request, response)) await relay(request, response, below);
      });
      return [server.name, childUrl + path];
    });
    const canMount = boot.inPod || (boot.sandbox && process.platform === 'linux');
    return {
      spec,
      log,
      signal,
      paths,
      cwd: join(paths.workspace, spec.cwd ?? ''),
      command: boot.command ?? spec.harness.command ?? [],
      node: nodeOf(boot),
      findCli(name) {
        const commands = boot.sandbox?.image?.commands;
        return commands ? commands[name] && commandPath(name) : findProgram(name, process.env.PATH);
      },
      mcpUrl: `${childUrl}/mcp`,
      mcpServers: { ...(spec.tools !== 'none' && { plane: `${childUrl}/mcp` }), ...Object.fromEntries(relayed) },
      loginFolders: spec.loginMounts
        .filter((mount) => !isForProxy(spec.harness, mount))
        .map(({ hostPath, mountPath }) => ({
          path: canMount ? mountPath : hostPath,
          mountPath,
        })),
      token: harnessToken,
      reportSecrets: secretReporter(plane),
      shell,
      outbound,
      proxy: remoteProxy ?? proxyFor(boot, spec, outbound, (secrets) => log.masker.add(secrets)),
      outOfBudget,
      isCallingPlane: () => childServer.isBusy,
      network,
      serve(handler, atRoot) {
        const name = randomUUID();
        return { url: childUrl + childServer.serve(name, handler, atRoot), close: () => childServer.withdraw(name) };
      },
      start: starter(runVariables(boot, spec, paths, childUrl, harnessToken), signal),
      share(name, content) {
        writeFileSync(join(host.share, name), content);
        return join(paths.share, name);
      },
      async call(name, args) {
        const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: args } });
        const headers = { authorization: `Bearer ${harnessToken}`, 'idempotency-key': randomUUID() };
        const { result, error } = JSON.parse(
          (await plane.persist({ method: 'POST', path: '/mcp', headers, body, signal }, buffer)).toString(),
        );
        if (error) throw new Error(`${name}: ${error.message}`);
        return JSON.parse(result.content[0].text);
      },
    };
  }

  async function applyBundle(context: HarnessContext): Promise<void> {
    const { spec } = context;
    if (!spec.config) return;
    context.bundle = await unpackBundle(plane, spec.config, { host: host.share, inside: paths.share });
    spec.systemText = [spec.systemText, ...context.bundle.texts].join('\n\n');
  }
  return {
    host,
    inside: paths,
    processes,
    childServer,
    shell,
    workspace,
    downloads,
    layer,
    remoteProxy,
    contextFor,
    withVariables,
    copyIn,
    applyBundle,
  };
}

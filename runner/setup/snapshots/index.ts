// Setup runs once, and later runs take what it made for as long as nothing that it read has changed.
import { readFileSync, statSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { basename, delimiter, join } from 'node:path';
import { pickByName } from '../../../core/collections';
import { messageOf, orUndefined } from '../../../core/errors';
import { sha256 } from '../../../core/host/ids';
import { madeAt } from '../../../core/host/setup-snapshots';
import type { RunnerBoot } from '../../../core/protocol/runner';
import { PULL_REBASES } from '../../../core/swarms/prompt';
import { shellQuote } from '../../../core/text';
import type { RunEnvironment } from '../../attempt/run-environment';
import type { HarnessContext } from '../../harnesses/harness';
import { copiesOf } from '../copies';
import type { SetupResult } from '../run';
import { digestOf, type Files, type Inputs, PER_RUN_VARIABLE, perRunVariableIn } from './inputs';
import { ROOTS } from './observe';
import { watchSetup } from './record';
import * as store from './store';

export interface SnapshotOptions {
  context: HarnessContext;
  boot: RunnerBoot;
  runEnv: RunEnvironment;
  mayRecord: boolean;
  /** Comes before the script, whenever that runs. */
  prepare(): Promise<void>;
}

interface Place extends SnapshotOptions {
  keyFolder: string;
  digestFor(inputs: Inputs): Promise<string>;
}

/** Gives the workspace a snapshot's files if one fits. Otherwise it calls `run`, and makes a snapshot of the result. */
export async function throughSnapshots(
  options: SnapshotOptions,
  run: () => Promise<SetupResult>,
): Promise<SetupResult> {
  const { context, boot, mayRecord } = options;
  const { spec, shell, log, network } = context;
  const script = spec.setup ?? '';
  const own = perRunVariableIn(script) ?? /(?<![\w./-])(metaprompt|mp)(?= )/.exec(script)?.[0];
  if (own) {
    log.print('system', `this setup is never reused, as it names ${own}`);
    return options.prepare().then(run);
  }
  const listing = await shell.list('git ls-files -z --stage');
  const files: Files = new Map(
    listing.map((line) => [line.slice(line.indexOf('\t') + 1), line.slice(0, line.indexOf('\t') - 2)]),
  );
  const place: Place = {
    ...options,
    keyFolder: join(boot.setupFolder as string, keyOf(options)),
    async digestFor(inputs) {
      const refs = inputs.breadth === 'commit' ? await shell.run('git show-ref --head; cat .git/HEAD') : '';
      return digestOf(files, inputs) + sha256(refs);
    },
  };
  // A closed run learns its setup's hosts by watching it.
  const reuse = async (): Promise<SetupResult | undefined> => (network.isLearning ? undefined : reuseSnapshot(place));
  const reused = await reuse();
  if (reused || !mayRecord) return reused ?? options.prepare().then(run);

  const release = await takeTurn(sha256([place.keyFolder, ...listing].join()), context);
  try {
    return (await reuse()) ?? (await recordSnapshot(place, run));
  } finally {
    release();
  }
}

/** All that decides what a setup does, apart from the workspace. */
function keyOf({ context, boot }: SnapshotOptions): string {
  const { setup, env, secrets } = context.spec;
  const isOwn = (name: string): boolean => PER_RUN_VARIABLE.test(name) || env[name] === PULL_REBASES[name];
  // A folder of the PATH changes when a tool in it is installed or upgraded.
  const tools = (boot.env.PATH ?? '').split(delimiter).map((folder) => orUndefined(() => statSync(folder).mtimeMs));
  // Nothing waits for a snapshot to reach the disk, so none is trusted after a power cut.
  const machine = [
    readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'),
    boot.sandbox?.image ? [boot.sandbox.image.id, boot.sandbox.image.env] : [boot.env, tools],
    boot.cacheFolder,
    context.paths,
  ];
  const variables = [pickByName(env, (name) => !isOwn(name)), secrets].map((each) => Object.entries(each).sort());
  return sha256(JSON.stringify([setup, variables, copiesOf(context), machine])).slice(0, 32);
}

/**
 * Of runs that start together on the same files, one runs setup while the others wait for it. They wait only once,
 * so a setup that gives no snapshot does not put them in a line. The kernel frees the name if its holder dies.
 */
function takeTurn(name: string, { log, signal, spec }: HarnessContext): Promise<() => void> {
  const address = `\0metaprompt-setup-${name}`;
  return new Promise((resolve) => {
    const waiters: { destroy(): void }[] = [];
    const server = createServer((waiter) => waiters.push(waiter.on('error', () => {})));
    const release = (): void => {
      server.close();
      for (const waiter of waiters) waiter.destroy();
    };
    server
      .listen(address, () => resolve(release))
      .on('error', () => {
        log.print('system', 'waiting for the same setup in another run');
        const socket = connect({ path: address, signal, timeout: spec.setupSeconds * 1000 });
        socket.on('error', () => {}).on('timeout', () => socket.destroy());
        socket.resume().on('close', () => resolve(() => {}));
      });
  });
}

async function reuseSnapshot(place: Place): Promise<SetupResult | undefined> {
  const { context, boot, runEnv } = place;
  context.signal.throwIfAborted();
  for (const snapshot of store.snapshotsIn(place.keyFolder)) {
    const isRight = snapshot.digest === (await place.digestFor(snapshot.inputs)) && store.fits(snapshot, runEnv.host);
    if (!isRight || !store.hold(snapshot, boot.runId)) continue;
    const minutes = Math.round((Date.now() - madeAt(basename(snapshot.folder))) / 60_000);
    context.log.print('system', `setup is reused from ${snapshot.runId}, which ran it ${minutes} min ago`);
    store.restoreInputs(snapshot, runEnv.host.workspace);
    await store.copyFromSnapshot(snapshot.folder, 'files', runEnv.host);
    await useLayer(snapshot, runEnv);
    const settings = snapshot.gitConfig.map(
      ([key, value = 'true']) => `git config --add -- ${shellQuote(key)} ${shellQuote(value)} && `,
    );
    await context.shell.run(settings.join('') + REFRESH_INDEX);
    return { code: 0, variables: snapshot.variables };
  }
  return undefined;
}

/** Git takes a file whose times have changed for a changed file, until it has looked again. */
const REFRESH_INDEX = '{ git update-index -q --refresh || :; }';

async function useLayer(
  { folder, layered }: Pick<store.Snapshot, 'folder' | 'layered'>,
  { layer, host }: RunEnvironment,
): Promise<void> {
  if (ROOTS.some((root) => layered[root].length) && !(await layer.mount(folder, layered)))
    await store.copyFromSnapshot(folder, 'layer', host);
}

async function recordSnapshot(place: Place, run: () => Promise<SetupResult>): Promise<SetupResult> {
  const { context, boot, runEnv } = place;
  const { shell, log, spec, signal } = context;
  const { host } = runEnv;
  const effectsNow = await watchSetup({
    shell,
    host,
    script: spec.setup ?? '',
    folder: boot.folder,
    prepare: place.prepare,
  });
  const result = await run();
  const keepSmall = async (): Promise<store.Snapshot> => {
    const { small, large, ...effects } = await effectsNow();
    await runEnv.downloads.save();
    const folder = store.newSnapshotFolder(place.keyFolder, boot.runId);
    await store.copyToSnapshot(folder, host, small);
    const digest = await place.digestFor(effects.inputs);
    return { ...effects, folder, digest, layered: large, runId: boot.runId, variables: result.variables ?? {} };
  };
  const giveUp = (error: unknown): undefined =>
    void log.print('system', `this setup cannot be reused, as ${messageOf(error)}`);
  const snapshot = result.code === 0 && !signal.aborted ? await keepSmall().catch(giveUp) : undefined;
  if (snapshot) {
    const moved = store.moveToLayer(snapshot.folder, host, snapshot.layered);
    if (ROOTS.every((root) => moved[root].length === snapshot.layered[root].length)) store.publish(snapshot);
    await useLayer({ ...snapshot, layered: moved }, runEnv);
  }
  await shell.run(REFRESH_INDEX);
  return result;
}

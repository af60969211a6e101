import { join } from 'node:path';
import { namesIn, removeFolder } from '../../core/host/files';
import type { Outcome, RunnerBoot } from '../../core/protocol/runner';
import { type Gate, gateKey, imageKey } from '../../core/verdicts/gates';
import type { RunEnvironment } from '../attempt/run-environment';
import type { HarnessContext } from '../harnesses/harness';
import { setUp } from '../setup';
import { runChecks } from './check';
import { MANIFEST } from './file-kinds';

const NO_SETUP =
  '; it ran on a clean checkout with no setup, so if it needs installed dependencies, give one such as "npm ci"';

const hasManifest = (folder: string): boolean => namesIn(folder).some((name) => MANIFEST.test(name));

/** A run that only gives a verdict: each gate on a clean checkout, with its own setup and variables. */
export async function runGates(
  context: HarnessContext,
  boot: RunnerBoot,
  runEnv: RunEnvironment,
  gates: readonly Gate[],
): Promise<Outcome> {
  const { spec } = context;
  const { workspace, host } = runEnv;
  const head = spec.snapshot?.head ?? spec.base;
  // What is there by now is the sandbox's own.
  const own = [host.home, host.tmp].map((folder) => ({ folder, names: namesIn(folder) }));
  const clean = async (commit: string): Promise<void> => {
    await runEnv.layer.discard();
    await workspace.clean(commit);
    await removeFolder(
      ...own.flatMap(({ folder, names }) =>
        namesIn(folder).flatMap((name) => (names.includes(name) ? [] : join(folder, name))),
      ),
    );
  };

  // Those of other images have attempts of their own.
  const due = gates.filter(({ checks }) => checks.length);
  const here = due.filter((gate) => imageKey(gate) === imageKey(spec));
  // Gates that are set up alike share one setup.
  const groups = new Map<string, Gate[]>();
  for (const gate of here.length ? here : due) {
    const key = gateKey({ ...gate, checks: [], protect: [] });
    groups.set(key, [...(groups.get(key) ?? []), gate]);
  }
  let isUsed = workspace.kept;
  let summary = '';
  // The head comes first, as it is the likeliest to fail.
  const trials = [head, ...(spec.alsoCommits ?? [])].flatMap((tree) =>
    [...groups.values()].map((group) => ({ tree, group })),
  );
  for (const { tree, group } of trials) {
    if (tree !== head) context.log.print('system', `checking out ${tree}, which lies below it`);
    const onPass = (lastOutput: string): void => {
      if (tree === head) summary = lastOutput;
    };
    if (isUsed) await clean(tree);
    const { setup, setupSeconds = spec.setupSeconds, setupCache, services, copy, env, secrets } = group[0] as Gate;
    const own = { ...spec, setup, setupSeconds, setupCache, services, copy };
    const within = runEnv.withVariables({ ...context, spec: own }, env, secrets);
    const setupFailure = await setUp(within, boot, runEnv, isUsed ? 'cleaned' : 'new');
    isUsed = true;
    if (setupFailure) return { kind: 'failed', reason: `setup failed with ${setupFailure}` };
    for (const { checks: commands, checkSeconds: seconds, protect: globs = [] } of group) {
      const protect = [{ globs, commit: spec.base }];
      const fault = await workspace.onStage((stage) =>
        runChecks(within, stage, { commands, seconds, protect, tree, onPass }),
      );
      if (fault)
        return { kind: 'failed', reason: fault.reason + (setup || !hasManifest(host.workspace) ? '' : NO_SETUP) };
    }
  }
  return { kind: 'succeeded', summary };
}

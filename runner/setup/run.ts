import { needsRoot } from '../../core/host/system-packages';
import { MAX } from '../../core/limits';
import type { HarnessContext } from '../harnesses/harness';
import { runUntraced } from '../scripts/strict-script';
import { writeCopies } from './copies';
import { type Variables, watchExports } from './exports';

const NO_ROOT = 'if that needs root, which setup lacks, build system packages into the image';

export interface SetupResult {
  code: number;
  cause?: string;
  variables?: Variables;
}

export interface SetupOptions {
  place?: 'workspace' | 'copy';
  /** Runs the script, or does something else to the same effect. */
  through?(run: () => Promise<SetupResult>): Promise<SetupResult>;
  onCopied?(paths: string[]): void;
}

/** Brings in the files of `copy`, and runs `setup`. Returns the cause if that fails. */
export async function runSetup(
  context: HarnessContext,
  { place = 'workspace', through = (run) => run(), onCopied }: SetupOptions = {},
): Promise<string | undefined> {
  const { spec, network, signal } = context;
  const copied = await writeCopies(context);
  onCopied?.(copied);
  if (!spec.setup) return undefined;
  const { code, cause, variables } = await network.forSetup(spec, place, () => through(() => runScript(context)));
  signal.throwIfAborted();
  if (code !== 0) return spec.image && needsRoot(spec.setup) ? `${cause}; ${NO_ROOT}` : cause;
  context.exported = variables;
  return undefined;
}

async function runScript(context: HarnessContext): Promise<SetupResult> {
  const { setup: script = '', setupSeconds: seconds } = context.spec;
  context.log.print('system', 'running setup');
  const { read, ...around } = watchExports(context);
  const result = await runUntraced(context, { kind: 'setup', script, seconds, ...around });
  const variables = await read();
  if (result.code !== 0 || variables) return { ...result, variables };
  return { code: 1, cause: `exported variables of over ${MAX.envBytes} bytes; keep long values in files` };
}

import { execFile } from 'node:child_process';
import { parseJson } from '../../core/json';
import { unknownName } from '../../core/suggest';
import type { Client } from '../client';
import { type Arguments, type Result, textResult, withNote } from './messages';

const properties = {
  runId: { type: 'string' },
  branch: { type: 'string', description: 'Default: metaprompt/RUN_ID.' },
  rebase: { type: 'boolean', description: 'Put the work on top of HEAD, if that has moved since the run started.' },
};

/** The one tool that the bridge serves itself, as the plane never writes in a person's checkout. */
export const APPLY_TOOL = {
  name: 'run_apply',
  description:
    'Fetch the work of a run that has ended into the repository that you are in, as a branch for you to merge. It changes none of your files.',
  inputSchema: { type: 'object', properties, required: ['runId'] },
  annotations: { readOnlyHint: false },
};

function faultIn(args: Arguments): string | undefined {
  if (args.runId === undefined) return 'runId: is required';
  for (const [name, value] of Object.entries(args)) {
    if (!Object.hasOwn(properties, name)) return unknownName('argument', name, Object.keys(properties));
    const { type } = properties[name as keyof typeof properties];
    if (typeof value !== type || String(value).includes('\0')) return `${name}: must be a ${type}`;
  }
  return undefined;
}

function failureIn(stderr: string): string | undefined {
  const { error } =
    parseJson<{ error?: { code?: number; message: string } }>(stderr.trim().split('\n').at(-1) ?? '') ?? {};
  return error && [error.code, error.message].filter(Boolean).join(': ');
}

/** Runs "metaprompt apply" as a process, since it blocks on git and prints to stdout, which here is the client's. */
export function applyRun(client: Client, args: Arguments, signal: AbortSignal, isStructured: boolean): Promise<Result> {
  const fault = faultIn(args);
  if (fault) return Promise.resolve(textResult(`400: ${fault}`, true));
  const flags = [...(args.branch ? [`--branch=${args.branch}`] : []), ...(args.rebase ? ['--rebase'] : [])];
  const argv = [process.argv[1] as string, 'apply', '--json', ...flags, '--', args.runId as string];
  const env = { ...process.env, METAPROMPT_URL: client.url, METAPROMPT_TOKEN: client.token };
  return new Promise((resolve) =>
    execFile(process.execPath, argv, { env, signal }, (error, stdout, stderr) => {
      if (error) return resolve(textResult(failureIn(stderr) ?? error.message, true));
      const structured = isStructured && { structuredContent: { result: parseJson(stdout) } };
      resolve(withNote({ ...textResult(stdout.trim()), ...structured }, stderr.trim()));
    }),
  );
}

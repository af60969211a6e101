import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { ISOLATION, systemMounts } from '../../../../core/host/bubblewrap';
import { findProgram } from '../../../../core/host/processes';
import { oneLine, storable } from '../../../../core/text';

export const IMAGE_PROGRAMS = ['skopeo', 'umoci'];
export const INSTALL_IMAGE_PROGRAMS = 'sudo apt-get install skopeo umoci';

const KEPT_CHARACTERS = 2000;

/** What the work on an image needs of the plane. */
export interface ImageWork {
  env: NodeJS.ProcessEnv;
  bwrap: string;
  signal: AbortSignal;
}

export interface ToolOptions {
  env?: NodeJS.ProcessEnv;
  signal: AbortSignal;
  input?: Buffer;
  onOutput?(chunk: Buffer): void;
  onLine?(line: string): void;
}

/** Its message is the end of what the program printed on stderr. */
export class ToolFailure extends Error {}

export async function runTool([program = '', ...args]: string[], options: ToolOptions): Promise<void> {
  const { env = { PATH: process.env.PATH, LC_ALL: 'C' }, signal, input, onOutput, onLine } = options;
  const child = spawn(program, args, { env, signal, killSignal: 'SIGKILL' });
  let said = '';
  child.stdin.on('error', () => {}).end(input);
  child.stdout.on('data', onOutput ?? (() => {}));
  if (onLine) createInterface({ input: child.stdout }).on('line', onLine);
  child.stderr.setEncoding('utf8').on('data', (text) => {
    said = (said + text).slice(-KEPT_CHARACTERS);
  });
  const [code] = await once(child, 'close');
  const lastWords = oneLine(storable(said).trim().split('\n').slice(-3).join('\n'));
  if (code !== 0) throw new ToolFailure(lastWords || `${program} ended with exit code ${code}`);
}

/** A command of the machine's that reads a stranger's archive, and so can write only in `folder`. */
export function confined({ env, bwrap }: ImageWork, folder: string, [name = '', ...args]: string[]): string[] {
  const program = findProgram(name, env.PATH) ?? name;
  const mounts = [...systemMounts(), '--ro-bind', program, '/run/program', '--bind', folder, folder];
  return [bwrap, ...ISOLATION, ...mounts, '--chdir', folder, '/run/program', ...args];
}

// Has the system start a plane at boot, and again after a crash.
import { existsSync, mkdirSync, realpathSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { writeDurably } from '../../core/host/durable';
import { readIfPresent } from '../../core/host/files';
import type { Home } from '../../core/host/home';
import { sha256 } from '../../core/host/ids';
import { shellQuote } from '../../core/text';
import { loadConfig } from '../config';
import { isRunning } from '../down';
import { dropEmbeddedVariables } from '../embedded/temporal';
import { launchd } from './launchd';
import type { ServiceCommand, ServiceManager } from './manager';
import { systemd } from './systemd';
import { DEFINING, missingVariables, publicVariables } from './variables';

/** launchd cannot read variables from a file, so on both systems a shell does. It logs where `up --detach` would. */
const START = 'mkdir -p "${1%/*}"; exec >>"$1" 2>&1; set -a; [ ! -e "$2" ] || . "$2"; shift 2; exec "$@"';
const VARIABLES_HEADER = "# The service's variables, as shell: NAME='value'. They apply at its next start.\n";

interface ServiceOptions {
  host: string;
  port: number;
  config?: string;
}

export interface InstalledService {
  file: string;
  started: boolean;
  /** What the user has yet to do or know. */
  notes: string[];
}

const isUsual = (home: Home): boolean => home.root === join(homedir(), '.metaprompt');
const variablesFileOf = (home: Home): string => home.path('service.env');

/** Each home has a service of its own. */
function managerFor(home: Home): ServiceManager {
  const name = isUsual(home) ? 'metaprompt' : `metaprompt-${sha256(home.root).slice(0, 8)}`;
  return process.platform === 'darwin' ? launchd(name) : systemd(name);
}

function commandFor(home: Home, { host, port, config }: ServiceOptions, env: NodeJS.ProcessEnv): ServiceCommand {
  const configFile = config ?? env.METAPROMPT_CONFIG_FILE;
  const argv = [
    ...['/bin/sh', '-c', START, 'metaprompt', home.logFile, variablesFileOf(home)],
    ...[process.execPath, realpathSync(process.argv[1] as string), 'up'],
    ...['--home', home.root, '--host', host, '--port', String(port)],
    ...(configFile ? ['--config', resolve(configFile)] : []),
  ];
  const variables = publicVariables(env);
  const unfit = [...argv, ...Object.values(variables)].find((text) => /\p{Cc}/u.test(text));
  if (unfit) throw new Error(`A service cannot hold the control character in ${JSON.stringify(unfit)}. Rename it.`);
  return { argv, env: variables };
}

export async function installService(home: Home, options: ServiceOptions): Promise<InstalledService> {
  const { env } = process;
  dropEmbeddedVariables(home, env);
  const { config } = loadConfig(home, options.config, false, env);
  const variablesFile = variablesFileOf(home);
  const missing = missingVariables(config, env, readIfPresent(variablesFile) ?? '');
  const defining = missing.filter((name) => DEFINING.includes(name)).join(', ');
  if (defining)
    throw new Error(
      `This shell sets ${defining}, and a service without that would be another plane. Set it in ${variablesFile} too, as NAME='value', or unset it here.`,
    );
  const command = commandFor(home, options, env);
  const manager = managerFor(home);
  await manager.check();

  mkdirSync(dirname(home.logFile), { recursive: true, mode: 0o700 });
  if (!existsSync(variablesFile)) writeDurably(variablesFile, VARIABLES_HEADER);
  writeDurably(manager.file, manager.definitionOf(command));
  const notes = await manager.enable();
  const started = !isRunning(home);
  if (started) await manager.start();
  else {
    const down = `metaprompt down${isUsual(home) ? '' : ` --home ${shellQuote(home.root)}`}`;
    notes.push(
      `A plane is running already, and goes on as it is. To hand it over now, run: ${down}; ${manager.startCommand}`,
    );
  }
  if (missing.length)
    notes.push(
      `The service does not get ${missing.join(', ')} from this shell. Set what it needs in ${variablesFile}, or store a key with "metaprompt login".`,
    );
  return { file: manager.file, started, notes };
}

export async function uninstallService(home: Home): Promise<{ file: string; removed: boolean }> {
  const manager = managerFor(home);
  const { file } = manager;
  if (!existsSync(file)) return { file, removed: false };
  await manager.check();
  await manager.disable();
  rmSync(file);
  await manager.forget();
  return { file, removed: true };
}

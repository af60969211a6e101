import type { Config } from '../../core/config';
import { messageOf } from '../../core/errors';
import { builtInHarness } from '../../core/harnesses/harnesses';
import type { Home } from '../../core/host/home';
import { findProgram } from '../../core/host/processes';
import { type Check, failed, passed } from '../../core/operating';
import { loadConfig } from '../config';
import { embeddedDatabaseUrl, whyNotOpenable } from '../embedded/postgres';
import { liveService } from '../embedded/service';
import { dropEmbeddedVariables, embeddedTemporalSettings } from '../embedded/temporal';
import { harnessEnvOf } from '../logins';
import { temporalSettings } from '../temporal';
import { installedTools } from '../tools';
import type { Role } from '../up';
import { startCli } from './cli-start';
import { checkHarnesses } from './harnesses';
import { checkBash, checkDisk, checkGit, checkImages, checkLocalTools, checkNode } from './machine';
import { checkPostgres, checkTemporal } from './services';
import { checkTemporalAccess } from './temporal-access';

export interface PlaneProcess {
  home: Home;
  env: NodeJS.ProcessEnv;
  config: Config;
  role: Role;
  isUp: boolean;
}

/** All that one process of the plane needs. Nothing is installed or changed. */
export async function checkProcess(plane: PlaneProcess): Promise<Check[]> {
  const checks = await Promise.all([
    checkNode(),
    checkGit(),
    checkDisk(plane.home),
    ...checkServices(plane),
    plane.env.TEMPORAL_ADDRESS ? [] : checkTemporalAccess(plane.home, installedTools(plane.env)),
    plane.role === 'gateway' ? [] : checkExecutor(plane),
  ]);
  return checks.flat();
}

/** For a plane that is not running: as `up` would find things. */
export async function checkHome(home: Home, configFile: string | undefined, env = process.env): Promise<Check[]> {
  dropEmbeddedVariables(home, env);
  let loaded: ReturnType<typeof loadConfig>;
  try {
    loaded = loadConfig(home, configFile, false, env);
  } catch (error) {
    const broken = failed('config', messageOf(error), 'Correct it, and the other checks can be made.');
    return [checkNode(), await checkGit(), broken];
  }
  const checks = await checkProcess({ home, env, config: loaded.config, role: 'all', isUp: false });
  return [passed('config', loaded.files[0] ?? 'the defaults'), ...checks];
}

async function checkExecutor(plane: PlaneProcess): Promise<Check[]> {
  const { home, env, config } = plane;
  // The Kubernetes client is slow to load.
  if (config.executor === 'kubernetes') return (await import('./cluster')).checkCluster(plane);
  const harnesses = await checkHarnesses(config, async (harness) => {
    const { name, command: [command, ...args] = [], credentials, login } = harness;
    const program = command && findProgram(command, env.PATH);
    return {
      program,
      // A custom CLI might take the flag for a prompt, and spend money on it.
      start: program && builtInHarness(name) ? await startCli([program, ...args], env) : undefined,
      env: harnessEnvOf(home, env, harness),
      howToLogIn: `${login ? `Run "metaprompt login ${name}", or set` : 'Set'} one of ${credentials.join(', ')} and restart the plane.`,
    };
  });
  return [
    checkBash(env.PATH),
    ...(await checkLocalTools(config, installedTools(env))),
    checkImages(config, home, env.PATH),
    ...harnesses,
  ];
}

function checkServices({ home, env, config, isUp }: PlaneProcess): (Check | Promise<Check>)[] {
  const seeLog = (name: string): string => `See ${home.path('logs', `${name}.log`)}, and that the disk is not full.`;
  const stopped = (name: string): Check =>
    isUp ? failed(name, 'it has stopped', seeLog(name)) : passed(name, 'embedded, and starts with the plane');

  function postgres(): Check | Promise<Check> {
    if (env.DATABASE_URL)
      return checkPostgres(env, config.database.caFile, 'Check DATABASE_URL, and that the server is up.');
    const obstacle = whyNotOpenable(home);
    if (obstacle) return failed('postgres', ...obstacle);
    const ports = liveService(home, 'postgres')?.ports;
    return ports
      ? checkPostgres({ DATABASE_URL: embeddedDatabaseUrl(home, ports) }, undefined, seeLog('postgres'))
      : stopped('postgres');
  }

  function temporal(): Check | Promise<Check> {
    const advice = 'Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the TLS and API key settings.';
    if (env.TEMPORAL_ADDRESS) return checkTemporal(() => temporalSettings(env), advice);
    const ports = liveService(home, 'temporal')?.ports;
    if (!ports) return stopped('temporal');
    return checkTemporal(() => embeddedTemporalSettings(home, ports), seeLog('temporal'));
  }

  return [postgres(), temporal()];
}

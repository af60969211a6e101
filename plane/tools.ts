import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { IMAGE_PROGRAMS } from '../activities/executors/local/images/tool';
import { messageOf } from '../core/errors';
import { syncDisk, syncPath } from '../core/host/durable';
import { sha256 } from '../core/host/ids';
import { findProgram } from '../core/host/processes';
import { tryLock } from './lock';

/** A data folder opens only with the major version that made it. */
export const POSTGRES_MAJOR = '18';

const PACKAGES = [
  `postgresql=${POSTGRES_MAJOR}.6`,
  'pgvector=0.8.1',
  'temporalio-cli=1.7.0',
  'jujutsu=0.40.0',
  'git=2.56.0',
  'tmux=3.6a',
  'socat=1.8.1.3',
  ...(process.platform === 'linux' ? ['bubblewrap=0.11.1'] : []),
];
/** For runs in an image. Unlike the machine's own programs, these need nothing of it but glibc. */
const IMAGE_PACKAGES = ['bash=5.2.37', 'nodejs=24.16.0', 'coreutils=9.11', 'git-lfs=3.7.1'];
const MICROMAMBA_RELEASE = 'https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0';
const CONDA_PLATFORMS: Record<string, string> = {
  'linux x64': 'linux-64',
  'linux arm64': 'linux-aarch64',
  'darwin x64': 'osx-64',
  'darwin arm64': 'osx-arm64',
};

const run = promisify(execFile);

function placesOf(env: NodeJS.ProcessEnv, packages = PACKAGES): { cache: string; folder: string; complete: string } {
  const cache = env.METAPROMPT_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'metaprompt');
  const folder = join(cache, `tools-${sha256(packages.join()).slice(0, 12)}`);
  return { cache, folder, complete: join(folder, '.complete') };
}

export function installedTools(env: NodeJS.ProcessEnv): string | undefined {
  const { folder, complete } = placesOf(env);
  return existsSync(complete) ? folder : undefined;
}

/** Makes sure that the pinned programs are in the cache that all homes share, and returns their folder. */
export function installTools(say: (message: string) => void, env = process.env): Promise<string> {
  return install(PACKAGES, say, env);
}

export function installImageTools(say: (message: string) => void, env = process.env): Promise<string> {
  return install(IMAGE_PACKAGES, say, env);
}

/** Also those for runs in an image, on a machine that can pull one. Returns the folder of the plane's own. */
export async function installAllTools(say: (message: string) => void): Promise<string> {
  const folder = await installTools(say);
  if (process.platform === 'linux' && IMAGE_PROGRAMS.every((name) => findProgram(name, process.env.PATH)))
    await installImageTools(say);
  return folder;
}

async function install(packages: string[], say: (message: string) => void, env: NodeJS.ProcessEnv): Promise<string> {
  const { cache, folder, complete } = placesOf(env, packages);
  while (!existsSync(complete)) {
    const lock = await tryLock(`${folder}.lock`);
    if (!lock.release) {
      await sleep(500);
      continue;
    }
    try {
      if (existsSync(complete)) break;
      say(
        `Installing ${packages.map((name) => name.split('=')[0]).join(', ')} from conda-forge into ${cache}. This happens once.`,
      );
      const micromamba =
        findProgram('micromamba', env.PATH) ?? (await fetchMicromamba(cache, env.METAPROMPT_MICROMAMBA_RELEASE));
      rmSync(folder, { recursive: true, force: true });
      const args = [
        'create',
        '--yes',
        '--quiet',
        '--root-prefix',
        join(cache, 'mamba'),
        '--prefix',
        folder,
        '--override-channels',
        '--channel',
        'conda-forge',
        ...packages,
      ];
      await run(micromamba, args, { env });
      syncDisk(folder);
      writeFileSync(complete, '');
    } catch (error) {
      throw new Error(
        `Cannot install the plane's programs. Check the network, and that micromamba can be had, then try again.\n${messageOf(error)}`,
      );
    } finally {
      lock.release();
    }
  }
  return folder;
}

/** From its makers' release, checked against the checksum published with it. */
async function fetchMicromamba(cache: string, release = MICROMAMBA_RELEASE): Promise<string> {
  const file = join(cache, 'micromamba');
  if (existsSync(file)) return file;
  const platform = CONDA_PLATFORMS[`${process.platform} ${process.arch}`];
  if (!platform) throw new Error(`${process.platform} on ${process.arch} is not supported; on Windows, use WSL`);
  // With curl, which knows the user's proxy and certificates.
  const download = async (url: string): Promise<Buffer> =>
    (await run('curl', ['-fsSL', '--retry', '2', url], { encoding: 'buffer', maxBuffer: 1 << 28 })).stdout;
  const url = `${release}/micromamba-${platform}`;
  const [program, published] = await Promise.all([download(url), download(`${url}.sha256`)]);
  if (createHash('sha256').update(program).digest('hex') !== published.toString().slice(0, 64))
    throw new Error(`${url} does not match its checksum`);
  mkdirSync(cache, { recursive: true });
  writeFileSync(`${file}.draft`, program);
  chmodSync(`${file}.draft`, 0o755);
  syncPath(`${file}.draft`);
  renameSync(`${file}.draft`, file);
  return file;
}

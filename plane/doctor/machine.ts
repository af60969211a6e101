import { execFile } from 'node:child_process';
import { existsSync, statfsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { whyNoImages } from '../../activities/executors/local/images';
import { ImageStore } from '../../activities/executors/local/images/store';
import { checkSandbox } from '../../activities/executors/local/sandbox-check';
import { readSandboxHost } from '../../activities/executors/local/sandbox-remedy';
import type { Config } from '../../core/config';
import { messageOf } from '../../core/errors';
import { isAtLeast } from '../../core/harnesses/versions';
import type { Home } from '../../core/host/home';
import { findProgram } from '../../core/host/processes';
import { imagesIn } from '../../core/images/allowed';
import { type Check, failed, passed, warned } from '../../core/operating';
import { engines } from '../../package.json';
import { checkGitVersion, git } from '../../vcs/git';

const GIB = 2 ** 30;

/** The plane's own errors say what is wrong, and then on the last lines or in the last sentences what to do. */
function failedWith(name: string, error: unknown, fix: string): Check {
  const [detail = '', ...advice] = messageOf(error).split('\n');
  return failed(name, detail, advice.join('\n') || fix);
}

export function checkNode(version = process.versions.node): Check {
  const least = engines.node.replace('>=', '');
  return isAtLeast(version, least)
    ? passed('node', version)
    : failed('node', `${version} is too old`, `Install Node.js ${least} or newer.`);
}

export function checkGit(): Promise<Check> {
  return checkGitVersion().then(
    async () => passed('git', await git('/', ['--version'])),
    (error) => failed('git', messageOf(error).replace(/ Install it.*/, ''), 'Install it with your package manager.'),
  );
}

export function checkBash(path = ''): Check {
  const bash = findProgram('bash', path) ?? findProgram('/bin/bash');
  return bash
    ? passed('bash', bash)
    : failed('bash', 'it is not on the PATH, so no setup or check can run', 'Install it with your package manager.');
}

export function checkDisk(home: Home): Check {
  let folder = home.root;
  while (!existsSync(folder)) folder = dirname(folder);
  const { bavail, bsize } = statfsSync(folder);
  const free = (bavail * bsize) / GIB;
  const detail = `${free.toFixed(1)} GiB free for ${home.root}`;
  if (free >= 2) return passed('disk', detail);
  return (free < 0.25 ? failed : warned)(
    'disk',
    detail,
    'Make room. "metaprompt gc --help" says what the plane can free.',
  );
}

/** A plane that runs no image needs none of this, so only a repo's entry that names one makes it a failure. */
export function checkImages(config: Config, home: Home, path: string | undefined): Check {
  const obstacle = whyNoImages(config, path);
  if (!obstacle) {
    const { count, bytes } = new ImageStore(home).usage();
    return passed('images', `skopeo and umoci are installed; ${count} cached, in ${(bytes / GIB).toFixed(1)} GiB`);
  }
  const [detail = '', fix = ''] = obstacle.split('; ');
  const isNeeded = config.repos?.some((repo) => imagesIn(repo).length);
  return isNeeded ? failed('images', detail, `To mend that, ${fix}.`) : passed('images', `not in use: ${obstacle}`);
}

/** What the local executor needs. Without `toolsFolder`, the plane's programs are yet to be installed. */
export function checkLocalTools(config: Config, toolsFolder: string | undefined): Promise<Check[]> {
  return Promise.all([checkJj(toolsFolder), checkOwnSandbox(config, toolsFolder)]);
}

function notInstalled(name: string): Check {
  return warned(name, 'not installed yet', 'Run "metaprompt install-tools". The first "metaprompt up" does so too.');
}

async function checkJj(toolsFolder: string | undefined): Promise<Check> {
  if (!toolsFolder) return notInstalled('jj');
  return promisify(execFile)(join(toolsFolder, 'bin', 'jj'), ['--version'], { env: {} }).then(
    ({ stdout }) => passed('jj', stdout.trim()),
    (error) => failed('jj', messageOf(error), `Delete ${toolsFolder}, and run "metaprompt install-tools".`),
  );
}

async function checkOwnSandbox({ sandbox }: Config, toolsFolder: string | undefined): Promise<Check> {
  if (!sandbox.enabled)
    return warned(
      'sandbox',
      "off, so agents have all of the plane's access",
      'Take "sandbox.enabled" out of the config.',
    );
  // Under AppArmor's restriction only the system's bubblewrap can work, so there is no need to wait for ours.
  if (!toolsFolder && !readSandboxHost().isRestricted) return notInstalled('sandbox');
  return checkSandbox(toolsFolder ?? '').then(
    () => passed('sandbox', 'it starts'),
    (error) => failedWith('sandbox', error, 'See docs/sandbox.md.'),
  );
}

// What a run sees of the machine when an image is its root.
import { closeSync, existsSync, openSync, readSync, realpathSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { pickByName } from '../../../../core/collections';
import { isInside } from '../../../../core/host/bubblewrap';
import { statInImage } from '../../../../core/host/image-root';
import type { ImagePlan, SandboxPlan } from '../../../../core/protocol/runner';
import { reservedFor } from '../../../../core/repos/variables';
import { CERTIFICATES } from '../view';
import type { RunImages } from '.';

const BROUGHT = '/run/metaprompt/brought';
const DEFAULT_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
/** The image has its own of these, which a whole folder of the machine's would hide. */
const SYSTEM_FOLDER = /^(\/usr(\/local)?)?\/(s?bin|lib(32|64|exec)?|include|share)(\/node_modules)?$/;
const SYSTEM_PROGRAM = /^(\/usr)?\/s?bin\/[^/]+$/;

export interface HarnessProgram {
  /** As the harness's command has it. */
  name: string;
  path: string;
  isBuiltIn: boolean;
}

export interface MachineParts {
  /** Those of `inheritedEnvironment`. */
  env: Record<string, string>;
  toolsFolder: string;
  /** The plane's own programs, and what the config lists. */
  readable: string[];
  programs: HarnessProgram[];
  /** What those programs need, as for a run with no image. */
  installations: string[];
}

export function viewOfImage(image: NonNullable<RunImages['own']>, machine: MachineParts): ImagePlan {
  const tool = (name: string): string => join(image.toolsFolder, 'bin', name);
  const mounts: SandboxPlan['mounts'] = [];
  const readable = [
    ...[image.toolsFolder, machine.toolsFolder, ...machine.readable],
    ...machine.installations.filter(
      (path) => existsSync(path) && !SYSTEM_FOLDER.test(path) && !SYSTEM_PROGRAM.test(path),
    ),
  ];
  // An image's git may be too old to read the run's settings.
  const commands: ImagePlan['commands'] = { git: [join(machine.toolsFolder, 'bin', 'git')] };
  for (const { name, path, isBuiltIn } of machine.programs) {
    const real = realpathSync(path);
    const isSystems = SYSTEM_PROGRAM.test(real);
    let place = real;
    if (real === realpathSync(process.execPath)) {
      if (!name.includes('/')) continue;
      place = tool('node');
    } else if (isSystems && !isBuiltIn) continue;
    else if (isSystems) {
      place = join(BROUGHT, basename(name));
      mounts.push({ source: real, target: place });
    } else if (!readable.some((folder) => isInside(real, folder)))
      readable.push(/^.*?\/node_modules\/(@[^/]+\/)?[^/]+/.exec(real)?.[0] ?? real);
    // The image's Node is the project's, and may be too old for a CLI.
    commands[basename(name)] = isNodeScript(real) ? [tool('node'), place] : [place];
  }
  if (!statInImage(image.root, '/usr/bin/env')) mounts.push({ source: tool('env'), target: '/usr/bin/env' });

  const env = pickByName(image.env, isTaken);
  for (const name of CERTIFICATES.filter((each) => machine.env[each])) {
    env[name] = join(BROUGHT, name);
    mounts.push({ source: machine.env[name] as string, target: env[name] });
  }
  env.PATH = [image.env.PATH || DEFAULT_PATH, join(image.toolsFolder, 'bin')].join(delimiter);
  const { id, root } = image;
  return {
    id,
    root,
    env: { ...env, TERM: 'dumb' },
    node: tool('node'),
    commands,
    readable: [...new Set(readable)],
    mounts,
  };
}

/** An image has its own loader and certificates anyway. */
function isTaken(name: string): boolean {
  const owner = reservedFor(name);
  return !owner || owner === 'a loader' || CERTIFICATES.includes(name);
}

function isNodeScript(file: string): boolean {
  const [head, handle] = [Buffer.alloc(128), openSync(file, 'r')];
  readSync(handle, head);
  closeSync(handle);
  return /^#![^\n]*[/ ]node\b/.test(head.toString());
}

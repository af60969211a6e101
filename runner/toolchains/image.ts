import { delimiter, join } from 'node:path';
import { pickByName } from '../../core/collections';
import { OWN_CACHE } from '.';

/** Folders in which a tool must be able to write. Without the variable, it takes one in the home or the workspace. */
const WRITTEN_FOLDERS = ['GOPATH', 'BUNDLE_APP_CONFIG', 'DENO_DIR'];

/** An image's variables for a run, in which the image is read-only. */
export function forReadOnlyImage(env: Record<string, string>, home: string): Record<string, string> {
  const kept = pickByName(env, (name) => !WRITTEN_FOLDERS.includes(name));
  if (!env.GEM_HOME) return kept;
  const gems = join(home, OWN_CACHE, 'gems');
  return {
    ...kept,
    GEM_HOME: gems,
    // The image's gems stay in reach. An empty last entry stands for Ruby's own folders.
    GEM_PATH: [env.GEM_HOME, env.GEM_PATH ?? ''].join(delimiter),
    PATH: [join(gems, 'bin'), env.PATH].join(delimiter),
  };
}

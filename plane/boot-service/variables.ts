// Which of this shell's variables the service gets.
import { homedir } from 'node:os';
import { delimiter, dirname } from 'node:path';
import { inheritedEnvironment } from '../../activities/executors/local/view';
import { pickByName } from '../../core/collections';
import type { Config } from '../../core/config';
import { harnessesOf, variablesOf } from '../../core/harnesses/harnesses';

const FOLDERS = ['METAPROMPT_CACHE', 'XDG_CACHE_HOME'];
const SETTINGS =
  /^(METAPROMPT_|TEMPORAL_|OTEL_|DATABASE_(DIRECT_)?URL$|PGSSL(MODE|ROOTCERT)$|KUBECONFIG$|AWS_REGION$|(https?|all|no)_proxy$)/i;
/** Those of clients, and those that become arguments of `up`. */
const NOT_NEEDED = /^METAPROMPT_(URL|TOKEN|HOME|CONFIG_FILE)$/;

/** Without one of these, the service would be another plane, with other data or other limits. */
export const DEFINING = ['DATABASE_URL', 'TEMPORAL_ADDRESS', 'METAPROMPT_CONFIG'];

/** What every run may see too, so none is a secret. */
export function publicVariables(env: NodeJS.ProcessEnv): Record<string, string> {
  const { TERM: _, PATH = '', ...inherited } = inheritedEnvironment(env, homedir());
  // A version manager may have put Node on the PATH by a link that ends with this shell.
  const path = [...new Set([...PATH.split(delimiter), dirname(process.execPath)])].filter(Boolean).join(delimiter);
  const folders = pickByName(env, (name) => FOLDERS.includes(name) && env[name]) as Record<string, string>;
  return { ...inherited, ...folders, PATH: path };
}

/** The variables of this shell that a plane would read, and that the text of the service's own file does not set. */
export function missingVariables(config: Config, env: NodeJS.ProcessEnv, fileText: string): string[] {
  const named = [
    ...harnessesOf(config).flatMap(variablesOf),
    ...config.secrets.flatMap(({ name, fromEnv, file }) => (file ? [] : (fromEnv ?? name))),
  ];
  const given = [...FOLDERS, ...[...fileText.matchAll(/^\s*(?:export\s+)?(\w+)=/gm)].map(([, name]) => name)];
  const isRead = (name: string): boolean => named.includes(name) || (SETTINGS.test(name) && !NOT_NEEDED.test(name));
  return Object.keys(env)
    .filter((name) => env[name] && isRead(name) && !given.includes(name))
    .sort();
}

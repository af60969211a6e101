// What a dev container's file says that a run can use too.
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser/lib/esm/main.js';
import { needsRoot } from '../../core/host/system-packages';
import { faultOfVariable } from '../../core/repos/repo-file';
import { image } from '../../core/runs/launch';
import { variableName } from '../../core/schema';
import { shellQuote } from '../../core/text';
import type { Checkout } from './checkout';

export interface DevContainer {
  file: string;
  isInvalid?: boolean;
  image?: string;
  env: Record<string, string>;
  /** Lines for the start of `setup`: the variables that only a shell can work out. */
  exports: string[];
  commands: string[];
  /** What was not taken, each with why. */
  left: string[];
}

const FILE = /^\.devcontainer(\/([^/]+\/)?devcontainer)?\.json$/;
const SETUP_KEYS = ['onCreateCommand', 'updateContentCommand', 'postCreateCommand'];
const BUILT = 'push the image that it builds, as "devcontainer build --push" does, and name that under "image"';
const ADVICE: Record<string, string> = {
  build: BUILT,
  dockerFile: BUILT,
  features: BUILT,
  dockerComposeFile: 'name the main image under "image", and the servers under "services"',
  postStartCommand: 'if it starts a server, put that under "services"',
  initializeCommand: 'it runs on your own machine',
  mounts: 'see "copy", and assets',
};
const SILENT = ['$schema', 'name', 'image', 'containerEnv', 'remoteEnv', ...SETUP_KEYS];
const OF_CONTAINER = '${container';
const VARIABLE = /\$\{(\w+)(?::([^:}]*)(?::([^}]*))?)?\}/g;

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export function readDevContainer(checkout: Checkout): DevContainer | undefined {
  const rank = (path: string): number => (path === '.devcontainer.json' ? 2.5 : path.split('/').length);
  const [file, ...others] = checkout.paths.filter((path) => FILE.test(path)).sort((a, b) => rank(a) - rank(b));
  if (!file) return undefined;
  const left = others.map((path) => `${path}: only one file is read`);
  const found: DevContainer = { file, env: {}, exports: [], commands: [], left };
  const text = checkout.read('.', file).replace(/^\ufeff/, '');
  const errors: ParseError[] = [];
  const written: unknown = parse(text, errors, { allowTrailingComma: true });
  if (errors[0] || !isRecord(written)) {
    const line = text.slice(0, errors[0]?.offset ?? 0).split('\n').length;
    const cause = errors[0] ? printParseErrorCode(errors[0].error) : 'no object';
    return {
      ...found,
      isInvalid: true,
      left: [`all of it: line ${line} is not valid JSON in UTF-8 (${cause})`, ...left],
    };
  }

  const settings = asForRuns(written);
  if (settings.image !== undefined) {
    found.image = image.safeParse(settings.image).data;
    if (!found.image) left.push('image: it is not the plain name of an image');
  }
  for (const key of ['containerEnv', 'remoteEnv'])
    for (const [name, value] of Object.entries(isRecord(settings[key]) ? settings[key] : {})) {
      const fault = takeVariable(found, name, value);
      if (fault) left.push(`${key}.${name}: ${fault}`);
    }
  for (const key of SETUP_KEYS) {
    const given = settings[key] ?? {};
    for (const [name, command] of isRecord(given) ? Object.entries(given) : [['', given]]) {
      const fault = takeCommand(found, command);
      if (fault) left.push(`${key}${name ? `.${name}` : ''}: ${fault}`);
    }
  }
  const unused = Object.keys(settings).filter((key) => !SILENT.includes(key));
  for (const key of unused.filter((each) => Object.hasOwn(ADVICE, each))) left.push(`${key}: ${ADVICE[key]}`);
  const rest = unused.filter((key) => !Object.hasOwn(ADVICE, key));
  if (rest.length) left.push(`${rest.join(', ')}: a run has no such setting`);
  return found;
}

/** A run's checkout is elsewhere than the container's, and a run has none of the user's variables, so their defaults hold. */
function asForRuns(settings: Record<string, unknown>): Record<string, unknown> {
  const { workspaceFolder } = settings;
  const own = typeof workspaceFolder === 'string' && /^(?!\/workspaces\/)(\/[\w-]+)+/.exec(workspaceFolder)?.[0];
  const checkout = new RegExp(`(?<![\\w./~}-])(/workspaces/[\\w.-]+${own ? `|${own}` : ''})(?![\\w.-])`, 'g');
  const convert = (text: string): string =>
    text.replace(/\$\{localEnv:\w+:([^}]+)\}/g, '$1').replace(checkout, () => `\${containerWorkspaceFolder}`);
  return JSON.parse(JSON.stringify(settings), (_, value) => (typeof value === 'string' ? convert(value) : value));
}

/** The shell's way to say one of the file's variables. Nothing for one that only the user's own machine knows. */
function inShell([whole = '', kind, name = '', fallback]: (string | undefined)[]): string | undefined {
  if (kind === 'containerWorkspaceFolder') return `\${METAPROMPT_WORKSPACE}`;
  if (kind === 'containerEnv' && /^\w+$/.test(name) && /^[\w./ -]*$/.test(fallback ?? ''))
    return `\${${name}${fallback ? `:-${fallback}` : ''}}`;
  return /^(local|container|devcontainerId$|env$)/.test(kind ?? '') ? undefined : whole;
}

function unknownIn(text: string): string | undefined {
  const unknown = [...text.matchAll(VARIABLE)].find((match) => !inShell(match));
  return unknown && `a run does not know ${unknown[0]}`;
}

/** One word of shell, in which only the file's own variables are filled. */
function wordOf(text: string): string {
  const parts = text.split(/(\$\{container[^}]*\})/).filter(Boolean);
  const filled = (part: string): string => `"${part.replace(VARIABLE, (...match) => inShell(match) ?? '')}"`;
  return parts.map((part) => (part.startsWith(OF_CONTAINER) ? filled(part) : shellQuote(part))).join('') || "''";
}

/** Returns why not, if it is not taken. */
function takeVariable({ env, exports }: DevContainer, name: string, given: unknown): string | undefined {
  if (given === null) return void delete env[name];
  if (!variableName.safeParse(name).success || typeof given === 'object') return 'it is not a variable with a value';
  const value = String(given);
  const fault = unknownIn(value) ?? (name === 'PATH' ? undefined : faultOfVariable(name));
  if (fault) return fault;
  if (name === 'PATH' || value.includes(OF_CONTAINER)) exports.push(`export ${name}=${wordOf(value)}`);
  else env[name] = value;
  return undefined;
}

function takeCommand({ commands }: DevContainer, given: unknown): string | undefined {
  if (typeof given !== 'string' && !Array.isArray(given)) return 'it is not a command';
  const plain = [given].flat().join(' ').trim();
  const fault =
    unknownIn(plain) ??
    (needsRoot(plain) ? 'it needs root; do that part in the image, and put the rest under "setup"' : undefined);
  if (fault || !plain) return fault;
  const command = Array.isArray(given)
    ? given.map((word) => (/^[\w@+./:,-]+$/.test(String(word)) ? word : wordOf(String(word)))).join(' ')
    : plain.replace(VARIABLE, (...match) => inShell(match) ?? '');
  // There each command has a shell of its own.
  commands.push(/\b(cd|exit)\b/.test(command) ? `(${command}${/[#\n]/.test(command) ? '\n' : ''})` : command);
  return undefined;
}

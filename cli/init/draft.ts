// What a checkout's own files say that a run needs.
import { posix } from 'node:path';
import type { Ecosystem } from '../registries/registry';
import { Checkout } from './checkout';
import { type DevContainer, readDevContainer } from './devcontainer';
import { findServices, type Service } from './services';
import { cargoProjects, goProjects, jvmProjects } from './toolchains/compiled';
import { nodeProjects } from './toolchains/node';
import { inFolder, type Project, word } from './toolchains/project';
import { ACTIVATE, barePython, pythonProjects } from './toolchains/python';

export interface Draft {
  image?: string;
  devContainer?: DevContainer;
  setup?: string;
  check?: string;
  env: Record<string, string>;
  services: Record<string, Service>;
  otherServers: string[];
  /** Ignored files that the tests may read. */
  copy: string[];
  ecosystems: Ecosystem[];
  /** The lock files and manifests that it was made from. */
  sources: string[];
}

const LOCAL_SETTINGS = ['.env', '.env.local', '.env.test', '.env.test.local', '.npmrc'];

/** A dev container's command that installs a project's own packages. Another install would undo or hide its work. */
const NODE_INSTALL =
  /(^|[;&|(] *|corepack )((npm|pnpm|bun) (ci|i|install)|yarn( install)?)( +(?!-[gv]\b|--global|--version)-[\w=-]+)* *($|[;&|)])/m;
const PIP_INSTALL = /\bpip3? install\b[^;&|\n]* (-[re]|--requirement|--editable|['"]?\.)/;
const NPM_GLOBAL_INSTALL = /\bnpm (i|install)\b[^;&|\n]* (-g|--global)\b/;
/** The image is read-only, so tools that a dev container's commands install go to the home. */
const TOOL_INSTALLS: [uses: RegExp[], line: string][] = [
  [[NPM_GLOBAL_INSTALL], 'export npm_config_prefix="$HOME/.local"'],
  [[NPM_GLOBAL_INSTALL, /\bpip[3x]? install\b/], 'export PATH="$HOME/.local/bin:$PATH"'],
];

function isInstalledBy(script: string, { ecosystem, source }: Project): boolean {
  if (ecosystem === 'npm') return NODE_INSTALL.test(script);
  return ecosystem === 'python' && !source.endsWith('.lock') && PIP_INSTALL.test(script);
}

const projectsIn = (checkout: Checkout, hasImage = false): Project[] => [
  ...nodeProjects(checkout, hasImage),
  ...[pythonProjects, cargoProjects, goProjects, jvmProjects].flatMap((find) => find(checkout)),
];

export function draftFor(top: string): Draft {
  const tracked = Checkout.tracked(top);
  const checkout = projectsIn(tracked).length ? tracked : Checkout.whole(top);
  const hasMakeTest = /^test\s*:/m.test(checkout.read('.', 'Makefile'));
  const devContainer = readDevContainer(tracked) ?? readDevContainer(Checkout.whole(top));
  const { image, env, exports = [], commands = [] } = devContainer ?? {};
  const found = projectsIn(checkout, !!image);
  const projects = found.length || hasMakeTest ? found : barePython(checkout);
  // Only one venv can be active for the agent. The others are activated for their own tests.
  const active = projects.find(({ hasVenv }) => hasVenv);
  const script = commands.join('\n');
  const forTools = TOOL_INSTALLS.flatMap(([uses, line]) => (uses.some((use) => use.test(script)) ? line : []));
  const notInstalled = projects.filter((project) => !isInstalledBy(script, project));
  const setup = notInstalled.flatMap((project) => [
    ...inFolder(project.folder, project.setup),
    ...(project === active && project.folder !== '.' ? [`. ${word(`${project.folder}/.venv/bin/activate`)}`] : []),
  ]);
  // Commands that install tools may bring the very one that the projects use. Others may build on the projects' packages.
  const steps = forTools.length ? [...forTools, ...commands, ...setup] : [...setup, ...commands];
  const check = projects.flatMap((project) => {
    const { folder, hasVenv, check: commands } = project;
    return inFolder(folder, hasVenv && project !== active && commands.length ? [ACTIVATE, ...commands] : commands);
  });
  if (check.length === 0 && hasMakeTest) check.push('make test');

  const folders = [...new Set(['.', ...projects.map(({ folder }) => folder)])];
  const { services, otherServers } = findServices(checkout);
  return {
    image,
    devContainer,
    setup: [...exports, ...steps].join('\n') || undefined,
    check: check.join('\n') || undefined,
    env: Object.assign({}, ...projects.map(({ env }) => env), env),
    // An image lacks this machine's servers.
    ...(image
      ? { services: {}, otherServers: [...Object.keys(services), ...otherServers] }
      : { services, otherServers }),
    copy: checkout.ignored(folders.flatMap((folder) => LOCAL_SETTINGS.map((name) => posix.join(folder, name)))),
    ecosystems: [...new Set(projects.map(({ ecosystem }) => ecosystem))],
    sources: [
      ...(devContainer && !devContainer.isInvalid ? [devContainer.file] : []),
      ...projects.map(({ folder, source }) => posix.join(folder, source)),
    ],
  };
}

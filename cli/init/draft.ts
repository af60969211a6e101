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

/** A dev container whose commands use one of these installs that kind of project in its own way. */
const INSTALLERS: Record<Ecosystem, RegExp> = {
  npm: /\b(npm|pnpm|yarn|bun)\b/,
  python: /\b(pip3?|uv|poetry|pipenv|pdm)\b/,
  cargo: /\bcargo\b/,
  go: /\bgo (mod|get|build)\b/,
  maven: /\b(mvn|gradle)w?\b/,
};

const projectsIn = (checkout: Checkout): Project[] =>
  [nodeProjects, pythonProjects, cargoProjects, goProjects, jvmProjects].flatMap((find) => find(checkout));

export function draftFor(top: string): Draft {
  const tracked = Checkout.tracked(top);
  const checkout = projectsIn(tracked).length ? tracked : Checkout.whole(top);
  const hasMakeTest = /^test\s*:/m.test(checkout.read('.', 'Makefile'));
  const found = projectsIn(checkout);
  const projects = found.length || hasMakeTest ? found : barePython(checkout);
  // Only one venv can be active for the agent. The others are activated for their own tests.
  const active = projects.find(({ hasVenv }) => hasVenv);
  const devContainer = readDevContainer(tracked) ?? readDevContainer(Checkout.whole(top));
  const { image, env, exports = [], commands = [] } = devContainer ?? {};
  const notInstalled = projects.filter(({ ecosystem }) => !INSTALLERS[ecosystem].test(commands.join('\n')));
  const setup = notInstalled.flatMap((project) => [
    ...inFolder(project.folder, project.setup),
    ...(project === active && project.folder !== '.' ? [`. ${word(`${project.folder}/.venv/bin/activate`)}`] : []),
  ]);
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
    setup: [...exports, ...setup, ...commands].join('\n') || undefined,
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

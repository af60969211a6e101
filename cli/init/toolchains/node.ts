import { posix } from 'node:path';
import { parseJson } from '../../../core/json';
import { type Checkout, isBelow, isInstalled } from '../checkout';
import { inFolder, type Project } from './project';

type Manager = 'pnpm' | 'yarn' | 'bun' | 'npm';

interface Manifest {
  packageManager?: unknown;
  scripts?: { test?: unknown };
}

const LOCKS: [file: string, manager: Manager][] = [
  ['pnpm-lock.yaml', 'pnpm'],
  ['yarn.lock', 'yarn'],
  ['bun.lock', 'bun'],
  ['bun.lockb', 'bun'],
  ['package-lock.json', 'npm'],
  ['npm-shrinkwrap.json', 'npm'],
];

const manifestIn = (checkout: Checkout, folder: string): Manifest =>
  parseJson<Manifest>(checkout.read(folder, 'package.json')) ?? {};

/** The script that "npm init" writes always fails. */
function testScriptIn(checkout: Checkout, folder: string): string | undefined {
  const script = manifestIn(checkout, folder).scripts?.test;
  return typeof script === 'string' && !script.includes('no test specified') ? script : undefined;
}

export function nodeProjects(checkout: Checkout, hasImage: boolean): Project[] {
  const roots = checkout.projects(
    ['package.json'],
    LOCKS.map(([file]) => file),
  );
  const packages = checkout.foldersWith('package.json').filter((folder) => !roots.includes(folder));
  return roots.map((root) => {
    const members = packages.filter((folder) => roots.findLast((above) => isBelow(folder, above)) === root);
    return projectIn(checkout, root, members, hasImage);
  });
}

function projectIn(checkout: Checkout, folder: string, members: string[], hasImage: boolean): Project {
  const [, named, major] = /^(pnpm|yarn|bun|npm)@(\d+)/.exec(String(manifestIn(checkout, folder).packageManager)) ?? [];
  const locks = LOCKS.filter(([file]) => checkout.has(folder, file));
  const manager = (named as Manager | undefined) ?? locks[0]?.[1] ?? 'npm';
  const lock = locks.find(([, owner]) => owner === manager)?.[0];
  // This machine says nothing of an image's programs, and Node's images have Corepack but no pnpm.
  const needsCorepack =
    ['pnpm', 'yarn'].includes(manager) && (hasImage || (!isInstalled(manager) && isInstalled('corepack')));
  const program = needsCorepack ? `corepack ${manager}` : manager;
  const isBerry = manager === 'yarn' && (Number(major) > 1 || /^__metadata:/m.test(checkout.read(folder, 'yarn.lock')));

  const locked = manager === 'npm' ? 'ci' : isBerry ? 'install --immutable' : 'install --frozen-lockfile';
  const unlocked = manager === 'npm' ? 'install --no-package-lock' : 'install';
  const test = `${program} ${manager === 'bun' ? 'run test' : 'test'}`;
  const tested = (testScriptIn(checkout, folder) ? [folder] : members).filter((each) => testScriptIn(checkout, each));
  const check = tested.flatMap((each) => inFolder(posix.relative(folder, each) || '.', [test]));
  const hasBunTests =
    manager === 'bun' && checkout.below(folder).some((path) => /[._](test|spec)\.[jt]sx?$/.test(path));
  const watches = tested.some((each) => /\b(react-scripts|craco) test/.test(testScriptIn(checkout, each) ?? ''));
  return {
    ecosystem: 'npm',
    folder,
    source: lock ?? 'package.json',
    setup: [`${program} ${lock ? locked : unlocked}`],
    check: check.length === 0 && hasBunTests ? ['bun test'] : check,
    env: watches ? { CI: 'true' } : undefined,
  };
}

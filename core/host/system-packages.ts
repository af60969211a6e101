import { readFileSync } from 'node:fs';
import { resolveInImage, statInImage } from './image-root';
import { findProgram } from './processes';

const STATUS_FILE = '/var/lib/dpkg/status';

/** The names of what dpkg has installed below `root`, and of what those packages provide. */
export function installedPackages(root: string): Set<string> {
  if (!statInImage(root, STATUS_FILE)?.isFile()) return new Set();
  const records = readFileSync(root + resolveInImage(root, STATUS_FILE), 'utf8').split('\n\n');
  return new Set(
    records
      .filter((record) => /^Status: .* installed$/m.test(record))
      .flatMap((record) => [...record.matchAll(/^(?:Package|Provides): (.*)$/gm)])
      .flatMap(([, names = '']) => names.split(', ').map(packageName)),
  );
}

/** Without its version, architecture or release. */
export function packageName(asked: string): string {
  return asked.replace(/[ =:/].*/, '');
}

/** Those that this machine lacks. A program on the PATH counts as its package, however it was installed. */
export function missingPackages(packages: readonly string[], path: string | undefined): string[] {
  const installed = installedPackages('');
  return packages.filter((asked) => !installed.has(packageName(asked)) && !findProgram(packageName(asked), path));
}

/** Whether a script seems to call sudo, or a system's package manager. */
export function needsRoot(script: string): boolean {
  return /(^|[\s;&|('])(sudo|apt(-get)?|dnf|yum|apk)['\s]/.test(script);
}

export function installCommand(packages: readonly string[]): string {
  return `apt-get install -y ${packages.join(' ')}`;
}

export function lackedByImage(missing: readonly string[]): string {
  return `name an image that has them, built with "RUN apt-get update && ${installCommand(missing)}"`;
}

import { lstatSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { mapValues } from '../../core/collections';
import { INSIDE, ISOLATION, isInside, systemMounts } from '../../core/host/bubblewrap';
import { homeFilesScript } from '../../core/host/home-files';
import { imageMounts } from '../../core/host/image-root';
import type { Endpoint } from '../../core/network/addresses';
import type { ImagePlan, SandboxPlan, UnpackedImage } from '../../core/protocol/runner';
import { shellQuote } from '../../core/text';
import type { Paths, Purpose, Sandbox } from './sandbox';
import { besideServices } from './service-images';

/** The socket, in the share folder, behind a port of the sandbox's own loopback. */
export function socketName(port: number): string {
  return `${port}.sock`;
}

/** Linux: an empty machine with a network of its own, into which only what a run needs is put. */
export function bubblewrap(plan: SandboxPlan, host: Paths, bridges: readonly Endpoint[]): Sandbox {
  const taken = [...plan.readable, ...plan.mounts.map(({ target }) => target)].some((path) =>
    isInside(path, '/workspace'),
  );
  const paths: Paths = {
    workspace: taken ? `${INSIDE}/workspace` : '/workspace',
    home: `${INSIDE}/home`,
    tmp: '/tmp',
    cache: `${INSIDE}/cache`,
    share: `${INSIDE}/share`,
    exchange: `${INSIDE}/exchange`,
    objects: host.objects && `${INSIDE}/objects`,
  };
  const bind = (flag: string, folder: keyof Paths): string[] => {
    const [source, target] = [host[folder], paths[folder]];
    return source && target ? [flag, source, target] : [];
  };
  const { image, serviceImages } = plan;
  const ofMachine = { root: [...systemMounts(), '--symlink', '/tmp', '/var/tmp'], view: viewOf(plan) };
  const ofRun = image ? inImage(image, plan, paths) : ofMachine;
  const shared = [
    ...bind('--bind', 'workspace'),
    ...bind('--bind', 'home'),
    ...bind('--bind', 'tmp'),
    ...bind('--ro-bind', 'share'),
    ...bind('--ro-bind', 'objects'),
  ];

  function wrap(script: string, purpose: Purpose): string[] {
    const own = purpose === 'run' ? bind('--ro-bind', 'cache') : bind('--bind', 'exchange');
    const { root, view } = purpose === 'run' ? ofRun : ofMachine;
    for (const { path } of view) if (isInside(path, '/tmp')) removeLinksOnTheWay(host.tmp, path.split('/').slice(2));
    const opening =
      purpose === 'run'
        ? (image ? `PATH=${shellQuote(image.env.PATH ?? '')}\n` : homeFilesScript(paths.home, plan.homeFiles)) +
          openBridges(plan.programs.socat, paths.share, bridges)
        : '';
    return [
      plan.programs.bwrap,
      ...ISOLATION,
      ...root,
      ...shared,
      ...own,
      ...view.flatMap(({ args }) => args),
      '--remount-ro',
      '/',
      '--chdir',
      paths.workspace,
      '/bin/sh',
      '-c',
      opening + script,
    ];
  }

  const withServices: Sandbox['withServices'] = (argv, services) => {
    const unpacked = mapValues(services, (each) => ({
      ...each,
      unpacked: serviceImages?.[each.image ?? ''] as UnpackedImage,
    }));
    return besideServices(argv, unpacked, { host, inside: paths });
  };
  return { paths, wrap, withServices, contains: true };
}

type View = { path: string; args: string[] }[];

/** Sorted, so that what is said of a folder comes before what is said of something in it. */
function viewOf({ readable, hidden, mounts }: Pick<SandboxPlan, 'readable' | 'hidden' | 'mounts'>): View {
  return [
    ...readable.map((path) => mountAt(path, ['--ro-bind-try', path])),
    ...hidden.flatMap((path) => cover(path)),
    ...mounts.map(({ source, target, writable }) => mountAt(target, [writable ? '--bind' : '--ro-bind', source])),
  ].sort((a, b) => a.path.length - b.path.length);
}

function inImage(
  { root, readable, mounts }: ImagePlan,
  plan: SandboxPlan,
  paths: Paths,
): { root: string[]; view: View } {
  const hidden = plan.hidden.filter((path) => readable.some((folder) => isInside(path, folder)));
  const view = viewOf({ readable, hidden, mounts: [...mounts, ...plan.mounts] });
  return { root: imageMounts(root, [paths.workspace, ...view.map(({ path }) => path)]), view };
}

/** A sandbox's /var/tmp is a link to its /tmp, which bubblewrap cannot follow while it mounts. */
function mountAt(target: string, args: string[]): View[number] {
  const path = target.replace(/^\/var\/tmp\//, '/tmp/');
  return { path, args: [...args, path] };
}

function cover(path: string): View {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats ? [mountAt(path, stats.isDirectory() ? ['--tmpfs'] : ['--ro-bind', '/dev/null'])] : [];
}

/** Bubblewrap makes mount points while it still sees the host, and would follow a link that a command left. */
function removeLinksOnTheWay(folder: string, parts: readonly string[]): void {
  let path = folder;
  for (const [index, part] of parts.entries()) {
    path = join(path, part);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory()) continue;
    // A file at the end is a mount point, which another of the run's sandboxes may be using.
    if (stats && !(stats.isFile() && index === parts.length - 1)) rmSync(path);
    return;
  }
}

/** Starts a relay for each port, and waits until the kernel counts them all as listening. */
function openBridges(socat: string, share: string, bridges: readonly Endpoint[]): string {
  const relays = bridges.map(({ host, port }) => {
    const listen =
      host === '::1'
        ? `TCP6-LISTEN:${port},bind=[::1]`
        : `TCP4-LISTEN:${port},bind=${host === 'localhost' ? '127.0.0.1' : host}`;
    return `(${shellQuote(socat)} -t 60 ${shellQuote(`${listen},fork,backlog=256,nodelay`)} UNIX-CONNECT:${share}/${socketName(port)} </dev/null >/dev/null 2>&1 3<&- &)\n`;
  });
  const count = bridges.filter(({ host }) => host !== '::1').length;
  return `${relays.join('')}tries=0
until { read _; read _ _ listening _; } </proc/net/sockstat; [ "$listening" -ge ${count} ]; do
  tries=$((tries + 1)); [ $tries -lt 5000 ] || { echo "the sandbox's network did not start" >&2; exit 125; }
  sleep 0.002
done
`;
}

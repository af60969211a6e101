// Adds Debian packages to a copy of an image, with no privilege. The image's apt is a stranger's program, so it has
// a sandbox, and the way out that a run has.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, Refusal } from '../../../../core/errors';
import { ISOLATION } from '../../../../core/host/bubblewrap';
import { statInImage } from '../../../../core/host/image-root';
import type { HostRules } from '../../../../core/host/outbound';
import { installedPackages, lackedByImage, packageName } from '../../../../core/host/system-packages';
import { type ImageWork, runTool, ToolFailure } from './tool';
import { completeRoot } from './unpack';

const INSTALL_MS = 60 * 60_000;
const INSTALL = `/run/tools/bin/socat TCP4-LISTEN:3128,bind=127.0.0.1,fork,nodelay UNIX-CONNECT:/run/proxy/socket &
/run/tools/bin/socat /dev/null TCP4:127.0.0.1:3128,retry=100,interval=0.1 || exit
export http_proxy=http://127.0.0.1:3128 https_proxy=http://127.0.0.1:3128 DEBIAN_FRONTEND=noninteractive
export HOME=/tmp PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
apt-get -o APT::Sandbox::User=root update &&
  apt-get -o APT::Sandbox::User=root -o Dpkg::Use-Pty=0 install -y --no-install-recommends "$@" &&
  apt-get clean`;

/** The kernel's name for the architecture, and its calls of the chown, setuid and setgid families. */
const [AUDIT_ARCH, OWNER_CALLS] =
  process.arch === 'arm64'
    ? [0xc00000b7, [54, 55, 143, 144, 145, 146, 147, 149, 159]]
    : [0xc000003e, [92, 93, 94, 260, 105, 106, 113, 114, 116, 117, 119]];

/** A seccomp filter under which those calls succeed and do nothing. The sandbox has one user, and dpkg expects many. */
function ignoreOwners(): Buffer {
  const [LOAD, JUMP_IF_EQUAL, RETURN, ALLOW, SUCCEED] = [0x20, 0x15, 0x06, 0x7fff0000, 0x50000];
  const program: [code: number, ifSo: number, ifNot: number, value: number][] = [
    [LOAD, 0, 0, 4],
    [JUMP_IF_EQUAL, 0, OWNER_CALLS.length + 1, AUDIT_ARCH],
    [LOAD, 0, 0, 0],
    ...OWNER_CALLS.map((call, index): (typeof program)[number] => [JUMP_IF_EQUAL, OWNER_CALLS.length - index, 0, call]),
    [RETURN, 0, 0, ALLOW],
    [RETURN, 0, 0, SUCCEED],
  ];
  const words = program.flatMap(([code, ifSo, ifNot, value]) => [code | (ifSo << 16) | (ifNot << 24), value]);
  return Buffer.from(Uint32Array.from(words).buffer);
}

export function missingFrom(root: string, packages: readonly string[]): string[] {
  const installed = installedPackages(root);
  return packages.filter((asked) => !installed.has(packageName(asked)));
}

export interface PackageOptions {
  toolsFolder: string;
  distFolder: string;
  rules: HostRules;
}

/** Makes `rootfs` in `folder` from the image at `base`. */
export async function addPackages(
  work: ImageWork,
  { base, folder, packages }: { base: string; folder: string; packages: string[] },
  { toolsFolder, distFolder, rules }: PackageOptions,
): Promise<void> {
  const missing = missingFrom(base, packages);
  const refusal = (cause: string): Refusal =>
    new Refusal(409, `${missing.join(', ')} cannot be added to it, as ${cause}; ${lackedByImage(missing)}`);
  if (!statInImage(base, '/usr/bin/apt-get')) throw refusal('it has no apt-get');
  const [root, proxyFolder] = [join(folder, 'rootfs'), join(folder, 'proxy')];
  await runTool(['cp', '-a', '--reflink=auto', base, root], work);

  mkdirSync(proxyFolder);
  const proxy = spawn(process.execPath, [join(distFolder, 'package-proxy.cjs'), JSON.stringify(rules)], {
    cwd: proxyFolder,
    env: work.env,
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const signal = AbortSignal.any([work.signal, AbortSignal.timeout(INSTALL_MS)]);
  try {
    await once(proxy.stdout, 'data', { signal });
    const asRoot = ['--uid', '0', '--gid', '0', '--cap-add', 'CAP_DAC_OVERRIDE', '--seccomp', '5'];
    const mounts = ['--tmpfs', '/run', '--ro-bind', toolsFolder, '/run/tools', '--ro-bind', proxyFolder, '/run/proxy'];
    const sandbox = [work.bwrap, '--bind', root, '/', ...ISOLATION, ...asRoot, ...mounts, '--chdir', '/'];
    const install = ['/bin/sh', '-c', INSTALL, 'sh', ...missing];
    await runTool(['/bin/sh', '-c', 'exec "$@" 5<&0 </dev/null', 'sh', ...sandbox, ...install], {
      signal,
      input: ignoreOwners(),
    });
  } catch (error) {
    if (work.signal.aborted) throw error;
    const unknown = [...messageOf(error).matchAll(/Unable to locate package (\S+)/g)].map(([, name]) => name);
    if (unknown.length)
      throw new Refusal(
        409,
        `its apt-get finds no package ${unknown.join(', ')}; check docker.extra_packages for a typo, and that the plane can reach the image's package servers`,
      );
    throw refusal(error instanceof ToolFailure ? `apt-get failed (${error.message})` : 'apt-get did not end');
  } finally {
    proxy.kill();
  }
  await completeRoot(work, root);
  if (missingFrom(root, missing).length) throw refusal('apt-get installed other packages for those names');
}

import { lstatSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Refusal } from '../../../../core/errors';
import { MOUNTED_FOLDERS, resolveInImage, SERVICE_USER, statInImage } from '../../../../core/host/image-root';
import type { ImageSettings } from '../../../../core/protocol/runner';
import { ARCHITECTURE } from './registry';
import { confined, type ImageWork, runTool, ToolFailure } from './tool';

const BLOCK_BYTES = 4096;
const MOST_ACCOUNTS_BYTES = 1 << 20;

interface ImageConfig {
  os?: string;
  architecture?: string;
  config?: { Env?: string[]; Entrypoint?: string[]; Cmd?: string[]; WorkingDir?: string; Volumes?: object };
}

/** Unpacks the OCI layout `oci` in `folder` to `rootfs` beside it, unless that would take over `maxBytes`. */
export async function unpack(work: ImageWork, folder: string, maxBytes: number): Promise<ImageSettings> {
  const blob = ({ digest }: { digest: string }): string =>
    join(folder, 'oci/blobs', ...digest.split(':').map((part) => basename(part)));
  const read = <Value>(file: string): Value => JSON.parse(readFileSync(file, 'utf8'));
  const [entry] = read<{ manifests: [{ digest: string }] }>(join(folder, 'oci/index.json')).manifests;
  const manifest = read<{ config: { digest: string }; layers: { digest: string }[] }>(blob(entry));
  const { os, architecture, config } = read<ImageConfig>(blob(manifest.config));
  if (os !== 'linux' || architecture !== ARCHITECTURE)
    throw new Refusal(
      409,
      `it is built for ${os}/${architecture}, and this machine's architecture is linux/${ARCHITECTURE}; name an image that is built for that`,
    );

  let bytes = 0;
  for (const layer of manifest.layers) bytes += await checkLayer(work, folder, blob(layer));
  if (bytes > maxBytes)
    throw new Refusal(
      409,
      `it would take ${bytes} bytes, and there is room for ${maxBytes}; free some disk space, raise retention.imageCacheBytes, or name a smaller image`,
    );
  await runTool(
    confined(work, folder, ['umoci', 'raw', 'unpack', '--rootless', '--image', 'oci:image', 'rootfs']),
    work,
  );

  const root = join(folder, 'rootfs');
  const workingDir = join('/', config?.WorkingDir ?? '');
  await completeRoot(work, root, [workingDir, ...Object.keys(config?.Volumes ?? {})]);
  const variables = (config?.Env ?? []).flatMap((each) =>
    /^[A-Za-z_]\w*=[^\0]*$/.test(each) ? [each.split(/=(.*)/s, 2)] : [],
  );
  const command = [...(config?.Entrypoint ?? []), ...(config?.Cmd ?? [])];
  return { env: Object.fromEntries(variables), command, workingDir };
}

/** Returns the room that the layer takes. Umoci would move a path with ".." into the root, but no honest image has one. */
async function checkLayer(work: ImageWork, folder: string, file: string): Promise<number> {
  let bytes = 0;
  let escaping: string | undefined;
  const list = [
    'tar',
    '--list',
    '--verbose',
    '--absolute-names',
    '--numeric-owner',
    '--quoting-style=c',
    '--file',
    file,
  ];
  await runTool(confined(work, folder, list), {
    signal: work.signal,
    onLine(line) {
      bytes += BLOCK_BYTES * Math.max(1, Math.ceil((Number(line.split(/ +/)[2]) || 0) / BLOCK_BYTES));
      // The second name is a link's target, which only a symbolic link may have above it.
      const names = line.match(/"(\\.|[^"\\])*"/g)?.slice(0, line.startsWith('l') ? 1 : 2);
      escaping ??= names?.find((name) => /["/]\.\.["/]/.test(name));
    },
  }).catch((error) => {
    // Some builders do not pad a layer's last file. Tar has listed every name by then, and umoci judges the rest.
    if (!(error instanceof ToolFailure && error.message.includes('Unexpected EOF in archive'))) throw error;
  });
  if (escaping)
    throw new Refusal(
      409,
      `one of its layers has a path that leaves its root, ${escaping.slice(0, 200)}; do not use this image`,
    );
  return bytes;
}

/** Adds what a container engine would: mount points, `folders`, localhost, and accounts for the users of sandboxes. */
export async function completeRoot({ signal }: ImageWork, root: string, folders: string[] = []): Promise<void> {
  await runTool(['chmod', '-R', 'u+rwX,ug-s', root], { signal });
  const replace = (path: string, make: (place: string) => void): void => {
    const parent = root + resolveInImage(root, dirname(path));
    mkdirSync(parent, { recursive: true });
    rmSync(join(parent, basename(path)), { recursive: true, force: true });
    make(join(parent, basename(path)));
  };
  for (const path of MOUNTED_FOLDERS)
    if (!lstatSync(root + path, { throwIfNoEntry: false })?.isDirectory()) replace(path, mkdirSync);
  for (const path of folders) mkdirSync(root + resolveInImage(root, path), { recursive: true });
  replace('/var/tmp', (place) => symlinkSync('/tmp', place));
  replace('/etc/hosts', (place) => writeFileSync(place, '127.0.0.1 localhost\n::1 localhost\n'));

  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  const accounts = {
    '/etc/passwd': [
      `metaprompt:x:${uid}:${gid}::/run/metaprompt/home:/bin/sh`,
      `service:x:${SERVICE_USER}:${SERVICE_USER}::/tmp:/bin/sh`,
    ],
    '/etc/group': [`metaprompt:x:${gid}:`, `service:x:${SERVICE_USER}:`],
  };
  for (const [path, wanted] of Object.entries(accounts)) {
    const stats = statInImage(root, path);
    const isReadable = stats?.isFile() && stats.size < MOST_ACCOUNTS_BYTES;
    const lines = isReadable
      ? readFileSync(root + resolveInImage(root, path), 'utf8')
          .split('\n')
          .filter(Boolean)
      : [];
    const added = wanted.filter((line) => !lines.some((known) => known.split(':')[2] === line.split(':')[2]));
    replace(path, (place) => writeFileSync(place, `${[...lines, ...added].join('\n')}\n`));
  }
}

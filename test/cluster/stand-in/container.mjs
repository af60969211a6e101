// Runs a pod's real command, with its variables and mounts, in bubblewrap. Metaprompt's own images are this
// machine's programs and this checkout; others come from a registry on loopback. There are no limits,
// the network is shared, and each container has a process namespace of its own.
import { execFileSync, spawn } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, readlinkSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { core, ignoring } from './client.mjs';
import { pull } from './pull.mjs';

const REPO = fileURLToPath(new URL('../../..', import.meta.url));
const TOOLS = execFileSync(process.execPath, [join(REPO, 'dist/cli.mjs'), 'install-tools'], {
  encoding: 'utf8',
}).trim();
const IMAGE_PATH = [join(REPO, 'node_modules/.bin'), process.env.PATH, join(TOOLS, 'bin')].join(':');
const BWRAP = join(TOOLS, 'bin/bwrap');
const NOT_IN_IMAGE = ['dev', 'proc', 'run', 'tmp', 'var', 'opt', 'workspace'];

/** Why a kubelet would not start the container yet, in its words. */
export class Waiting extends Error {
  constructor(reason, message, event) {
    super(message);
    Object.assign(this, { reason, event });
  }
}

/** No pod of a run refers to a variable, so all that a kubelet would do is to take the escapes out. */
const expanded = (text) => text.split('$$').join('$');

async function readSecret(namespace, name) {
  const secret = await core.readNamespacedSecret({ namespace, name }).catch(ignoring(404));
  const decoded = Object.entries(secret?.data ?? {}).map(([key, value]) => [
    key,
    Buffer.from(value, 'base64').toString(),
  ]);
  return secret && Object.fromEntries(decoded);
}

async function environmentOf({ metadata: { namespace, name: podName } }, { env = [], envFrom = [] }, ofImage) {
  const values = { ...Object.fromEntries(ofImage.map((entry) => entry.split(/=(.*)/s, 2))), HOSTNAME: podName };
  const secretOf = async ({ name, optional }) => {
    const data = await readSecret(namespace, name);
    if (!data && !optional) throw new Waiting('CreateContainerConfigError', `secret "${name}" not found`);
    return data ?? {};
  };
  for (const { prefix = '', secretRef } of envFrom) {
    for (const [key, value] of Object.entries(await secretOf(secretRef))) values[prefix + key] = value;
  }
  for (const { name, value = '', valueFrom } of env) {
    values[name] = valueFrom ? (await secretOf(valueFrom.secretKeyRef))[valueFrom.secretKeyRef.key] : expanded(value);
  }
  return values;
}

async function folderOf(volume, namespace, podFolder) {
  const cannotMount = (cause) =>
    new Waiting('ContainerCreating', '', `MountVolume.SetUp failed for volume "${volume.name}" : ${cause}`);
  if (volume.hostPath) {
    if (!existsSync(volume.hostPath.path)) mkdirSync(volume.hostPath.path, { recursive: true });
    return volume.hostPath.path;
  }
  if (volume.persistentVolumeClaim) {
    const claim = await core.readNamespacedPersistentVolumeClaim({
      namespace,
      name: volume.persistentVolumeClaim.claimName,
    });
    return (await core.readPersistentVolume({ name: claim.spec.volumeName })).spec.local.path;
  }
  let files = {};
  if (volume.secret) {
    files = await readSecret(namespace, volume.secret.secretName);
    if (!files) throw cannotMount(`secret "${volume.secret.secretName}" not found`);
  } else if (volume.configMap) {
    files = (await core.readNamespacedConfigMap({ namespace, name: volume.configMap.name }).catch(ignoring(404)))?.data;
    if (!files) throw cannotMount(`configmap "${volume.configMap.name}" not found`);
  }
  const folder = join(podFolder, volume.name);
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

function imageMounts() {
  const entries = readdirSync('/', { withFileTypes: true }).filter(({ name }) => !NOT_IN_IMAGE.includes(name));
  return entries.flatMap((entry) => {
    const path = `/${entry.name}`;
    return entry.isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path];
  });
}

function ownImage() {
  const bound = (folder, target) =>
    readdirSync(folder).flatMap((name) => ['--ro-bind', join(folder, name), join(target, name)]);
  // Wherever they lie, even under /tmp or /opt.
  const programs = [REPO, dirname(dirname(realpathSync(process.execPath))), TOOLS].filter((folder) => folder !== '/');
  return {
    config: { Env: [`PATH=${IMAGE_PATH}`] },
    root: [
      ...imageMounts(),
      ...['--ro-bind', REPO, '/opt/metaprompt'],
      ...bound(join(process.env.TOOLBOX, 'opt/toolbox'), '/opt/toolbox'),
      ...bound(join(REPO, 'docker/toolbox'), '/opt/toolbox'),
    ],
    overVolumes: programs.flatMap((folder) => ['--ro-bind', folder, folder]),
  };
}

async function imageOf({ metadata, spec }, { name, image }, podFolder) {
  if (/^metaprompt-[a-z-]+:dev$/.test(image)) return ownImage();
  const secrets = await Promise.all(
    (spec.imagePullSecrets ?? []).map(({ name }) => readSecret(metadata.namespace, name)),
  );
  try {
    const { config, rootfs } = await pull(image, secrets[0]?.['.dockerconfigjson'], join(podFolder, `image-${name}`));
    return { config, root: ['--bind', rootfs, '/'], overVolumes: [] };
  } catch (error) {
    throw new Waiting('ErrImagePull', `failed to pull and unpack image "${image}": ${error.stderr ?? error.message}`);
  }
}

/** Throws `Waiting` where a kubelet would wait. Resolves to a function that starts the container, or a command in its like. */
export async function prepare(pod, container, podFolder) {
  const { config, root, overVolumes } = await imageOf(pod, container, podFolder);
  const folders = {};
  for (const volume of pod.spec.volumes)
    folders[volume.name] = await folderOf(volume, pod.metadata.namespace, podFolder);
  const volumeMounts = (container.volumeMounts ?? []).flatMap(({ name, mountPath, subPath, readOnly }) => {
    const source = join(folders[name], subPath ?? '');
    if (!existsSync(source)) mkdirSync(source, { recursive: true });
    return [readOnly ? '--ro-bind' : '--bind', source, mountPath];
  });
  const env = await environmentOf(pod, container, config.Env ?? []);
  const { runAsUser, runAsGroup } = { ...pod.spec.securityContext, ...container.securityContext };
  const options = [
    ...[
      '--unshare-user',
      '--uid',
      `${runAsUser}`,
      '--gid',
      `${runAsGroup}`,
      '--unshare-pid',
      '--die-with-parent',
      '--new-session',
    ],
    ...root,
    ...['--unshare-uts', '--hostname', pod.metadata.name, '--proc', '/proc', '--dev', '/dev'],
    ...volumeMounts,
    ...overVolumes,
    ...(container.securityContext.readOnlyRootFilesystem ? ['--remount-ro', '/'] : []),
    ...['--chdir', container.workingDir ?? '/'],
  ];
  return (command = container.command) => {
    const argv = command?.map(expanded) ?? [...(config.Entrypoint ?? []), ...(config.Cmd ?? [])];
    return spawn(BWRAP, [...options, '--', ...argv], { env, stdio: ['ignore', 'pipe', 'pipe'] });
  };
}

/** The container's own command lies below bubblewrap's two processes. */
export function mainProcessOf(bwrap) {
  const firstChildOf = (pid) => Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'), 10);
  try {
    return firstChildOf(firstChildOf(bwrap.pid)) || undefined;
  } catch {
    return undefined;
  }
}

// A real container registry on loopback, with a login, and small images made from this machine's own programs.
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { findProgram } from '../../core/host/processes';
import { tempFolder } from './cli';
import { startServer } from './servers';

export const LOGIN = { username: 'puller', password: 'pull-secret-4417' };
const BCRYPT_OF_PASSWORD = '$2b$04$abcdefghijklmnopqrstuu/vnHPH4biynllWNAEsq7P450bw557Yq';
const OCI = 'application/vnd.oci.image';
const GLIBC = [
  'libc.so.6',
  'libm.so.6',
  'libdl.so.2',
  'libpthread.so.0',
  'librt.so.1',
  'libutil.so.1',
  'libresolv.so.2',
];
const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
const basic = ({ username, password }) => Buffer.from(`${username}:${password}`).toString('base64');

/** A layer, as a tar archive. `files` maps a path to a script's or a file's text, to bytes, to `{ link }` or to `{}` for a folder. */
export function layerOf(files, tarOptions = []) {
  const folder = tempFolder('layer');
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if (typeof content === 'string' || Buffer.isBuffer(content)) writeFileSync(path, content, { mode: 0o755 });
    else if (content.link) symlinkSync(content.link, path);
    else if (content.copy) execFileSync('cp', ['-RL', content.copy, path]);
    else mkdirSync(path, { recursive: true });
  }
  const options = ['--owner=0', '--group=0', '--mtime=@0', '--sort=name', ...tarOptions];
  return execFileSync('tar', ['-c', ...options, '.'], { cwd: folder, maxBuffer: 1 << 30 });
}

/** For `layerOf`: these programs and libraries of the machine's, with the libraries that they load. */
export function programFiles(...names) {
  const paths = names.map((name) => (name.startsWith('/') ? name : findProgram(name, SYSTEM_PATH)));
  const loaded = execFileSync('ldd', paths, { encoding: 'utf8' }).match(/\/\S+(?= \(0x)/g) ?? [];
  const inUsr = (path) => path.replace(/^\/(usr\/)?/, 'usr/');
  return Object.fromEntries([...paths, ...loaded].map((path) => [inUsr(path), { copy: realpathSync(path) }]));
}

/** A glibc system of 5 MB with `sh` and a few tools, and with no bash, git or node. */
export function baseLayer() {
  const tools = programFiles('sh', 'cat', 'env', 'ls', 'mkdir', 'rm', 'sleep');
  const libraries = dirname(Object.keys(tools).find((path) => path.endsWith('/libc.so.6')));
  const glibc = GLIBC.map((name) => `/${libraries}/${name}`).filter(existsSync);
  return layerOf({
    ...tools,
    ...programFiles(...glibc),
    ...Object.fromEntries(['bin', 'sbin', 'lib', 'lib64'].map((name) => [name, { link: `usr/${name}` }])),
    ...{ 'usr/sbin': {}, 'usr/lib64': {}, tmp: {}, root: {}, 'var/tmp': {} },
    'usr/lib/locale/C.utf8': { copy: '/usr/lib/locale/C.utf8' },
    'etc/passwd': 'root:x:0:0:root:/root:/bin/sh\n',
    'etc/group': 'root:x:0:\n',
  });
}

/** Debian's `docker-registry`, over plain HTTP. */
export async function startImageRegistry(port = undefined) {
  const folder = tempFolder('registry');
  if (!port) {
    const free = await startServer(() => {});
    port = free.server.address().port;
    await free.close();
  }
  const host = `127.0.0.1:${port}`;
  const config = {
    version: '0.1',
    log: { level: 'error' },
    storage: { filesystem: { rootdirectory: join(folder, 'data') } },
    http: { addr: host, relativeurls: true },
    auth: { htpasswd: { realm: 'test', path: join(folder, 'htpasswd') } },
  };
  writeFileSync(config.auth.htpasswd.path, `${LOGIN.username}:${BCRYPT_OF_PASSWORD}\n`);
  writeFileSync(join(folder, 'config.yml'), JSON.stringify(config));
  const child = spawn('docker-registry', ['serve', join(folder, 'config.yml')], { stdio: 'ignore' });
  await once(child, 'spawn');
  const exited = once(child, 'exit');
  while (!(await fetch(`http://${host}/v2/`).catch(() => undefined))) {
    if (child.exitCode !== null) throw new Error(`docker-registry ended with exit code ${child.exitCode}`);
    await new Promise((resolve) => setTimeout(resolve, 20));
  }

  async function send(method, path, body = undefined, type = 'application/octet-stream') {
    const headers = { authorization: `Basic ${basic(LOGIN)}`, 'content-type': type };
    const response = await fetch(`http://${host}${path}`, { method, headers, body });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return response;
  }

  /** `name` is such as `team/ci:1`, and `config` has the image's `Env`, `Cmd` and the like. */
  async function push(name, { layers = [baseLayer()], config = {}, architecture = undefined } = {}) {
    const [path, tag = 'latest'] = name.split(':');
    const upload = async (kind, bytes) => {
      const location = (await send('POST', `/v2/${path}/blobs/uploads/`)).headers.get('location');
      await send('PUT', `${location}&digest=${digestOf(bytes)}`, bytes);
      return { mediaType: `${OCI}.${kind}`, digest: digestOf(bytes), size: bytes.length };
    };
    const settings = {
      architecture: architecture ?? (process.arch === 'x64' ? 'amd64' : process.arch),
      os: 'linux',
      config: { Env: [`PATH=${SYSTEM_PATH}`], ...config },
      rootfs: { type: 'layers', diff_ids: layers.map(digestOf) },
    };
    const manifest = JSON.stringify({
      schemaVersion: 2,
      mediaType: `${OCI}.manifest.v1+json`,
      config: await upload('config.v1+json', Buffer.from(JSON.stringify(settings))),
      layers: await Promise.all(layers.map((tar) => upload('layer.v1.tar+gzip', gzipSync(tar, { level: 1 })))),
    });
    await send('PUT', `/v2/${path}/manifests/${tag}`, manifest, `${OCI}.manifest.v1+json`);
    return { image: `${host}/${path}:${tag}`, digest: digestOf(manifest) };
  }

  return { host, port, push, close: () => child.kill() && exited };
}

/** The text of a Docker `config.json`, which is also that of a pull Secret. `logins` is by registry. */
export function dockerConfig(logins) {
  const auths = Object.entries(logins).map(([host, login]) => [host, { auth: basic(login) }]);
  return JSON.stringify({ auths: Object.fromEntries(auths) });
}

import { posix } from 'node:path';
import type { V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import type { Config } from '../../../core/config';
import { PLANE_SECRETS } from '../../../core/config/kubernetes';
import { Refusal } from '../../../core/errors';
import { isForProxy, type LoginMount, loginMountsOf } from '../../../core/harnesses/harnesses';
import type { Asset } from '../../../core/runs/definition';
import type { RunRecord } from '../../../core/runs/run';
import type { Launch } from '../executor';
import { TOOLBOX_MOUNTS, TOOLBOX_VOLUMES } from './toolbox';

export const WORKSPACE = '/workspace';
/** The runner's own files and the harness's home. It shares the workspace's volume. */
export const RUN_FOLDER = '/var/lib/metaprompt';
/** Where the model proxy tells the runner its port. */
export const PROXY_FOLDER = '/run/model-proxy';

export interface Mounts {
  volumes: V1Volume[];
  ofRunner: V1VolumeMount[];
  ofProxy: V1VolumeMount[];
}

type Mount = Omit<V1VolumeMount, 'name'> & { source: Omit<V1Volume, 'name'> };

export function checkSecretIsForRuns({ kubernetes }: Config, name: string, user: string): string {
  if ([...PLANE_SECRETS, ...kubernetes.planeSecrets].includes(name) || name.startsWith('mp-token-')) {
    throw new Refusal(
      409,
      `${user} names the Secret ${name}, which is the plane's own; put what runs need in another Secret`,
    );
  }
  return name;
}

function sourceOf(config: Config, asset: Asset): Mount['source'] {
  const [kind, ...rest] = asset.volume.split(':');
  const target = rest.join(':');
  if (kind === 'pvc') return { persistentVolumeClaim: { claimName: target, readOnly: true } };
  if (kind === 'hostPath') return { hostPath: { path: target } };
  if (kind === 'configMap') return { configMap: { name: target } };
  if (kind === 'secret')
    return { secret: { secretName: checkSecretIsForRuns(config, target, `asset "${asset.name}"`) } };
  return { emptyDir: target ? { medium: target } : {} };
}

/** Where the run finds git-sync's copy of its repo, if there is one. */
export function repoCacheOf(config: Config, { source }: RunRecord): string | undefined {
  const synced =
    config.gitSync.enabled && config.repos?.some(({ name, url }) => name === source?.name && url === source.url);
  return synced && source ? `/repos/${source.name}` : undefined;
}

/** The login mounts that only the model proxy's container gets. */
export function proxyLoginsOf(config: Config, { run, harness, ledgerToken }: Launch): LoginMount[] {
  return loginMountsOf(config, run.harness).filter((mount) => ledgerToken && isForProxy(harness, mount));
}

function loginMount({ hostPath, mountPath, readOnly }: LoginMount): Mount {
  return { mountPath, readOnly, source: { hostPath: { path: hostPath } } };
}

function named(prefix: string, mounts: Mount[]): { volumes: V1Volume[]; mounts: V1VolumeMount[] } {
  return {
    volumes: mounts.map(({ source }, index) => ({ name: `${prefix}-${index}`, ...source })),
    mounts: mounts.map(({ mountPath, readOnly }, index) => ({ name: `${prefix}-${index}`, mountPath, readOnly })),
  };
}

/** Without a `claimName`, the workspace is in memory. */
export function mountsFor(config: Config, launch: Launch, claimName: string | undefined): Mounts {
  const { run } = launch;
  const proxyLogins = proxyLoginsOf(config, launch);
  const repoCache = repoCacheOf(config, run);
  const others: Mount[] = [
    { mountPath: '/tmp', source: { emptyDir: {} } },
    ...run.definition.assets.map((asset) => ({
      mountPath: asset.mountPath,
      readOnly: true,
      source: sourceOf(config, asset),
    })),
    ...loginMountsOf(config, run.harness)
      .filter((mount) => !proxyLogins.includes(mount))
      .map(loginMount),
  ];
  // That repo's folder alone, as the run's owner may not read the others.
  if (repoCache) {
    const path = posix.join(config.gitSync.hostPath, posix.basename(repoCache));
    others.push({ mountPath: repoCache, readOnly: true, source: { hostPath: { path, type: 'DirectoryOrCreate' } } });
  }
  const [own, logins] = [named('mount', others), named('login', proxyLogins.map(loginMount))];
  const volumes = [
    { name: 'work', ...(claimName ? { persistentVolumeClaim: { claimName } } : { emptyDir: { medium: 'Memory' } }) },
    ...own.volumes,
    ...(run.definition.image ? TOOLBOX_VOLUMES : []),
  ];
  const ofRunner = [
    { name: 'work', mountPath: WORKSPACE, subPath: 'workspace' },
    { name: 'work', mountPath: RUN_FOLDER, subPath: 'run' },
    ...own.mounts,
    ...(run.definition.image ? TOOLBOX_MOUNTS : []),
  ];
  if (!launch.ledgerToken) return { volumes, ofRunner, ofProxy: [] };
  const port = { name: 'proxy', mountPath: PROXY_FOLDER };
  return {
    volumes: [...volumes, { name: port.name, emptyDir: { medium: 'Memory' } }, ...logins.volumes],
    ofRunner: [...ofRunner, { ...port, readOnly: true }],
    // The ledger is on the run's volume, for the next attempt to find, but beside all that the agent sees of it.
    ofProxy: [{ name: 'work', mountPath: `${RUN_FOLDER}/ledgers`, subPath: 'ledgers' }, port, ...logins.mounts],
  };
}

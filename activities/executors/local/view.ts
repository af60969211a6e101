import { existsSync, realpathSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { isInside, SYSTEM_FOLDERS } from '../../../core/host/bubblewrap';
import { linkedToolchains, partsOfKit, uvPythons } from './toolchain-kits';

/** Where version managers and installers keep programs, below a home folder. None holds a login. */
const TOOLCHAINS = [
  ...[
    '.nvm',
    '.fnm',
    '.volta',
    '.nodenv',
    '.bun/bin',
    '.deno/bin',
    '.rustup',
    '.cargo/bin',
    '.pyenv',
    '.rbenv',
    '.goenv',
    '.jenv',
    '.jdks',
    '.ghcup',
    'go/bin',
    'sdk',
  ],
  ...['.asdf', '.tool-versions', '.sdkman/candidates', '.nix-profile', '.local/lib', '.local/bin/mise'],
  ...['mise', 'fnm', 'pnpm', 'pipx', 'pypoetry/venv', 'uv/python', 'uv/tools', 'claude/versions'].map(
    (name) => `.local/share/${name}`,
  ),
];

/** Variables that tell a toolchain where it is, with its place below the home folder if they are unset. */
const TOOLCHAIN_HOMES: Record<string, string | undefined> = {
  NVM_DIR: '.nvm',
  RUSTUP_HOME: '.rustup',
  PYENV_ROOT: '.pyenv',
  RBENV_ROOT: '.rbenv',
  VOLTA_HOME: '.volta',
  ASDF_DATA_DIR: '.asdf',
  MISE_DATA_DIR: '.local/share/mise',
  NODENV_ROOT: '.nodenv',
  GOENV_ROOT: '.goenv',
  JENV_ROOT: '.jenv',
  JAVA_HOME: undefined,
  GOROOT: undefined,
  DOTNET_ROOT: undefined,
  CONDA_PREFIX: undefined,
  VIRTUAL_ENV: undefined,
};

/** Each names a file or folder of certificates, which a company's proxy makes necessary. */
export const CERTIFICATES = [
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
  'NODE_EXTRA_CA_CERTS',
  'CURL_CA_BUNDLE',
  'REQUESTS_CA_BUNDLE',
  'GIT_SSL_CAINFO',
  'PIP_CERT',
  'CARGO_HTTP_CAINFO',
  'AWS_CA_BUNDLE',
];
const PLAIN_SETTINGS =
  /^(LANG|LANGUAGE|LC_\w+|TZ|USER|LOGNAME|RUSTUP_TOOLCHAIN|(PY|RB|NOD|GO|J)ENV_VERSION|(ASDF|MISE)_[A-Z]+_VERSION)$/;

/** What a root plane's runs could otherwise read of the system. */
const SYSTEM_SECRETS = [
  ...[
    'shadow',
    'shadow-',
    'gshadow',
    'gshadow-',
    'sudoers',
    'sudoers.d',
    'ssh',
    'ssl/private',
    'krb5.keytab',
    'environment',
    'apt/auth.conf',
    'apt/auth.conf.d',
  ],
  ...['kubernetes', 'rancher', 'letsencrypt', 'wireguard', 'NetworkManager/system-connections', 'metaprompt'],
].map((name) => `/etc/${name}`);

/** The part of the plane's environment that every command gets. Anything else may be a credential. */
export function inheritedEnvironment(env: NodeJS.ProcessEnv, userHome: string): Record<string, string> {
  const named = Object.entries(env).filter(([name]) => PLAIN_SETTINGS.test(name) || CERTIFICATES.includes(name));
  const homes = Object.entries(TOOLCHAIN_HOMES).flatMap(([name, usual]) => {
    const folder = env[name] ?? (usual && join(userHome, usual));
    return folder && existsSync(folder) ? [[name, folder]] : [];
  });
  const path = [...(env.PATH ?? '').split(delimiter).filter(isAbsolute), ...uvPythons(env, userHome)].join(delimiter);
  return { ...Object.fromEntries([...named, ...homes]), PATH: path, TERM: 'dumb' };
}

/** Homebrew's programs and libraries link to one another through these. The rest of `etc`, and `var`, may be private. */
const HOMEBREW_PARTS = [
  'bin',
  'lib',
  'share',
  'Cellar',
  'Caskroom',
  'opt',
  'etc/ca-certificates',
  'etc/openssl@3/cert.pem',
];

/** The folders that the programs in `folder` need to run. */
export function installationOf(folder: string, userHome: string): string[] {
  const brew = /^(.+?)\/(?:Cellar|Caskroom|opt)\//.exec(folder)?.[1] ?? dirname(folder);
  const isBrew = !isInside(userHome, brew) && brew !== join(userHome, '.local') && existsSync(join(brew, 'Cellar'));
  return [...ownFoldersOf(folder, userHome), ...(isBrew ? HOMEBREW_PARTS.map((part) => join(brew, part)) : [])];
}

function ownFoldersOf(folder: string, userHome: string): string[] {
  const modules = folder.indexOf('/node_modules/');
  if (modules >= 0) return [`${folder.slice(0, modules)}/node_modules`];
  const prefix = dirname(folder);
  if (basename(folder) !== 'bin' || isInside(userHome, prefix)) return [folder];
  // In ~/.local, `share` holds keyrings and logins.
  const parts = [
    'lib',
    'lib64',
    'libexec',
    'include',
    'pyvenv.cfg',
    ...(prefix === join(userHome, '.local') ? [] : ['share', ...partsOfKit(prefix)]),
  ];
  return [folder, ...parts.map((part) => join(prefix, part))];
}

export interface ViewOptions {
  env: Record<string, string>;
  userHome: string;
  /** Beyond the system and the user's toolchains. */
  readable: string[];
  /** The plane's own files. */
  private: string[];
}

/** What a run can read of the machine. */
export function viewOfMachine({ env, userHome, readable, private: privatePaths }: ViewOptions): {
  readable: string[];
  hidden: string[];
} {
  const guarded = [userHome, ...privatePaths].filter(existsSync).map((path) => realpathSync(path));
  const wanted = [
    ...(env.PATH ?? '').split(delimiter).flatMap((folder) => installationOf(folder.replace(/\/+$/, ''), userHome)),
    // A program that lies loose in a folder, such as Downloads, does not bring that folder with it.
    ...linkedToolchains(env.PATH).flatMap((program) =>
      /\/bin\/[^/]+$|\/node_modules\//.test(program) ? installationOf(dirname(program), userHome) : program,
    ),
    ...TOOLCHAINS.map((name) => join(userHome, name)),
    ...[...Object.keys(TOOLCHAIN_HOMES), ...CERTIFICATES].flatMap((name) => env[name] ?? []),
  ].filter(
    (path) => isAbsolute(path) && existsSync(path) && !guarded.some((secret) => isInside(secret, realpathSync(path))),
  );

  const withTargets = [...wanted, ...readable.filter(existsSync)].flatMap((path) => [path, realpathSync(path)]);
  const secrets = [...guarded, ...SYSTEM_SECRETS.filter(existsSync)].filter(
    (secret) => secret !== '/' && !readable.includes(secret),
  );
  // A path is needed unless the closest thing said of a folder around it already shows it.
  const isShown = (path: string, shown: string[]): boolean => {
    const closest = (folders: string[]): number =>
      Math.max(-1, ...folders.filter((folder) => isInside(path, folder)).map((folder) => folder.length));
    return closest([...SYSTEM_FOLDERS, ...shown]) > closest(secrets.filter((secret) => secret !== path));
  };
  const shown: string[] = [];
  for (const path of [...new Set(withTargets)].sort((a, b) => a.length - b.length))
    if (!isShown(path, shown)) shown.push(path);
  return { readable: shown, hidden: secrets.filter((secret) => isShown(secret, shown)) };
}

import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { type Config, configSchema, type StaticUser } from '../core/config';
import { anchorGitHubPaths, githubFromEnvironment, githubSecretFiles } from '../core/config/github';
import { harnessesFromEnvironment } from '../core/config/harnesses';
import { kubernetesFromEnvironment } from '../core/config/kubernetes';
import { memoryFromEnvironment } from '../core/config/memory';
import { readDocument } from '../core/document';
import { messageOf, Refusal } from '../core/errors';
import { proxySettingFault, unknownHarness } from '../core/harnesses/harnesses';
import type { Home } from '../core/host/home';
import { parseOrRefuse } from '../core/schema';
import { BUILT_IN_APP } from '../vcs/mirror';

const DEV_USERS: StaticUser[] = [
  { user: 'local-dev', token: 'local-dev-token', groups: ['eng'], admin: true },
  { user: 'alice', token: 'alice-token', groups: ['eng'], admin: false },
  { user: 'bob', token: 'bob-token', groups: ['eng'], admin: false },
];
const DEV_REPO = {
  name: 'app',
  url: BUILT_IN_APP,
  ref: 'main',
  readers: ['public'],
  writers: ['user:alice', 'group:eng-leads'],
};

export interface LoadedConfig {
  config: Config;
  /** The files that it came from, and those that hold its secrets. */
  files: string[];
}

type Layer = Record<string, unknown>;

/** The config file, overlaid by METAPROMPT_CONFIG, overlaid by single variables. */
export function loadConfig(
  home: Home,
  given: string | undefined,
  devTokens: boolean,
  env: NodeJS.ProcessEnv,
): LoadedConfig {
  const file =
    given ??
    (env.METAPROMPT_CONFIG_FILE ||
      [home.path('config.yaml'), '/etc/metaprompt/config.json'].find((usual) => existsSync(usual)));
  const usersFile = env.METAPROMPT_STATIC_USERS_FILE;
  const layers: Layer[] = [
    // AWS_REGION is often set for other programs, so the config's own region comes first.
    { bedrock: { region: env.AWS_REGION || undefined } },
    file ? anchorPaths(readLayer(file, readFile(file)), dirname(resolve(file))) : {},
    env.METAPROMPT_CONFIG
      ? anchorPaths(readLayer('METAPROMPT_CONFIG', Buffer.from(env.METAPROMPT_CONFIG)), process.cwd())
      : {},
    {
      staticUsers: usersFile
        ? readDocument(usersFile, readFile(usersFile), configSchema.shape.staticUsers).value
        : undefined,
      runTokenSecret: env.METAPROMPT_RUN_TOKEN_SECRET || undefined,
      planeUrl: env.METAPROMPT_PLANE_URL || undefined,
    },
    kubernetesFromEnvironment(env),
    harnessesFromEnvironment(env),
    memoryFromEnvironment(env),
    githubFromEnvironment(env),
  ];
  const config = parseOrRefuse(configSchema, layers.reduce(overlay));
  config.planeUrl &&= config.planeUrl.replace(/\/+$/, '');
  if (devTokens) {
    config.staticUsers = [...DEV_USERS, ...config.staticUsers];
    if (!config.repos?.some(({ name }) => name === DEV_REPO.name)) config.repos = [...(config.repos ?? []), DEV_REPO];
  }
  return {
    config,
    files: [file, usersFile, ...config.secrets.map((secret) => secret.file), ...githubSecretFiles(config)].flatMap(
      (path) => (path ? resolve(path) : []),
    ),
  };
}

function readFile(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw new Refusal(400, `cannot read the config: ${messageOf(error)}`);
  }
}

const checkedConfig = configSchema.superRefine((config, context) => {
  config.harnesses?.forEach((entry, index) => {
    const message = unknownHarness(entry);
    if (message) context.addIssue({ code: 'custom', path: ['harnesses', index, 'name'], message });
    const fault = proxySettingFault(entry);
    if (fault) context.addIssue({ code: 'custom', path: ['harnesses', index], message: fault });
  });
});

/** As written, without defaults, which would hide what the layers below it say. */
function readLayer(name: string, bytes: Buffer): Partial<Config> {
  return readDocument(name, bytes, checkedConfig).written as Partial<Config>;
}

/** Paths in a config are relative to its folder. */
function anchorPaths(layer: Partial<Config>, folder: string): Layer {
  const path = (text: string): string => resolve(folder, text.replace(/^~(?=\/|$)/, homedir()));
  for (const repo of layer.repos ?? []) if (!/^[^/]*:/.test(repo.url)) repo.url = path(repo.url);
  for (const secret of layer.secrets ?? []) secret.file &&= path(secret.file);
  for (const asset of layer.assets ?? []) asset.volume = asset.volume.replace(/(?<=^hostPath:).*/, path);
  for (const { command, resumeCommand, interactiveCommand } of layer.harnesses ?? [])
    for (const argv of [command, resumeCommand, interactiveCommand])
      if (argv?.[0]?.includes('/')) argv[0] = path(argv[0]);
  if (layer.sandbox?.readable) layer.sandbox.readable = layer.sandbox.readable.map(path);
  if (layer.database?.caFile) layer.database.caFile = path(layer.database.caFile);
  if (layer.images?.authFile) layer.images.authFile = path(layer.images.authFile);
  anchorGitHubPaths(layer, path);
  return layer;
}

/** Maps are merged key by key; a list or a value replaces the one below it. */
function overlay(below: Layer, above: Layer): Layer {
  const isMap = (value: unknown): value is Layer =>
    typeof value === 'object' && value !== null && !Array.isArray(value);
  const merged = { ...below };
  for (const [key, value] of Object.entries(above)) {
    if (value !== undefined) merged[key] = isMap(value) ? overlay(isMap(below[key]) ? below[key] : {}, value) : value;
  }
  return merged;
}

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pickByName } from '../core/collections';
import { orUndefined, Refusal, TransientError } from '../core/errors';
import { syncPath } from '../core/host/durable';
import { oneLine, shellQuote, storable, truncate } from '../core/text';
import { LocalRepo, pathOf } from './checkout';
import { GitError, git, gitBytes, SEALED_ENV } from './git';
import { whileTokenSpreads } from './github/new-tokens';
import { fetchPartialClone } from './partial-clone';

export type Operation = 'fetch' | 'push';

export interface Credential {
  token?: string;
  /** The token has just been minted for this very transfer, so a refusal only means that it is not known yet. */
  isNew?: boolean;
  sshKey?: string;
  /** Lines of a known_hosts file. Without them a host's key is trusted when it is first seen. */
  knownHosts?: string;
}

export interface UpstreamOptions {
  url: string;
  /** Where an SSH key lies while git uses it. */
  sshFolder: string;
  credential(operation: Operation): Promise<Credential | undefined>;
}

/** `stale`: the branch is not where it was expected. `unreachable`: a push may have arrived all the same. */
export class UpstreamError extends Refusal {
  constructor(
    readonly kind: 'stale' | 'rejected' | 'unreachable',
    message: string,
    status: 409 | 503 = kind === 'unreachable' ? 503 : 409,
  ) {
    super(status, message);
    if (kind === 'unreachable') this.cause = new TransientError(message);
  }
}

const TIMEOUT_MS = 30 * 60_000;
const ASK_TIMEOUT_MS = 10_000;
const MAX_CAUSE_BYTES = 1000;
const DENIED =
  /Authentication failed|could not read (Username|Password)|Permission (to .* )?denied|Host key verification failed|returned error: (30\d|40[134])|not found|not appear to be a git repository/i;

const LFS_REFUSAL = /Authorization error|Client error|credentials for .* not found|\[4\d\d\]|quota|budget/i;

/** Git reports these as refusals, but they are the server's own trouble. */
const SERVER_TROUBLE = /died of signal|No space left|\.lock': File exists|Internal Server Error/;

export function withoutCredentials(text: string): string {
  return text.replace(/(https?:\/\/)[^/@\s]+@/g, '$1');
}

/** The repository that a mirror copies, and the only code that holds its credentials. */
export class Upstream {
  readonly name: string;
  private readonly path?: string;

  constructor(private readonly options: UpstreamOptions) {
    const { url } = options;
    this.name = withoutCredentials(url);
    this.path = pathOf(url);
  }

  async fetch(gitDir: string, refspecs: readonly string[]): Promise<void> {
    const flags = ['--quiet', '--prune', '--update-shallow', '--no-write-fetch-head', '--no-recurse-submodules'];
    // A pack arrives whole or not at all. Loose objects that a full disk cut short would be a commit without its files.
    const whole = ['-c', 'fetch.unpackLimit=1'];
    const fetch = (url: string, wanted: readonly string[], options: readonly string[] = []): Promise<string> =>
      this.connected('fetch', (env) =>
        git(gitDir, [...whole, 'fetch', ...flags, ...options, '--', url, ...wanted], { env, timeoutMs: TIMEOUT_MS }),
      );
    let advice = "check the repo's url and credentials";
    try {
      await fetch(this.options.url, refspecs)
        .catch((error) => {
          // Git will not serve a submodule whose files are gone, unless it is given another folder for them.
          if (!(this.path && error instanceof GitError && /cannot chdir to/.test(error.message))) throw error;
          return fetch(this.options.url, refspecs, ['--upload-pack=git --work-tree=/ upload-pack']);
        })
        .catch(async (error) => {
          const mayBePartial = error instanceof GitError && !/couldn't find remote ref|not our ref/.test(error.message);
          const clone = mayBePartial && (await LocalRepo.open(this.options.url));
          if (!clone || clone.promisors.length === 0) throw error;
          advice = 'it is a partial clone, so the plane must be able to fetch the rest from its remote';
          await fetchPartialClone(clone, gitDir, refspecs, fetch);
        });
    } catch (error) {
      if (!(error instanceof GitError)) throw error;
      const kind = DENIED.test(error.message) ? 'rejected' : 'unreachable';
      throw new UpstreamError(kind, `cannot fetch ${this.name}: ${causeOf(error.message)}; ${advice}`, 409);
    }
  }

  /** Makes it the `origin` of a scratch repository, for `lfs`. */
  async addAsLfsRemote(gitDir: string, endpoint: string | undefined): Promise<void> {
    const quoted = (value: string): string => `"${value.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`;
    const lfs = endpoint ? `[lfs]\nurl = ${quoted(endpoint)}\n` : '';
    await appendFile(join(gitDir, 'config'), `[remote "origin"]\nurl = ${quoted(this.options.url)}\n${lfs}`);
  }

  /** Runs `git lfs fetch` or `git lfs push` in such a repository. */
  async lfs(gitDir: string, operation: Operation, args: readonly string[]): Promise<void> {
    const run = (env: NodeJS.ProcessEnv): Promise<string> =>
      git(gitDir, ['-c', 'core.hooksPath=/dev/null', 'lfs', operation, ...args], { env, timeoutMs: TIMEOUT_MS });
    await this.connected(operation, run, (token) => lfsTokenEnv(token, this.options.url)).catch((error) => {
      if (!(error instanceof GitError)) throw error;
      if (/'lfs' is not a git command/.test(error.message))
        throw new UpstreamError('rejected', `${this.name} uses Git LFS; install git-lfs where the plane runs`);
      const isRefused = DENIED.test(error.message) || LFS_REFUSAL.test(error.message);
      const message = `cannot ${operation} the LFS objects of ${this.name}: ${causeOf(error.message)}`;
      throw new UpstreamError(isRefused ? 'rejected' : 'unreachable', message);
    });
  }

  /** The branch that its HEAD names, if it can be reached and has one. */
  async headBranch(gitDir: string): Promise<string | undefined> {
    const listing = await this.connected('fetch', (env) =>
      git(gitDir, ['ls-remote', '--symref', '--', this.options.url, 'HEAD'], { env, timeoutMs: ASK_TIMEOUT_MS }),
    ).catch(() => '');
    return /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(listing)?.[1];
  }

  /** Refuses a branch that no push could move. */
  async requirePushable(branch: string): Promise<void> {
    if (this.options.url.startsWith('builtin:'))
      throw new UpstreamError(
        'rejected',
        'the built-in repository cannot be changed; add one of your own with repo.add',
      );
    if ((await this.checkouts())?.includes(branch))
      throw new UpstreamError(
        'rejected',
        `${branch} is checked out in ${this.name}, whose files the plane never changes; name another branch, or use "metaprompt apply", or "metaprompt land --remote origin" on a run that has ended`,
      );
  }

  /** Moves a branch to `to`, or deletes it, if it stands at `from`, or without `from` does not exist. */
  async push(gitDir: string, branch: string, from: string | undefined, to: string | undefined): Promise<void> {
    await this.requirePushable(branch);
    const ref = `refs/heads/${branch}`;
    const args = [
      ...['push', '--porcelain', '--no-verify', '--no-follow-tags', '--no-signed', '--recurse-submodules=no'],
      `--force-with-lease=${ref}:${from ?? ''}`,
      ...(this.path ? [`--receive-pack=${await this.localReceiver()}`] : []),
      ...['--', this.options.url, `${to ?? ''}:${ref}`],
    ];
    const { code, stdout, stderr } = await this.connected('push', (env) =>
      gitBytes(gitDir, args, { env, timeoutMs: TIMEOUT_MS, allow: [1, 128] }),
    ).catch((error) => {
      // The push may have arrived before git was killed.
      if (!(error instanceof GitError || error instanceof TransientError)) throw error;
      return { code: 128, stdout: '', stderr: error.message };
    });
    if (code === 0) return this.syncRef(ref);

    const [, verdict = ''] = /^!\t\S*\t(.*)/m.exec(stdout.toString()) ?? [];
    if (
      /stale info/.test(verdict) ||
      /cannot lock ref .*(but expected|reference already exists)/.test(verdict + stderr)
    )
      throw new UpstreamError('stale', `${branch} has just moved in ${this.name}; fetch, and push again`);
    const cause = causeOf(`${verdict}\n${stderr}`);
    const isTrouble = !/declined/.test(verdict) && SERVER_TROUBLE.test(verdict + stderr);
    throw (/rejected\]/.test(verdict) || DENIED.test(stderr)) && !isTrouble
      ? new UpstreamError('rejected', `${this.name} refused the push to ${branch}: ${cause}`)
      : new UpstreamError('unreachable', `cannot push to ${this.name}: ${cause}`);
  }

  /** Git syncs the new file of a local upstream's ref, but not the rename that puts it in place. */
  private async syncRef(ref: string): Promise<void> {
    if (!this.path) return;
    const args = ['-c', 'safe.directory=*', '-C', this.path, 'rev-parse', '--path-format=absolute', '--git-common-dir'];
    // The push has arrived, whatever happens here.
    const gitDir = await git('/', args, { discover: true }).catch(() => undefined);
    if (gitDir) for (const folder of [dirname(ref), 'reftable', '.']) orUndefined(() => syncPath(join(gitDir, folder)));
  }

  /** The branches that a local upstream has checked out. Nothing if it has no files at all. */
  private async checkouts(): Promise<string[] | undefined> {
    if (!this.path) return undefined;
    const args = ['-c', 'safe.directory=*', '-C', this.path, 'worktree', 'list', '--porcelain', '-z'];
    const listing = await git('/', args, { discover: true }).catch(() => undefined);
    const fields = listing?.split('\0') ?? [];
    if (listing && !fields.some((field) => field.startsWith('HEAD '))) return undefined;
    return fields.flatMap((field) => /^branch refs\/heads\/(.+)/.exec(field)?.[1] ?? []);
  }

  /**
   * A checkout's hooks can be files that an agent wrote, so they never run. A bare repository's are
   * its keeper's rules, and apply as a server's would, without the plane's environment.
   */
  private async localReceiver(): Promise<string> {
    const settings = [
      ...['receive.denyCurrentBranch=refuse', 'receive.denyDeleteCurrent=refuse', 'receive.autogc=false'],
      ...['core.fsmonitor=false', 'core.alternateRefsCommand=true', 'core.fsync=all'],
      ...((await this.checkouts()) ? ['core.hooksPath=/dev/null'] : []),
    ];
    const kept = ['PATH', 'HOME'].map((name) => shellQuote(`${name}=${process.env[name] ?? ''}`));
    return `env -i LC_ALL=C ${kept.join(' ')} git ${settings.map((setting) => `-c ${setting}`).join(' ')} receive-pack`;
  }

  /** The operator's own git settings apply, since they hold credential helpers and SSH keys. */
  private async connected<Value>(
    operation: Operation,
    act: (env: NodeJS.ProcessEnv) => Promise<Value>,
    envOfToken = tokenEnv,
  ): Promise<Value> {
    const { token, isNew, sshKey, knownHosts } = (await this.options.credential(operation)) ?? {};
    const isInherited = (name: string): boolean =>
      !/^GIT_(DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR|TRACE\w*|CURL_VERBOSE)$/.test(name);
    const env: NodeJS.ProcessEnv = {
      ...pickByName(process.env, isInherited),
      LC_ALL: SEALED_ENV.LC_ALL,
      GIT_TERMINAL_PROMPT: '0',
      GIT_ALLOW_PROTOCOL: 'file:git:http:https:ssh',
      GIT_HTTP_LOW_SPEED_LIMIT: '1',
      GIT_HTTP_LOW_SPEED_TIME: '300',
      ...(token && envOfToken(token)),
    };
    if (token && isNew) return whileTokenSpreads(() => act(env), isDenial);
    if (!sshKey) return act(env);

    const { sshFolder } = this.options;
    mkdirSync(sshFolder, { recursive: true, mode: 0o700 });
    const folder = mkdtempSync(join(sshFolder, 'key-'));
    try {
      const [keyFile, hostsFile] = [join(folder, 'key'), join(knownHosts ? folder : sshFolder, 'known_hosts')];
      writeFileSync(keyFile, `${sshKey.replaceAll('\r', '').trim()}\n`, { mode: 0o600 });
      if (knownHosts) writeFileSync(hostsFile, `${knownHosts}\n`);
      const settings = [
        ...['IdentitiesOnly=yes', 'BatchMode=yes', 'ConnectTimeout=30', 'ServerAliveInterval=30', 'LogLevel=ERROR'],
        `StrictHostKeyChecking=${knownHosts ? 'yes' : 'accept-new'}`,
        `UserKnownHostsFile="${hostsFile}"`,
      ];
      const words = ['ssh', '-i', keyFile, ...settings.flatMap((setting) => ['-o', setting])];
      return await act({ ...env, GIT_SSH_COMMAND: words.map(shellQuote).join(' '), GIT_SSH_VARIANT: 'ssh' });
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
}

/** The token goes in the environment, which other users cannot see. Redirects are off, as they would leak it. */
function tokenEnv(token: string): NodeJS.ProcessEnv {
  return settingsEnv({
    'http.extraHeader': `Authorization: Basic ${Buffer.from(`x-access-token:${token}`).toString('base64')}`,
    'http.followRedirects': 'false',
    'credential.helper': '',
  });
}

/** An LFS server sends its client on to other hosts, such as a storage service. Only the repo's own host gets the token. */
function lfsTokenEnv(token: string, url: string): NodeJS.ProcessEnv {
  const host = /^https?:\/\/[^/]+/.exec(withoutCredentials(url))?.[0];
  if (!host) return {};
  const helper = `!f() { printf 'username=x-access-token\\npassword=%s\\n' "$METAPROMPT_GIT_TOKEN"; }; f`;
  const settings = { [`credential.${host}/.helper`]: '', [`credential.${host}.helper`]: helper };
  return { ...settingsEnv(settings), METAPROMPT_GIT_TOKEN: token };
}

function settingsEnv(settings: Record<string, string>): NodeJS.ProcessEnv {
  const entries = Object.entries(settings);
  return Object.fromEntries([
    ['GIT_CONFIG_COUNT', String(entries.length)],
    ...entries.flatMap(([key, value], index) => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, value],
    ]),
  ]);
}

/** Whether the server let git in at all, given git's error or the outcome of a push. */
function isDenial(outcome: unknown): boolean {
  const { code, stderr = '' } = (outcome ?? {}) as { code?: number; stderr?: string };
  return DENIED.test(outcome instanceof GitError ? outcome.message : code === 128 ? stderr : '');
}

/** What git and the server said, without git's advice. */
function causeOf(output: string): string {
  if (/could not read (Username|Password)/.test(output))
    return 'authentication failed: its credential is missing, wrong or expired';
  const said = output
    .split('\n')
    .filter((line) => !/^(hint:|error: failed to push|Please make sure|and the repo)/.test(line));
  return truncate(storable(withoutCredentials(oneLine(said.join(' ')))), MAX_CAUSE_BYTES);
}

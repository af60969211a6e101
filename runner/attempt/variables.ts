import { mkdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { pickByName } from '../../core/collections';
import { findProgram } from '../../core/host/processes';
import type { LaunchSpec, RunnerBoot } from '../../core/protocol/runner';
import { shellQuote } from '../../core/text';
import type { Paths } from '../sandbox/sandbox';
import { withToolchainVariables, writeToolchainFiles } from '../toolchains';
import { forReadOnlyImage } from '../toolchains/image';
import { LFS_FILTER } from '../workspace/lfs/server';
import { BUNDLE_FOLDER } from './bundle';

const DEFAULT_AUTHOR = { name: 'Metaprompt', email: 'metaprompt@localhost' };

export function makeFolders({
  folder,
  workspace,
  cacheFolder,
  objectCache,
}: Pick<RunnerBoot, 'folder' | 'workspace' | 'cacheFolder' | 'objectCache'>): Paths {
  const paths = {
    workspace: workspace ?? join(folder, 'workspace'),
    home: join(folder, 'home'),
    tmp: join(folder, 'tmp'),
    cache: cacheFolder ?? join(folder, 'cache'),
    share: join(folder, 'share'),
    exchange: join(folder, 'exchange'),
  };
  for (const path of Object.values(paths)) mkdirSync(path, { recursive: true });
  writeToolchainFiles(paths.home);
  return { ...paths, objects: objectCache };
}

/** The Node.js that the run's commands can start. */
export function nodeOf({ sandbox }: RunnerBoot): string {
  return sandbox?.image?.node ?? process.execPath;
}

/** Puts `metaprompt` and `jj` on the run's PATH, and gives git and jj the user's identity and ignore rules. */
export function writeShare(
  boot: RunnerBoot,
  share: string,
  shareInside: string,
  childUrl: string,
  harnessToken: string,
): void {
  const bin = join(share, 'bin');
  rmSync(bin, { recursive: true, force: true });
  mkdirSync(bin);
  const cli = join(dirname(process.argv[1] as string), 'cli.mjs');
  writeFileSync(
    join(bin, 'metaprompt'),
    `#!/bin/sh\nunset NODE_OPTIONS NODE_EXTRA_CA_CERTS\nexec ${shellQuote(nodeOf(boot))} ${shellQuote(cli)} "$@"\n`,
    { mode: 0o755 },
  );
  symlinkSync('metaprompt', join(bin, 'mp'));
  if (boot.jj) symlinkSync(boot.jj, join(bin, 'jj'));
  const image = boot.sandbox?.image;
  for (const [name, argv] of Object.entries(image?.commands ?? {})) {
    rmSync(join(bin, name), { force: true });
    writeFileSync(join(bin, name), `#!/bin/sh\nexec ${argv.map(shellQuote).join(' ')} "$@"\n`, { mode: 0o755 });
  }

  const author = boot.author ?? DEFAULT_AUTHOR;
  const [name, email] = [author.name, author.email].map((text) => JSON.stringify(text));
  const gitConfig = `[user]\nname = ${name}\nemail = ${email}\n[safe]\ndirectory = *\n[credential]\nhelper =\n[init]\ndefaultBranch = main
[http "${childUrl}/"]\nextraHeader = Authorization: Bearer ${harnessToken}\n`;
  const excludes = `[core]\nexcludesFile = ${JSON.stringify(join(shareInside, 'gitignore'))}\n`;
  const lfs = findProgram('git-lfs', boot.env.PATH) ? LFS_FILTER : '';
  writeFileSync(join(share, 'gitconfig'), gitConfig + lfs + (boot.ignoreRules ? excludes : ''));
  if (boot.ignoreRules) writeFileSync(join(share, 'gitignore'), boot.ignoreRules);
  // jj fetches with git, and needs a newer one than many systems have.
  const gitForJj = findProgram('git', boot.jj && dirname(realpathSync(boot.jj))) ?? 'git';
  const jjConfig = `user.name = ${name}\nuser.email = ${email}\nui.paginate = "never"\nui.editor = "true"\ngit.executable-path = ${JSON.stringify(gitForJj)}\n`;
  writeFileSync(join(share, 'jj.toml'), jjConfig);
}

/** What the runner's own commands and the run's have in common. */
export function baseVariables(boot: RunnerBoot, { home, tmp, share }: Paths): Record<string, string> {
  return {
    ...boot.env,
    HOME: home,
    TMPDIR: tmp,
    PATH: [join(share, 'bin'), boot.env.PATH ?? '/usr/local/bin:/usr/bin:/bin'].join(delimiter),
    GIT_CONFIG_SYSTEM: join(share, 'gitconfig'),
    GIT_TERMINAL_PROMPT: '0',
    GIT_EDITOR: 'true',
    JJ_CONFIG: join(share, 'jj.toml'),
  };
}

/** For the setup command and the harness. */
export function runVariables(
  boot: RunnerBoot,
  spec: LaunchSpec,
  paths: Paths,
  childUrl: string,
  harnessToken: string,
): Record<string, string> {
  const proxyUrl = boot.sandbox || boot.egressUrl ? childUrl : undefined;
  const { env = boot.env } = boot.sandbox?.image ?? {};
  const own = {
    ...(boot.sandbox?.image && pickByName(env, (name) => name === 'JAVA_TOOL_OPTIONS')),
    ...spec.env,
    ...spec.secrets,
  };
  return {
    ...baseVariables({ ...boot, env: spec.image ? forReadOnlyImage(env, paths.home) : env }, paths),
    ...withToolchainVariables(own, paths, proxyUrl),
    ...spec.identity,
    METAPROMPT_URL: childUrl,
    METAPROMPT_CHILD_MCP_URL: `${childUrl}/mcp`,
    METAPROMPT_RUN_TOKEN: harnessToken,
    METAPROMPT_TOKEN: harnessToken,
    METAPROMPT_WORKSPACE: paths.workspace,
    METAPROMPT_AFTER: spec.briefing,
    ...(spec.config && { METAPROMPT_BUNDLE: join(paths.share, BUNDLE_FOLDER) }),
    METAPROMPT_INPUTS: join(paths.share, 'inputs.json'),
    METAPROMPT_INSTRUCTIONS: join(paths.share, 'instructions'),
    METAPROMPT_OUTPUT: join(paths.home, '.metaprompt-output.json'),
    METAPROMPT_RESUME_SUFFIX: spec.messages.findLast(({ kind }) => kind === 'resume')?.text ?? '',
  };
}

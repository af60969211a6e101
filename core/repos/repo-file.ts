// `.metaprompt/repo.yaml`: how a repository's checkouts are made ready and checked.
import { z } from 'zod';
import type { Repo } from '../config';
import { MAX } from '../limits';
import { closedBy, narrowest, networkOf } from '../network/network';
import { command, workspaceFields } from '../runs/launch';
import { text } from '../schema';
import { unknownName } from '../suggest';
import { reservedFor } from './variables';

export const REPO_FILE = '.metaprompt/repo.yaml';

export const copiedPath = text(1024)
  .refine(
    (path) => !/^[/~]|(^|\/)(\.\.|\.git)(\/|$)|[\\*\p{Cc}]|^\s|[\s/]$|^\.?$/iu.test(path),
    'must name one file from the top of the repo, such as ".env" or "api/.env.local", with no "*" or ".."',
  )
  .overwrite((path) => path.replace(/(?<=^|\/)(\.?\/)+/g, ''));

/** What the file and the plane's config can say, and a launch cannot. */
export const checkoutFields = {
  copy: z
    .array(copiedPath)
    .max(MAX.listItems)
    .optional()
    .describe('Ignored files of your checkout that each run gets, such as ".env". They stay out of results.'),
};

const { image, setup, setupSeconds, setupCache, env, services, protect, network } = workspaceFields;

const fields = {
  ...{ image, setup, setupSeconds, setupCache },
  check: command.optional().describe('A shell command that a result must pass, such as "npm test".'),
  env: env.superRefine((given = {}, context) => {
    for (const name of Object.keys(given)) {
      const fault = faultOfVariable(name);
      if (fault) context.addIssue({ code: 'custom', path: [name], message: fault });
    }
  }),
  ...{ services, protect, network },
  ...checkoutFields,
};

const NO_SECRETS = "a repository cannot name secrets; list them under the repo in the plane's config, or pass --secret";

export const repoFile = z.strictObject(fields, {
  error(issue) {
    if (issue.code !== 'unrecognized_keys') return undefined;
    const [key = ''] = issue.keys;
    return key === 'secrets' ? NO_SECRETS : unknownName('key', key, Object.keys(fields));
  },
});

export type RepoFile = z.infer<typeof repoFile>;

export function faultOfVariable(name: string, harnesses?: Parameters<typeof reservedFor>[1]): string | undefined {
  if (name === 'PATH') return 'would replace the whole PATH; add to it in setup, as in: export PATH="$PWD/bin:$PATH"';
  const owner = reservedFor(name, harnesses);
  return owner && `belongs to ${owner}, so this file cannot set it; if the tests need it, export it in setup`;
}

/** A repo of the plane's, with what its file adds. */
export interface RepoSettings extends Repo {
  /** The check of a result whose launch names none. Only a repo whose file has a check has one. */
  resultCheck?: string;
}

/** The plane's config wins over the file, but `protect` adds up and the narrowest `network` holds. */
export function withRepoFile(repo: Repo, file: RepoFile | undefined): RepoSettings {
  if (!file) return repo;
  const check = repo.check ?? file.check;
  return {
    ...repo,
    setup: repo.setup ?? file.setup,
    setupSeconds: repo.setupSeconds ?? file.setupSeconds,
    setupCache: repo.setupCache ?? file.setupCache,
    check,
    resultCheck: file.check && check,
    env: { ...file.env, ...repo.env },
    services: { ...file.services, ...repo.services },
    protect: [...new Set([...(repo.protect ?? []), ...(file.protect ?? [])])],
    network: networkOf(narrowest(closedBy(repo.network), closedBy(file.network))),
    copy: repo.copy ?? file.copy,
    image: repo.image ?? file.image,
  };
}

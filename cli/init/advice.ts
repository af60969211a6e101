// What to change after a trial that failed, as far as its log and the checkout tell.
import { REPO_FILE, type RepoFile } from '../../core/repos/repo-file';
import { listed } from '../../core/text';
import { isInstalled } from './checkout';
import type { Draft } from './draft';

const matchesIn = (text: string, pattern: RegExp): string[] => [
  ...new Set([...text.matchAll(pattern)].map(([, found]) => found as string)),
];

export function adviceOnFailure(log: string, file: RepoFile, draft: Draft, hasUncommittedWork: boolean): string[] {
  const missing = matchesIn(log, /(?:^|: )([\w.+-]{1,64}): (?:command )?not found$/gm).map((program) =>
    file.image
      ? `${program} is not in ${file.image}. Install it in "setup", or name an image that has it.`
      : isInstalled(program)
        ? `${program} is on your PATH, but runs have the plane's. Restart the plane from this shell, or list the program's folder in sandbox.readable.`
        : `${program} is not installed. Install it and restart the plane, or install it in "setup".`,
  );
  const refused = (cause: string): string[] =>
    matchesIn(log, RegExp(`the sandbox refused a connection to (\\S+): ${cause}`, 'g'));
  const [privateHosts, closedHosts] = [refused('it is a private'), refused("the run's network")];
  const servers = draft.otherServers.filter((name) => !JSON.stringify(file.services ?? {}).includes(name));
  const wantsServer = /ECONNREFUSED|connection refused/i.test(log);
  const uncopied = draft.copy.filter((path) => !file.copy?.includes(path));
  const advice = [
    ...missing,
    privateHosts.length > 0 &&
      `It could not reach ${listed(privateHosts)}. Add that to the plane's config, and restart the plane: sandbox: { allowHosts: ${JSON.stringify(privateHosts)} }`,
    closedHosts.length > 0 &&
      `Its network is closed to ${listed(closedHosts)}. Download what the check needs in "setup", or list that under "network".`,
    /read-only file system|EROFS/i.test(log) &&
      'A run can write only to its workspace, its home and /tmp. Install into one of those, as "npm install -g --prefix ~/.local" does.',
    (wantsServer || servers.length > 0) &&
      `A run cannot reach the servers on your machine. If the tests need ${servers.length ? listed(servers) : 'one'}, start it under "services".`,
    uncopied.length > 0 &&
      `A run lacks your ignored files. If the tests need them, add "copy: ${JSON.stringify(uncopied)}", and pass --allow-copy.`,
    hasUncommittedWork &&
      `The run had HEAD and ${REPO_FILE}, but not your other uncommitted work. Commit what the tests need.`,
  ].filter((line) => line !== false);
  return advice.length
    ? advice
    : ['See whether the same commands pass in a new clone. If so, compare your variables with "env".'];
}

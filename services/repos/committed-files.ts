import type { Repo } from '../../core/config';
import { Refusal } from '../../core/errors';
import { MAX } from '../../core/limits';
import { git, gitBytes } from '../../vcs/git';
import type { ServiceContext } from '../context';

export interface CommittedFile {
  path: string;
  /** Refuses a link, a folder, and a file that is too large for a document. */
  read(): Promise<Buffer>;
}

/** Those of these paths that a commit has. A path that ends in "/" stands for the entries of that folder. */
export async function findCommitted(
  { vcs }: ServiceContext,
  repo: Pick<Repo, 'url'>,
  commit: string,
  paths: readonly string[],
): Promise<CommittedFile[]> {
  const mirror = vcs.mirror(repo.url);
  if (!(await mirror.has(commit))) await vcs.history(repo.url).restore();
  const args = ['--literal-pathspecs', 'ls-tree', '-lz', await mirror.commit(commit), '--', ...paths];
  const listing = await git(mirror.gitDir, args);
  return [...listing.matchAll(/(\d+) \w+ (\w+) +(\S+)\t([^\0]+)/g)].map(
    ([, mode = '', object = '', size, path = '']) => ({
      path,
      async read() {
        if (!mode.startsWith('100')) throw new Refusal(409, `${path} is a link or a folder; make it a plain file`);
        if (Number(size) > MAX.documentBytes)
          throw new Refusal(
            409,
            `${path} is over the limit of ${MAX.documentBytes} bytes; keep long scripts in files of their own`,
          );
        return (await gitBytes(mirror.gitDir, ['cat-file', 'blob', object])).stdout;
      },
    }),
  );
}

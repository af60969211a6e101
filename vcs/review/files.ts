// A change as a list of files, whose hunks are read a few files at a time.
import { Refusal } from '../../core/errors';
import { sha256 } from '../../core/host/ids';
import { readUpTo } from '../../core/host/streams';
import { MAX } from '../../core/limits';
import { LINK_MODE } from '../../core/repos/links';
import { GitError, git, gitStream } from '../git';

/** Two commits or trees in one repository. */
export interface Trees {
  gitDir: string;
  from: string;
  to: string;
}

export const FILE_STATUSES = ['added', 'removed', 'renamed', 'modified'] as const;

interface Entry {
  mode: string;
  id: string;
}

export interface ChangedFile {
  path: string;
  oldPath?: string;
  status: (typeof FILE_STATUSES)[number];
  /** The same for the same change to the same file. */
  version: string;
  before?: Entry;
  after?: Entry;
}

export interface FileHunks {
  hunks?: string;
  unshown?: 'binary' | 'large';
}

const STATUS_OF: Record<string, ChangedFile['status']> = { A: 'added', D: 'removed', R: 'renamed' };
const WHOLE_FILE_LINES = 10_000_000;

/** The page reads a change in many calls, and finding its renames can take seconds. Ids mean the same in any repository. */
let lastListed: { key: string; files: ChangedFile[] } | undefined;

export async function listChangedFiles(trees: Trees): Promise<ChangedFile[]> {
  const key = `${trees.from} ${trees.to}`;
  const files = lastListed?.key === key ? lastListed.files : await compare(trees);
  lastListed = { key, files };
  return files;
}

async function compare({ gitDir, from, to }: Trees): Promise<ChangedFile[]> {
  const output = await readUpTo(gitStream(gitDir, ['diff-tree', '-r', '-z', '-M', from, to]), MAX.patchBytes);
  if (!output) throw new Refusal(409, 'the change has too many files to list; fetch the work with "metaprompt apply"');
  const fields = output.toString().split('\0');
  const entry = (mode = '', id = ''): Entry | undefined => (Number(mode) ? { mode, id } : undefined);
  const files: ChangedFile[] = [];
  for (let at = 0; fields[at]; ) {
    const header = fields[at++] as string;
    const [oldMode, newMode, oldId, newId, letters = ''] = header.slice(1).split(' ');
    const status = STATUS_OF[letters.charAt(0)] ?? 'modified';
    const oldPath = status === 'renamed' ? fields[at++] : undefined;
    const path = fields[at++] as string;
    const version = sha256(`${header} ${path}`).slice(0, 12);
    files.push({ path, oldPath, status, version, before: entry(oldMode, oldId), after: entry(newMode, newId) });
  }
  return files;
}

export async function countChangedLines({ gitDir, from, to }: Trees): Promise<{ added: number; removed: number }> {
  const summary = await git(gitDir, ['diff-tree', '-r', '-M', '--shortstat', from, to]);
  const count = (noun: string): number => Number(new RegExp(`(\\d+) ${noun}`).exec(summary)?.[1] ?? 0);
  return { added: count('insertion'), removed: count('deletion') };
}

/** Lines with a byte in each character. */
async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  let rest = '';
  for await (const chunk of chunks) {
    const lines = chunk.toString('latin1').split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    yield lines;
  }
}

/** The hunks of each file, unless they are over `mostBytes`. With `whole`, one hunk holds all of a file. */
export async function readHunks(
  gitDir: string,
  files: readonly ChangedFile[],
  { mostBytes, whole }: { mostBytes: number; whole?: boolean },
): Promise<FileHunks[]> {
  if (files.length === 0) return [];
  // Git compares two trees in which the files are named by number, so that it has no name to quote and no rename to find.
  const listing = (side: 'before' | 'after'): string =>
    files
      .flatMap(({ [side]: entry }, index) =>
        entry ? `${entry.mode === LINK_MODE ? `${LINK_MODE} commit` : '100644 blob'} ${entry.id}\t${index}\n` : [],
      )
      .join('');
  const input = `${listing('before')}\n${listing('after')}\n`;
  const trees = (await git(gitDir, ['mktree', '--batch', '--missing'], { input })).split('\n');
  const options = ['-c', `core.bigFileThreshold=${MAX.patchBytes}`, 'diff-tree', '-p'];
  const output = gitStream(gitDir, [...options, `-U${whole ? WHOLE_FILE_LINES : 3}`, ...trees]);

  const parts = files.map(() => ({ text: '', isBinary: false }));
  let part = { text: '', isBinary: false };
  let inHunks = false;
  for await (const lines of linesOf(output)) {
    for (const line of lines) {
      const [, index] = /^diff --git a\/(\d+) /.exec(line) ?? [];
      if (index) part = parts[Number(index)] as typeof part;
      inHunks = !index && (inHunks || line.startsWith('@@'));
      if (!inHunks) part.isBinary ||= line.startsWith('Binary files');
      else if (part.text.length <= mostBytes) part.text += `${line}\n`;
    }
  }
  return parts.map(({ text, isBinary }) => {
    if (isBinary || text.length > mostBytes) return { unshown: isBinary ? 'binary' : 'large' };
    return { hunks: Buffer.from(text, 'latin1').toString() };
  });
}

/** The lines of a file, or nothing if the tree has no such file. One too large to show has none. */
export async function readLines(gitDir: string, tree: string, path: string): Promise<string[] | undefined> {
  try {
    const content = await readUpTo(gitStream(gitDir, ['cat-file', 'blob', `${tree}:${path}`]), MAX.patchBytes);
    return content?.length ? content.toString().replace(/\n$/, '').split('\n') : [];
  } catch (error) {
    if (error instanceof GitError) return undefined;
    throw error;
  }
}

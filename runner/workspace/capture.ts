import { lstatSync, type Stats } from 'node:fs';
import { readablePath } from '../../core/conflicts';
import { MAX } from '../../core/limits';
import { listed, oneLine } from '../../core/text';
import { type GitShell, KILLED_CODE } from './git-shell';

/** A copy of the agent's index, so that its staging is left alone and its stale lock is no obstacle. */
export const SNAPSHOT_INDEX = '.git/metaprompt-index';
/** Checkpoints have their own, since a merge relies on the other staying as the last snapshot left it. */
export const CHECKPOINT_INDEX = '.git/metaprompt-checkpoint-index';

const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';

export interface Capture {
  tree: string;
  /** Absent on a branch with no commit. */
  head?: string;
  headTree?: string;
  /** Paths that the agent's index lists as conflicted. */
  unmerged: Set<string>;
  /** Says what could not be kept. */
  loss?: string;
}

/** A line of `git ls-files -v --stage`. The tag is `?` for a new file and `C` for a changed one. */
interface Entry {
  tag: string;
  /** `mode object stage`; empty for a new file. */
  staged: string;
  path: string;
}

/** Writes the workspace's files, ignored ones aside, as a git tree. */
export async function captureFiles(
  shell: GitShell,
  workspace: string,
  maxFileBytes: number,
  index: string,
): Promise<Capture> {
  const git = `GIT_INDEX_FILE=${index} git`;
  const give = (lines: readonly string[]): string =>
    shell.give('paths', Buffer.from(lines.map((line) => `${line}\0`).join(''), 'latin1'));
  // Git goes on past what it cannot read, and only mentions it.
  const complaints = shell.path('complaints');
  const list = `${git} ls-files -z -v --stage --modified --others --exclude-standard 2>${complaints}`;
  const copyIndex = `[ ! -e ${index} ] && [ ! -e ${index}.lock ] || rm -f ${index} ${index}.lock
    [ ! -f .git/index ] || cp -p .git/index ${index}`;
  const [head, headTree] =
    (await shell.run(`${copyIndex} && git rev-parse --revs-only HEAD 'HEAD^{tree}'`)).match(/\w+/g) ?? [];

  let entries = (await shell.list(list)).map(parseEntry);
  const unmerged = new Set(entries.filter(({ staged }) => / [123]$/.test(staged)).map(({ path }) => path));
  for (let depth = 0; depth < MAX.nestedRepos; depth++) {
    const changes = entries.flatMap((entry) => uncover(entry, workspace));
    if (changes.length === 0) break;
    entries = (await shell.list(`${git} update-index -z --index-info <${give(changes)} && ${list}`)).map(parseEntry);
  }

  const changed = [...new Set(entries.filter(({ tag }) => '?CcM'.includes(tag)).map(({ path }) => path))];
  const oversize = changed.filter((path) => (statOf(workspace, path)?.size ?? 0) > maxFileBytes);
  const except = oversize.length
    ? `--pathspec-file-nul --pathspec-from-file=${give(['.', ...oversize.map((path) => `:(exclude,literal)${path}`)])}`
    : '';
  const add = changed.length
    ? `${git} add --all --sparse --ignore-errors ${except} 2>${complaints} ||
        { [ $? != ${KILLED_CODE} ] || exit ${KILLED_CODE}; failure='error: git add failed'; }; `
    : '';
  // The failure is not put among the complaints, which a full disk leaves empty.
  const tell = `{ [ ! -s ${complaints} ] || cat ${complaints}; echo "$failure"; }`;
  const [tree = '', ...said] = (await shell.run(`failure=; ${add}${git} write-tree && ${tell}`)).split('\n');

  const unread = said.filter((line) => /^(error|fatal):|could not open directory/.test(line));
  const losses = [
    oversize.length > 0 &&
      `${listed(oversize.map(readablePath))}: over the limit of ${maxFileBytes} bytes for a file, so left out of the result; ignore it in .gitignore, or raise limits.maxFileBytes`,
    entries.some(({ tag, path }) => tag === '?' && path.endsWith('/')) &&
      `repositories lie more than ${MAX.nestedRepos} deep inside one another, so the deepest are left out of the result; ignore them in .gitignore`,
    unread.length > 0 &&
      `some files are left out of the result: ${oneLine(readablePath(unread.slice(0, 5).join('; ')))}`,
  ];
  return { tree, head, headTree, unmerged, loss: losses.filter(Boolean).join('; ') || undefined };
}

function parseEntry(line: string): Entry {
  const tab = line[0] === '?' ? 1 : line.indexOf('\t');
  return { tag: line[0] as string, staged: line.slice(2, tab), path: line.slice(tab + 1) };
}

/** Changes to the index that make git look at files that it would pass over. */
function uncover({ tag, staged, path }: Entry, workspace: string): string[] {
  // A repository inside the workspace would be kept as a bare pointer. An entry below it makes it a plain folder.
  const placeholderIn = (folder: string): string => `100644 ${EMPTY_BLOB}\t${folder}.metaprompt-placeholder`;
  if (tag === '?') return path.endsWith('/') ? [placeholderIn(path)] : [];
  if (staged.startsWith('160000'))
    return statOf(workspace, `${path}/.git`) ? [`0 ${EMPTY_BLOB}\t${path}`, placeholderIn(`${path}/`)] : [];
  // Writing an entry anew clears its assume-unchanged and skip-worktree marks. A sparse checkout's absent files keep theirs.
  return tag === 'h' || (/s/i.test(tag) && statOf(workspace, path)) ? [`${staged}\t${path}`] : [];
}

function statOf(workspace: string, path: string): Stats | undefined {
  try {
    return lstatSync(Buffer.concat([Buffer.from(`${workspace}/`), Buffer.from(path, 'latin1')]));
  } catch {
    return undefined;
  }
}

import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { getOrAdd } from '../../core/collections';
import { escapeBidi } from '../ui/format';
import { Icon } from '../ui/icon';
import type { DiffFile } from './state';

/** In a larger change the folders start closed, and a folder lists so many entries at a time. */
const ENTRIES_AT_ONCE = 100;
const TONES = { added: 'good', removed: 'bad', renamed: 'busy', modified: 'held' };

interface TreeProps {
  files: DiffFile[];
  seen: ReadonlySet<string>;
  onPick(file: DiffFile): void;
  /** The folder that holds all of `files`, with a slash at its end. */
  prefix?: string;
  startsOpen?: boolean;
}

/** The files by the entry of the folder `prefix` that they are, or are below. A folder's name ends in a slash. */
function entriesOf(files: readonly DiffFile[], prefix: string): [name: string, files: DiffFile[]][] {
  const entries = new Map<string, DiffFile[]>();
  for (const file of files) {
    const end = file.path.indexOf('/', prefix.length) + 1;
    getOrAdd(entries, file.path.slice(prefix.length, end || undefined), () => []).push(file);
  }
  return [...entries];
}

function Folder({ name, prefix = '', ...tree }: TreeProps & { name: string }): JSX.Element {
  const [isOpen, setOpen] = useState(tree.startsOpen);
  const [only, other] = entriesOf(tree.files, prefix + name);
  // A folder that holds only a folder shares its row.
  if (only?.[0].endsWith('/') && !other) return <Folder {...tree} prefix={prefix} name={name + only[0]} />;
  const unseen = tree.files.filter(({ version }) => !tree.seen.has(version)).length;
  return (
    <>
      <button type="button" aria-expanded={!!isOpen} onClick={() => setOpen(!isOpen)}>
        <span class="name">{escapeBidi(name.slice(0, -1))}</span>
        {!isOpen && (unseen ? <span class="muted">{unseen}</span> : <Seen />)}
      </button>
      {isOpen && <Tree {...tree} prefix={prefix + name} />}
    </>
  );
}

function Seen(): JSX.Element {
  return (
    <span class="status good" role="img" aria-label="Seen">
      <Icon name="check" />
    </span>
  );
}

export function Tree({
  files,
  prefix = '',
  startsOpen = files.length <= ENTRIES_AT_ONCE,
  ...tree
}: TreeProps): JSX.Element {
  const [shown, show] = useState(ENTRIES_AT_ONCE);
  const entries = useMemo(() => entriesOf(files, prefix), [files, prefix]);
  const leaf = (name: string, file: DiffFile): JSX.Element => (
    <button type="button" title={`${escapeBidi(file.path)}, ${file.status}`} onClick={() => tree.onPick(file)}>
      <span class={`letter ${TONES[file.status]}`} aria-hidden="true">
        {file.status === 'removed' ? 'D' : file.status.charAt(0).toUpperCase()}
      </span>
      <span class="name">{escapeBidi(name)}</span>
      {tree.seen.has(file.version) && <Seen />}
    </button>
  );
  return (
    <ul>
      {entries.slice(0, shown).map(([name, below]) => (
        <li key={name}>
          {name.endsWith('/') ? (
            <Folder {...{ ...tree, name, prefix }} startsOpen={startsOpen || entries.length === 1} files={below} />
          ) : (
            leaf(name, below[0] as DiffFile)
          )}
        </li>
      ))}
      {entries.length > shown && (
        <li>
          <button type="button" class="muted" onClick={() => show(shown + 10 * ENTRIES_AT_ONCE)}>
            Show more of {(entries.length - shown).toLocaleString('en')}
          </button>
        </li>
      )}
    </ul>
  );
}

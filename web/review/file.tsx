import type { JSX } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { call } from '../data/api';
import { useStore } from '../data/store';
import { ActionButton } from '../ui/dialog';
import { escapeBidi } from '../ui/format';
import { IconButton } from '../ui/icon';
import { DraftComment, SentComment } from './comments';
import { type Line, linesOf } from './hunks';
import { Lines, type Pinned } from './lines';
import { beginComment, type DiffFile, type DiffView, draftsOf, isOnFile, markSeen, placeIn } from './state';

const MODES: Record<string, string> = { 100644: 'plain', 100755: 'executable', 120000: 'link', 160000: 'submodule' };

export function Counts({ added, removed }: { added: number; removed: number }): JSX.Element {
  return (
    <span class="changes">
      <span class="good">+{added.toLocaleString('en')}</span> <span class="bad">−{removed.toLocaleString('en')}</span>
    </span>
  );
}

function usePinned({ runId, range, reviews }: DiffView, file: DiffFile): Pinned[] {
  const drafts = useStore(draftsOf(runId)).filter((draft) => isOnFile(draft, file, range));
  const pin = (): Pinned[] => [
    ...reviews.flatMap(({ id, reviewer, comments }) =>
      comments
        .filter((comment) => isOnFile(comment, file, range))
        .map((place, index) => ({
          place,
          shown: <SentComment key={`${id} ${index}`} by={reviewer} comment={place} />,
        })),
    ),
    ...drafts.map((place) => ({ place, shown: <DraftComment key={place.id} runId={runId} id={place.id} /> })),
  ];
  return useMemo(pin, [reviews, drafts.map(({ id, line, endLine }) => `${id} ${line} ${endLine}`).join()]);
}

function whyNoLines({ unshown, hunks }: DiffFile): string | undefined {
  if (unshown) return unshown === 'binary' ? 'This file is binary, or too large to compare.' : 'This change is large.';
  return hunks === '' ? 'No line of it has changed.' : undefined;
}

interface FileProps {
  view: DiffView;
  file: DiffFile;
  isSeen: boolean;
}

export function FileDiff({ view, file: given, isSeen }: FileProps): JSX.Element {
  const section = useRef<HTMLElement>(null);
  const [fuller, setFuller] = useState<{ file?: DiffFile; isWhole: boolean }>();
  const [toggled, setToggled] = useState<boolean>();
  const file = fuller?.file ?? given;
  const { path, oldPath, status, mode, version, unshown, hunks } = file;
  const isOpen = toggled ?? !isSeen;
  const lines = useMemo(() => linesOf(hunks ?? ''), [hunks]);
  const pinned = usePinned(view, given);
  const body = useMemo(() => <Lines {...{ view, file, lines, pinned }} />, [view, lines, pinned]);
  const count = (kind: Line['kind']): number => lines.filter((line) => line.kind === kind).length;
  // Those on the file as a whole, and those on lines that the hunks leave out.
  const loose = pinned.filter(
    ({ place: { side = 'new', line, endLine = line } }) => !line || !lines.some((each) => each[side] === endLine),
  );
  const note = whyNoLines(file);

  const fetchAlone = (label: string, isWhole: boolean): JSX.Element => {
    const perform = async (): Promise<string> => {
      const { files } = await call('run.diff', { runId: view.runId, ...view.range, paths: [path], whole: isWhole });
      setFuller({ file: files[0], isWhole });
      return '';
    };
    return <ActionButton small action={{ label, look: 'quiet', perform }} />;
  };
  const see = (isNowSeen: boolean): void => {
    setToggled(undefined);
    markSeen(version, isNowSeen);
    // The header sticks to the top, so the file can be folded from far below its start.
    if ((section.current?.getBoundingClientRect().top ?? 0) < 0) section.current?.scrollIntoView();
  };
  const commentOnFile = (): void => {
    setToggled(true);
    beginComment(view.runId, placeIn(file, view.range, status === 'removed' ? 'old' : 'new'));
  };

  return (
    <section ref={section} class="card file" id={`file-${version}`} aria-label={escapeBidi(path)} tabIndex={-1}>
      <header>
        <button type="button" class="file-name" aria-expanded={isOpen} data-row onClick={() => setToggled(!isOpen)}>
          <code>{escapeBidi(oldPath ? `${oldPath} → ${path}` : path)}</code>
        </button>
        {status !== 'modified' && <span class="tag">{status}</span>}
        {mode && <span class="tag">{mode.replace(/\d+/g, (digits) => MODES[digits] ?? digits)}</span>}
        {hunks && <Counts added={count('added')} removed={count('removed')} />}
        {isOpen &&
          !unshown &&
          (status === 'modified' || status === 'renamed') &&
          fetchAlone(fuller?.isWhole ? 'Changes only' : 'Whole file', !fuller?.isWhole)}
        {view.mayComment && (
          <IconButton icon="parties" class="small quiet" label="Comment on the file" onClick={commentOnFile} />
        )}
        <label class="check">
          <input type="checkbox" checked={isSeen} onChange={({ currentTarget }) => see(currentTarget.checked)} /> Seen
        </label>
      </header>
      {isOpen && (note || hunks) && loose.length > 0 && <div class="thread">{loose.map(({ shown }) => shown)}</div>}
      {isOpen && note && (
        <p class="note">
          {note} {unshown === 'large' && (fuller ? 'Fetch it with metaprompt apply.' : fetchAlone('Show it', false))}
        </p>
      )}
      {isOpen && !note && (hunks ? body : <div class="loading" role="status" aria-label="Loading" />)}
    </section>
  );
}

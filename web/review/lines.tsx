import { Fragment, type JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { counted } from '../../core/text';
import { Store, useStore } from '../data/store';
import { escapeBidi } from '../ui/format';
import { type Line, markChanges, sideBySide, type Token } from './hunks';
import { beginComment, type DiffFile, type DiffView, type Place, placeIn } from './state';

const LINES_AT_FIRST = 400;
const MORE_LINES = 2000;
const SIGNS = { added: '+', removed: '-', same: ' ', note: '' };

type Side = 'old' | 'new';

/** A comment, and where it goes. */
export interface Pinned {
  place: Place;
  shown: JSX.Element;
}

const colours = new Store<typeof import('./colours') | undefined>(undefined);

function useColours(path: string, lines: readonly Line[]): Map<Line, Token[]> | undefined {
  const loaded = useStore(colours);
  // Code reads well enough without colours, should they fail to load.
  useEffect(() => void (loaded ?? import('./colours').then((module) => colours.set(module), console.warn)), []);
  return useMemo(() => loaded?.colourLines(path, lines), [loaded, path, lines]);
}

function Code({ line, tokens = [{ text: line.text }] }: { line: Line; tokens?: Token[] }): JSX.Element {
  return (
    <code class={line.kind}>
      <span class="sign">{SIGNS[line.kind]}</span>
      {markChanges(line, tokens).map(({ text, look, isChanged }, index) => {
        const Piece = isChanged ? 'mark' : 'span';
        // A carriage return shows only where it is what changed.
        const shown = escapeBidi(text)
          .replace(/\r$/, isChanged ? '␍' : '')
          .replaceAll('\r', '␍');
        return (
          <Piece key={index} class={look}>
            {shown}
          </Piece>
        );
      })}
    </code>
  );
}

/** Tab stops at one line of a file, and the arrow keys move from there. */
function moveWithArrows(event: KeyboardEvent): void {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by) return;
  const button = event.currentTarget as HTMLElement;
  const buttons = [...(button.closest('.diff')?.querySelectorAll<HTMLElement>('button.number') ?? [])];
  event.preventDefault();
  buttons[buttons.indexOf(button) + by]?.focus();
}

const isAt = ({ side = 'new', line, endLine = line }: Place, at?: Line): boolean => !!line && at?.[side] === endLine;

interface LinesProps {
  view: DiffView;
  file: DiffFile;
  lines: Line[];
  pinned: Pinned[];
}

export function Lines({ view, file, lines: all, pinned }: LinesProps): JSX.Element {
  const [asked, ask] = useState(LINES_AT_FIRST);
  const lastCommented = Math.max(0, ...pinned.map(({ place }) => all.findIndex((line) => isAt(place, line))));
  const count = Math.max(asked, lastCommented + 1);
  const lines = useMemo(() => all.slice(0, count), [all, count]);
  const tokens = useColours(file.path, lines);
  const first = lines.find(({ kind }) => kind !== 'note');

  const number = (line: Line | undefined, side: Side): JSX.Element => {
    const at = line?.[side];
    const covers = ({ place }: Pinned): boolean =>
      !!at && (place.side ?? 'new') === side && (place.line ?? 0) <= at && at <= (place.endLine ?? place.line ?? 0);
    const look = `number ${line?.kind ?? 'absent'} ${pinned.some(covers) ? 'commented' : ''}`;
    // A line that is on both sides is commented on as it is now.
    if (!at || !view.mayComment || (side === 'old' && line.kind === 'same')) return <span class={look}>{at}</span>;
    return (
      <button
        type="button"
        class={look}
        tabIndex={line === first ? 0 : -1}
        aria-label={`Comment on ${side === 'old' ? 'old ' : ''}line ${at}`}
        onKeyDown={moveWithArrows}
        onClick={({ shiftKey }) => beginComment(view.runId, placeIn(file, view.range, side, at), shiftKey)}
      >
        {at}
      </button>
    );
  };
  const code = (line?: Line): JSX.Element =>
    line ? <Code line={line} tokens={tokens?.get(line)} /> : <span class="absent" />;

  const rows = view.isSideBySide ? sideBySide(lines) : lines.map((line) => [line, line]);
  return (
    <div class={`diff ${view.isSideBySide ? 'side-by-side' : ''}`}>
      {rows.map(([left, right], index) => {
        const thread = pinned.filter(({ place }) => isAt(place, place.side === 'old' ? left : right));
        return left?.kind === 'note' ? (
          <p key={index} class="between">
            {left.text}
          </p>
        ) : (
          <Fragment key={index}>
            <div class="row">
              {number(left, 'old')}
              {view.isSideBySide && code(left)}
              {number(right, 'new')}
              {code(right)}
            </div>
            {thread.length > 0 && <div class="thread">{thread.map(({ shown }) => shown)}</div>}
          </Fragment>
        );
      })}
      {all.length > count && (
        <button type="button" class="small" onClick={() => ask(count + MORE_LINES)}>
          Show more of {counted(all.length - count, 'line')}
        </button>
      )}
    </div>
  );
}

import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Range } from '../../core/reviews/review';
import { counted } from '../../core/text';
import type { Answer, Run } from '../../mcp-gateway/tool-types';
import { useStore } from '../data/store';
import { type Reading, useTool } from '../data/use-tool';
import { SentReview } from '../review/comments';
import { Counts } from '../review/file';
import { Files } from '../review/files';
import { Panel } from '../review/panel';
import {
  type DiffView,
  type Draft,
  lookedAt,
  noteLook,
  prefersSideBySide,
  type Review,
  seenFiles,
} from '../review/state';
import { Tree } from '../review/tree';
import { go, linkWith, route } from '../router';
import { type Action, ActionButton } from '../ui/dialog';
import { Choices, download, Empty, Loaded, Problem } from '../ui/parts';

const FILTER_FROM = 10;
const NO_REVIEWS: Review[] = [];

/** The value of `changes` in the address is "own", or the id of an earlier run. */
function rangeOf(changes: string): Range {
  return changes === 'own' ? { own: true } : changes ? { since: changes } : {};
}

function RangeChoices({ run, chosen, earlier }: { run: Run; chosen: string; earlier: string[] }): JSX.Element | null {
  const options = new Map([['', 'All changes']]);
  const lastLook = earlier.find((id) => lookedAt.value.includes(id));
  if (run.parentRunId || chosen === 'own') options.set('own', 'Only this step');
  if (lastLook) options.set(lastLook, 'Since your last look');
  for (const id of [earlier[0], chosen])
    if (id && !options.has(id)) options.set(id, id === earlier[0] ? 'Since the run before' : 'Since an earlier run');
  return options.size > 1 ? <Choices label="Changes" name="changes" chosen={chosen} options={[...options]} /> : null;
}

function downloadPatch(runId: string, range: Range): Action {
  return {
    label: 'Download patch',
    async perform(call) {
      download(`${runId}.patch`, (await call('run.patch', { runId, ...range })).patch);
      return 'Downloaded';
    },
  };
}

/** Counting reads every file, so it waits until the first ones show. */
function Total({ runId, range }: { runId: string; range: Range }): JSX.Element | null {
  const { lines } = useTool('run.diff', { runId, ...range, paths: [], count: true }).value ?? {};
  return lines ? <Counts {...lines} /> : null;
}

function StillRunning({ run, reload }: { run: Run } & Pick<Reading<unknown>, 'reload'>): JSX.Element {
  return (
    <div class="toolbar">
      <p class="grow muted">
        {run.kind === 'pipeline'
          ? 'The steps are merged when the pipeline ends. Until then, each has a diff of its own.'
          : 'It is still at work, and this is its last checkpoint.'}
      </p>
      <button type="button" class="small" onClick={reload}>
        Refresh
      </button>
    </div>
  );
}

function Changes({ run, changes, diff }: { run: Run; changes: string; diff: Answer<'run.diff'> }): JSX.Element {
  const runId = run.id;
  const verdict = useTool('run.verdict', { runId }).value;
  const reviews = useTool('run.reviews', { runId }).value ?? NO_REVIEWS;
  const [isSideBySide, marks] = [useStore(prefersSideBySide), useStore(seenFiles)];
  const mayComment = !!verdict?.mayReview;
  const [filter, setFilter] = useState('');
  const [target, setTarget] = useState<{ version: string }>();
  const [hasShown, setHasShown] = useState(false);
  const seen = useMemo(() => new Set(marks), [marks]);
  const files = useMemo(
    () => diff.files.filter(({ path }) => path.toLowerCase().includes(filter.trim().toLowerCase())),
    [diff, filter],
  );
  const range = rangeOf(changes);
  const view = useMemo(
    (): DiffView => ({
      runId,
      range,
      isSideBySide,
      mayComment,
      reviews: reviews.filter((each) => each.runId === runId),
    }),
    [isSideBySide, mayComment, reviews],
  );
  const goToDraft = ({ path, side, own, since }: Draft): void => {
    const file = diff.files.find((each) => (side === 'old' ? (each.oldPath ?? each.path) : each.path) === path);
    const itsChanges = side === 'old' ? (own ? 'own' : (since ?? '')) : file ? changes : '';
    if (itsChanges !== changes) go(linkWith({ changes: itsChanges }));
    setFilter('');
    setTarget(file && { version: file.version });
  };
  const seenCount = diff.files.filter(({ version }) => seen.has(version)).length;

  return (
    <div class="review">
      <div class="toolbar">
        <RangeChoices run={run} chosen={changes} earlier={verdict?.earlier.map((each) => each.runId) ?? []} />
        <p class="grow">
          {counted(diff.files.length, 'file')} changed since <code>{diff.base.slice(0, 8)}</code>{' '}
          {hasShown && <Total runId={runId} range={range} />}
        </p>
        <label class="check">
          <input type="checkbox" checked={isSideBySide} onChange={() => prefersSideBySide.set(!isSideBySide)} /> Side by
          side
        </label>
        <ActionButton small action={downloadPatch(runId, range)} />
      </div>
      <section class="beside" aria-label="Review">
        <Panel run={run} verdict={verdict} onPick={goToDraft} />
        {diff.files.length > 0 && (
          <nav class="card tree" aria-label="Files">
            <p class="muted">
              {seenCount.toLocaleString('en')} of {diff.files.length.toLocaleString('en')} seen
            </p>
            {diff.files.length >= FILTER_FROM && (
              <input
                type="search"
                aria-label="Filter the files"
                placeholder="Filter the files"
                value={filter}
                onInput={({ currentTarget }) => setFilter(currentTarget.value)}
              />
            )}
            <Tree key={filter} files={files} seen={seen} onPick={({ version }) => setTarget({ version })} />
          </nav>
        )}
      </section>
      <div class="files">
        <Problem message={diff.conflicts && `Merge conflicts are left in ${diff.conflicts.join(', ')}.`} />
        {diff.masked && <p class="callout held">The work holds a secret, which is shown as ***.</p>}
        {reviews.map((review) => (
          <SentReview key={review.id} review={review} runId={runId} />
        ))}
        {files.length > 0 ? (
          <Files key={filter} {...{ view, files, seen, target }} onLoaded={() => setHasShown(true)} />
        ) : (
          <Empty icon="file" title={filter ? 'No file matches' : 'No changes'}>
            {!filter && (run.endedAt ? 'This run left every file as it was.' : 'None have been saved yet.')}
          </Empty>
        )}
      </div>
    </div>
  );
}

function DiffOfRange({ run, changes }: { run: Run; changes: string }): JSX.Element {
  const reading = useTool('run.diff', { runId: run.id, ...rangeOf(changes) });
  useEffect(() => {
    if (run.endedAt && reading.value) noteLook(run.id);
  }, [!reading.value]);
  return (
    <>
      {run.status === 'running' && <StillRunning run={run} reload={reading.reload} />}
      <Loaded from={reading}>{(diff) => <Changes key={diff.head} {...{ run, changes, diff }} />}</Loaded>
    </>
  );
}

export function Diff({ run }: { run: Run }): JSX.Element {
  const changes = useStore(route).query.get('changes') ?? '';
  return <DiffOfRange key={changes} run={run} changes={changes} />;
}

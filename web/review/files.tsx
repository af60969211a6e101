// The files of a diff. Only a stretch of them is on the page, so that 2,000 open as fast as 20.
import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { counted } from '../../core/text';
import { useTool } from '../data/use-tool';
import { Problem } from '../ui/parts';
import { FileDiff } from './file';
import type { DiffFile, DiffView } from './state';

const BATCH = 20;

interface FilesProps {
  view: DiffView;
  files: DiffFile[];
  seen: ReadonlySet<string>;
  /** The file to go to. A new object goes there again. */
  target?: { version: string };
  onLoaded(): void;
}

/** Calls `onNear` when the reader has scrolled close to it. */
function More({ count, onNear }: { count: number; onNear(): void }): JSX.Element {
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const observer = new IntersectionObserver(([entry]) => entry?.isIntersecting && onNear(), { rootMargin: '600px' });
    if (button.current) observer.observe(button.current);
    return () => observer.disconnect();
  }, []);
  return (
    <button ref={button} type="button" onClick={onNear}>
      Show more of {counted(count, 'file')}
    </button>
  );
}

function Batch({
  view,
  files,
  seen,
  target,
  onLoaded,
  more,
}: FilesProps & { more?: JSX.Element | false }): JSX.Element {
  const { value, error } = useTool('run.diff', {
    runId: view.runId,
    ...view.range,
    paths: files.map(({ path }) => path),
  });
  useLayoutEffect(() => {
    if (!files.some(({ version }) => version === target?.version)) return;
    const section = document.getElementById(`file-${target?.version}`);
    section?.scrollIntoView();
    section?.focus({ preventScroll: true });
  }, [target, !value]);
  useEffect(() => value && onLoaded(), [!value]);
  return (
    <>
      <Problem message={error?.message} />
      {files.map((listed) => {
        const file = value?.files.find(({ path }) => path === listed.path) ?? listed;
        return <FileDiff key={listed.version} view={view} file={file} isSeen={seen.has(file.version)} />;
      })}
      {value && more}
    </>
  );
}

export function Files({ files, target, ...shared }: FilesProps): JSX.Element {
  const [stretch, setStretch] = useState<{ first: number; last: number; target?: object }>({ first: 0, last: 0 });
  const wanted = Math.floor(files.findIndex(({ version }) => version === target?.version) / BATCH);
  const isElsewhere = stretch.target !== target && wanted >= 0 && (wanted < stretch.first || wanted > stretch.last);
  const { first, last } = isElsewhere ? { first: wanted, last: wanted } : stretch;
  useLayoutEffect(() => setStretch({ first, last, target }), [target]);
  const after = files.length - (last + 1) * BATCH;
  const showMore = (): void => setStretch((now) => ({ ...now, last: Math.max(now.last, last + 1) }));

  return (
    <>
      {first > 0 && (
        <button type="button" onClick={() => setStretch({ first: first - 1, last, target })}>
          Show more of {counted(first * BATCH, 'earlier file')}
        </button>
      )}
      {Array.from({ length: last - first + 1 }, (_, index) => first + index).map((batch) => (
        <Batch
          key={batch}
          {...shared}
          target={target}
          files={files.slice(batch * BATCH, (batch + 1) * BATCH)}
          more={batch === last && after > 0 && <More count={after} onNear={showMore} />}
        />
      ))}
    </>
  );
}

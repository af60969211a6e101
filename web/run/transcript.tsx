import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../core/errors';
import { counted } from '../../core/text';
import type { Run } from '../../mcp-gateway/tool-types';
import { tell } from '../ui/dialog';
import { firstLine, plain, readable } from '../ui/format';
import { Icon } from '../ui/icon';
import { Empty, Loaded } from '../ui/parts';
import type { Block } from './blocks';
import { type Log, useLog } from './use-log';

/** The browser skips whole groups that are out of sight. */
const GROUP_LINES = 200;
const NEAR_END_PX = 40;
/** The argument that says most about a call, among those that the vendors' tools have. */
const TELLING = ['command', 'cmd', 'file_path', 'filePath', 'path', 'pattern', 'url', 'question', 'description'];

function argumentsOf(input: unknown = ''): { gist: string; whole: string } {
  if (typeof input !== 'object' || !input) return { gist: firstLine(readable(input)), whole: readable(input) };
  // Codex gives a patch as a list of files.
  const first: Record<string, unknown> | undefined = Array.isArray(input) ? input[0] : input;
  const telling = TELLING.map((name) => first?.[name]).find((given) => typeof given === 'string');
  const entries = Object.entries(input).map(([name, given]) => `${plain(name)}: ${readable(given)}`);
  return { gist: firstLine(telling ?? JSON.stringify(input)), whole: entries.join('\n') };
}

function Part({ block }: { block: Block }): JSX.Element {
  if (block.kind === 'instruction')
    return (
      <pre class="instruction">
        <strong>Instruction</strong> {plain(block.text)}
      </pre>
    );
  if (block.kind !== 'tool') return <pre class={block.kind}>{plain(block.text)}</pre>;
  const { gist, whole } = argumentsOf(block.input);
  return (
    <details class={block.failed ? 'call failed' : 'call'}>
      <summary>
        <strong>{plain(block.name)}</strong> <span>{gist}</span> {block.failed && <em>failed</em>}
        {block.lines === 0 && <small class="muted">no result</small>}
      </summary>
      {whole && <pre>{whole}</pre>}
      {block.text && <pre class="result">{plain(block.text)}</pre>}
    </details>
  );
}

function Group({ blocks, isLast }: { blocks: Block[]; isLast: boolean }): JSX.Element {
  // Each earlier group is drawn in a task of its own, so that a long log never holds the page up.
  const [drawn, setDrawn] = useState(isLast);
  useEffect(() => void setTimeout(() => setDrawn(true)), []);
  // A result can arrive for any call of the group.
  const lines = blocks.reduce((sum, block) => sum + block.lines, 0);
  const parts = useMemo(
    () => drawn && blocks.map((block) => <Part key={block.seq} block={block} />),
    [drawn, blocks[0], blocks.length, lines],
  );
  return <div class={isLast ? undefined : 'skippable'}>{parts}</div>;
}

function groupsOf(blocks: readonly Block[]): Block[][] {
  const groups: Block[][] = [];
  let lines = GROUP_LINES;
  for (const block of blocks) {
    if (lines >= GROUP_LINES) {
      groups.push([]);
      lines = 0;
    }
    groups.at(-1)?.push(block);
    lines += block.kind === 'tool' ? 2 : block.lines;
  }
  return groups;
}

function Lines({ run, log }: { run: Run; log: Log }): JSX.Element {
  const box = useRef<HTMLElement>(null);
  const [following, setFollowing] = useState(true);
  const [loaded, setLoaded] = useState<number>();
  const toEnd = (): void => box.current?.scrollTo(0, box.current.scrollHeight);
  useLayoutEffect(() => {
    if (following) toEnd();
  }, [log.lines.length]);
  const scrolled = useRef(0);
  // Only a move upward stops the following. The box also moves when what is in it is measured.
  const onScroll = (): void => {
    const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = box.current ?? {};
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) setFollowing(true);
    else if (scrollTop < scrolled.current) setFollowing(false);
    else if (following) toEnd();
    scrolled.current = scrollTop;
  };
  const readEarlier = (): void => {
    if (loaded !== undefined) return;
    setLoaded(0);
    void log
      .readEarlier(setLoaded)
      .catch((error) => tell(messageOf(error), true))
      .then(() => setLoaded(undefined));
  };
  const groups = useMemo(
    () =>
      groupsOf(log.blocks.all).map((blocks, index, all) => (
        <Group key={blocks[0]?.seq} blocks={blocks} isLast={index >= all.length - 2} />
      )),
    [log.blocks, log.lines.length],
  );

  return (
    <div class="card transcript">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <section ref={box} class="lines" aria-label="Transcript" tabIndex={0} onScroll={onScroll}>
        {log.earlier > 0 && (
          <button type="button" class="small" aria-busy={loaded !== undefined} onClick={readEarlier}>
            {loaded === undefined
              ? `Show ${counted(log.earlier, 'earlier line')}`
              : `Loading, ${Math.round(loaded * 100)}%`}
          </button>
        )}
        {groups}
        {run.status === 'running' && !run.awaiting && (
          <p class="status busy">
            <Icon name="spinner" /> Working
          </p>
        )}
      </section>
      {!following && (
        <button
          type="button"
          class="to-end"
          onClick={() => {
            setFollowing(true);
            toEnd();
          }}
        >
          <Icon name="down" /> Latest
        </button>
      )}
    </div>
  );
}

export function Transcript({ run }: { run: Run }): JSX.Element {
  return (
    <Loaded from={useLog(run.id)}>
      {({ log }) =>
        log.lines.length ? (
          <Lines run={run} log={log} />
        ) : (
          <Empty icon="prompt" title="No output">
            {run.endedAt ? 'This run ended without printing anything.' : 'What it prints will stream in here.'}
          </Empty>
        )
      }
    </Loaded>
  );
}

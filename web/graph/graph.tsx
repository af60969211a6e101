import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { cost } from '../../core/budgets/cost';
import type { Run } from '../../mcp-gateway/tool-types';
import { Store, useStore } from '../data/store';
import { runLink } from '../router';
import { IconButton } from '../ui/icon';
import { Empty } from '../ui/parts';
import { Status, stateOf, toneOf } from '../ui/status';
import { WarningMark } from '../ui/warnings';
import { insideOf, isInTrouble, kindOf, Outline, Trouble } from './outline';
import { nameOf, Took } from './rows';
import { type Layout, NODE, type Point, type Shape } from './shape';
import { edgesOf, type Step } from './steps';

/** A graph is shrunk to fit only as far as it stays legible. */
const LEGIBLE = 0.7;
/** The most steps among which a failure is found without help, and that a phone has room to draw. */
const AT_A_GLANCE = 8;
const [LEAST_ZOOM, MOST_ZOOM] = [0.02, 1.5];

/** By the status of the step that an edge leads to. */
const EDGE_LOOKS: Record<string, string> = { blocked: 'ahead', running: 'busy' };
/** Dashes take a browser far longer to paint than lines. */
const MOST_DASHED = 100;

const phoneWidth = matchMedia('(max-width: 760px)');
const isNarrow = new Store(phoneWidth.matches);
phoneWidth.addEventListener('change', ({ matches }) => isNarrow.set(matches));

/** The one address that the page's policy lets a script be started from. */
const { trustedTypes } = window as {
  trustedTypes?: { createPolicy(name: string, rules: object): { createScriptURL(url: string): string } };
};
const workerFile = process.env.LAYOUT_WORKER as string;
const workerUrl =
  trustedTypes?.createPolicy('layout-worker', { createScriptURL: () => workerFile }).createScriptURL('') ?? workerFile;

/** Lays out again only when the shape changes, so steps keep their places as they run. */
function useLayout(shape: Shape): (Layout & Shape) | 'failed' | undefined {
  const [layout, setLayout] = useState<(Layout & Shape) | 'failed'>();
  useEffect(() => {
    const worker = new Worker(workerUrl);
    worker.onmessage = ({ data }) => {
      worker.terminate();
      setLayout(data ? { ...shape, ...data } : 'failed');
    };
    worker.onerror = () => setLayout('failed');
    worker.postMessage(shape);
    return () => worker.terminate();
  }, [JSON.stringify(shape)]);
  return layout;
}

function pathOf({ nodes, edges, bends, downward }: Layout & Shape, index: number): string {
  const [from, to] = (edges[index] ?? []).map((step) => nodes[step]) as [Point, Point];
  const side = ({ x, y }: Point, way: number): Point =>
    downward ? { x, y: y + (way * NODE.height) / 2 } : { x: x + (way * NODE.width) / 2, y };
  // Every other bend is a gap between steps, which the edge crosses in a straight line.
  const gaps = (bends[index] ?? [])
    .filter((_, position) => position % 2)
    .flatMap((gap) => [side(gap, -1), side(gap, 1)]);
  const points = [side(from, 1), ...gaps, side(to, -1)];
  const parts = points.map(({ x, y }, position) => {
    const before = points[position - 1];
    if (!before) return `M${x} ${y}`;
    const [midX, midY] = [(before.x + x) / 2, (before.y + y) / 2];
    return downward ? `C${before.x} ${midY} ${x} ${midY} ${x} ${y}` : `C${midX} ${before.y} ${midX} ${y} ${x} ${y}`;
  });
  return parts.join('');
}

function Node({ run, at }: { run: Run; at?: Point }): JSX.Element {
  const state = stateOf(run);
  const failedInside = (run.construct === 'forEach' && run.steps?.counts.failed) || 0;
  const place = at && {
    left: `${at.x - NODE.width / 2}px`,
    top: `${at.y - NODE.height / 2}px`,
    width: `${NODE.width}px`,
    height: `${NODE.height}px`,
  };
  return (
    <li style={place}>
      <a
        class={['node', toneOf(state), run.construct && 'stacked', (run.skipped || run.reusedFrom) && 'passed-over']
          .filter(Boolean)
          .join(' ')}
        href={runLink(run.id)}
        title={[nameOf(run), insideOf(run)].filter(Boolean).join('\n')}
        data-row
      >
        <span class="node-name">
          <Status state={state} bare />
          <strong>{nameOf(run)}</strong>
          {failedInside > 0 && <span class="failed-count bad">{failedInside} failed</span>}
          {run.children.length > 0 && !failedInside && (
            <span class="count" title="Runs that it started">
              {run.children.length}
            </span>
          )}
        </span>
        <span class="node-facts">
          <span class="node-harness">{kindOf(run)}</span> <Took run={run} /> <span>{cost(run.usage)}</span>
          <WarningMark warnings={run.warnings} bare />
        </span>
        {!!run.after?.length && <span class="unseen">after {run.after.slice(0, 20).join(', ')}</span>}
      </a>
    </li>
  );
}

function Canvas({ steps, layout }: { steps: Step[]; layout: Layout & Shape }): JSX.Element {
  const { width, height, nodes, edges } = layout;
  const frame = useRef<HTMLElement>(null);
  const [zoom, setZoom] = useState(1);
  /** The point of the graph that is kept in the middle through a zoom. At first it is a step in trouble, or else the first step. */
  const middle = useRef(nodes[steps.findIndex(isInTrouble)] ?? nodes[0]);
  const fitWidth = (): number => Math.min(1, (frame.current?.clientWidth ?? width) / width);
  const zoomTo = (wanted: number): void => {
    const { scrollLeft = 0, scrollTop = 0, clientWidth = 0, clientHeight = 0 } = frame.current ?? {};
    middle.current = { x: (scrollLeft + clientWidth / 2) / zoom, y: (scrollTop + clientHeight / 2) / zoom };
    setZoom(Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, wanted)));
  };
  useLayoutEffect(() => setZoom(Math.max(LEGIBLE, fitWidth())), []);
  useLayoutEffect(() => {
    const [point, box] = [middle.current, frame.current];
    if (point && box) box.scrollTo(point.x * zoom - box.clientWidth / 2, point.y * zoom - box.clientHeight / 2);
  }, [zoom]);
  const paths = useMemo(() => edges.map((_, index) => pathOf(layout, index)), [layout]);
  const statusAt = (edge: number): string | undefined => {
    const run = steps[edges[edge]?.[1] ?? 0]?.run;
    return run && stateOf(run);
  };
  const drag = ({ buttons, pointerType, movementX, movementY }: PointerEvent): void => {
    if (buttons === 1 && pointerType === 'mouse') frame.current?.scrollBy(-movementX, -movementY);
  };

  return (
    <div class="card graph">
      <section ref={frame} class="frame" aria-label="Graph of steps" onPointerMove={drag}>
        <div class="extent" style={{ width: `${width * zoom}px`, height: `${height * zoom}px` }}>
          <div class="canvas" style={{ width: `${width}px`, height: `${height}px`, scale: String(zoom) }}>
            <svg
              class={edges.length > MOST_DASHED ? undefined : 'dashed'}
              width={width}
              height={height}
              aria-hidden="true"
            >
              {paths.map((path, edge) => (
                <path key={edge} class={`edge ${EDGE_LOOKS[statusAt(edge) ?? ''] ?? ''}`} d={path} />
              ))}
            </svg>
            <ul>{steps.map(({ run }, index) => nodes[index] && <Node key={run.id} run={run} at={nodes[index]} />)}</ul>
          </div>
        </div>
      </section>
      <div class="zoom">
        <IconButton icon="minus" label="Zoom out" onClick={() => zoomTo(zoom / 1.25)} />
        <IconButton icon="fit" label="Fit" onClick={() => zoomTo(Math.min(fitWidth(), (0.7 * innerHeight) / height))} />
        <IconButton icon="plus" label="Zoom in" onClick={() => zoomTo(zoom * 1.25)} />
      </div>
    </div>
  );
}

function LaidOut({ steps, edges }: { steps: Step[]; edges: Shape['edges'] }): JSX.Element {
  const layout = useLayout({ count: steps.length, edges, downward: useStore(isNarrow) });
  if (layout === 'failed')
    return (
      <Empty icon="pipeline" title="This graph cannot be drawn">
        It is too large to lay out. The timeline shows every step.
      </Empty>
    );
  if (!layout || layout.count > steps.length)
    return (
      <p class="card note" role="status">
        Laying out {steps.length} steps. The timeline is ready now.
      </p>
    );
  return <Canvas key={layout.downward} steps={steps} layout={layout} />;
}

function Drawing({ steps }: { steps: Step[] }): JSX.Element {
  const edges = useMemo(() => edgesOf(steps), [steps]);
  if (edges.length) return <LaidOut steps={steps} edges={edges} />;
  return (
    <ul class="card graph loose" aria-label="Steps, none of which waits for another">
      {steps.map(({ run }) => (
        <Node key={run.id} run={run} />
      ))}
    </ul>
  );
}

/** `construct` is that of the run whose children the steps are. */
export function Graph({ steps, construct }: { steps: Step[]; construct?: string }): JSX.Element {
  const isOnPhone = useStore(isNarrow);
  if (construct === 'forEach' || construct === 'loop') return <Outline steps={steps} construct={construct} />;
  const isLarge = steps.length > AT_A_GLANCE;
  const isListed = isLarge && isOnPhone;
  const listed = isListed ? steps : steps.filter(({ run }) => run.construct && run.children.length > 0);
  return (
    <div class={listed.length ? 'steps with-outline' : 'steps'}>
      {isLarge && <Trouble steps={steps} />}
      {!isListed && <Drawing steps={steps} />}
      {listed.length > 0 && <Outline steps={listed} />}
    </div>
  );
}

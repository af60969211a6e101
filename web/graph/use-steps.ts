import { useMemo } from 'preact/hooks';
import type { Run } from '../../mcp-gateway/tool-types';
import { call } from '../data/api';
import { type Reading, useFollowKeys, useLive } from '../data/use-tool';
import { type Step, stepsOf } from './steps';

const PAGE = 5000;

async function childrenOf(parentRunId: string, cursor?: string): Promise<Run[]> {
  const page = await call('run.list', { parentRunId, cursor, limit: PAGE, withSteps: true });
  return page.length < PAGE ? page : [...page, ...(await childrenOf(parentRunId, page.at(-1)?.id))];
}

/** A run's children, kept up to date together with the counts of what is inside them. */
export function useSteps({ id, children }: Run): { reading: Reading<Run[]>; steps: Step[] } {
  const hasChildren = children.length > 0;
  const reading = useLive(`${id} ${hasChildren}`, [`children:${id}`], async () => (hasChildren ? childrenOf(id) : []));
  const runs = reading.value ?? [];
  useFollowKeys(
    reading,
    runs.flatMap((run) => (run.construct && !run.endedAt ? `children:${run.id}` : [])),
  );
  return { reading, steps: useMemo(() => stepsOf(runs), [reading.value]) };
}

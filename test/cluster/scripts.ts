// Steps for tests in pods, and ways to wait for them.
import { readFileSync } from 'node:fs';
import { expect, vi } from 'vitest';
import { core } from './stand-in/client.mjs';

const PATIENCE = { timeout: 170_000, interval: 250 };

/** Waits longer than the plane's own `untilOutput`, since concurrent tests queue for pods. */
export function untilOutput(plane, runId, text) {
  return vi.waitFor(async () => expect(await plane.output(runId)).toContain(text), PATIENCE);
}

/** Leaves two files and waits; a later attempt says which of them are still there. */
const FIRST_ATTEMPT_WAITS = `
  if [ "$METAPROMPT_ATTEMPT" = 1 ]; then echo work >work.txt; echo note >"$HOME/note"; echo waiting; sleep 600; fi
  echo "work: $(cat work.txt 2>/dev/null || echo none), home: $(cat "$HOME/note" 2>/dev/null || echo none)"`;

/** Starts that step, and resolves to its run and pod once it waits. */
export async function startWaiting(plane, args) {
  const { id } = await plane.create(FIRST_ATTEMPT_WAITS, args);
  await untilOutput(plane, id, 'waiting');
  const [pod] = await plane.namespace.podsOf(id);
  return { id, pod: pod.metadata.name };
}

export const REAL_KEY = 'real-key-5b1e7c90d4a3f268';

/** A harness that runs searcher.cjs. It must find `PLAIN`, which shows that its search works. */
export const SEARCHER = {
  name: 'searcher',
  command: ['node', '-e', readFileSync(new URL('searcher.cjs', import.meta.url), 'utf8'), '--'],
  credentials: ['ANTHROPIC_API_KEY'],
  endpoints: ['ANTHROPIC_BASE_URL'],
  secrets: ['searcher'],
};

export function giveSearcherItsKey({ namespace }, modelUrl) {
  const stringData = { ANTHROPIC_API_KEY: REAL_KEY, ANTHROPIC_BASE_URL: modelUrl, PLAIN: 'plain-value-1' };
  return namespace.create({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'metaprompt-searcher' }, stringData });
}

export async function searchersReport(plane, runId) {
  const output = await plane.output(runId);
  expect(output).toMatch(/^report \w+$/m);
  return JSON.parse(Buffer.from(/^report (\w+)$/m.exec(output)[1], 'hex').toString());
}

/** Starts a second pod for a run's attempt, as a Job may, and waits until all its containers have ended well. */
export async function runTwinOf({ namespace }, runId) {
  const [{ metadata, spec }] = await namespace.podsOf(runId);
  const labels = Object.fromEntries(
    Object.entries(metadata.labels).filter(([key]) => !/controller-uid|job-name/.test(key)),
  );
  const twin = { namespace: namespace.name, name: `${metadata.name}-twin` };
  await core.createNamespacedPod({ ...twin, body: { metadata: { ...twin, labels }, spec } });
  await vi.waitFor(async () => expect((await core.readNamespacedPod(twin)).status.phase).toBe('Succeeded'), PATIENCE);
}

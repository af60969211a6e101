import { ADMIN } from './plane';

export { $ } from './expressions';

/** The fields of a `shell` step that gives this output. */
export const gives = (output, more = 'true') => ({
  prompt: `echo '${JSON.stringify(output)}' >$METAPROMPT_OUTPUT; ${more}`,
  outputSchema: {},
});

/** Every run below this one, by its path of step names, with the number of its `attempts`. */
export async function stepsOf(plane, runId, prefix = '') {
  const found = {};
  for (const id of (await plane.get(runId)).children) {
    const step = {
      ...(await plane.get(id)),
      attempts: (await plane.call('run.attempts', { runId: id }, ADMIN)).length,
    };
    Object.assign(found, { [prefix + step.spawnKey]: step }, await stepsOf(plane, id, `${prefix}${step.spawnKey}/`));
  }
  return found;
}

export async function ended(plane, { runId }) {
  return { root: await plane.wait(runId), steps: await stepsOf(plane, runId) };
}

export const filesOf = async (plane, { id }) =>
  [...(await plane.patch(id)).matchAll(/^diff --git a\/(\S+)/gm)].map(([, path]) => path);

export const outputOf = async (plane, { id }) => (await plane.call('run.result', { runId: id }, ADMIN)).output;

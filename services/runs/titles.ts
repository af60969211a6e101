import { canReadRun, controlsRun } from '../../core/access/callers';
import type { RunRecord } from '../../core/runs/run';
import { fullTitleOf } from '../../core/runs/title';
import { findTitles, plainTitleOf, type Titled } from '../../store/runs/titles';
import type { Call } from '../context';

type Asker = Pick<Call, 'caller' | 'database'>;

/** Every item and round has steps of the same names, so such a step also says where it is. */
function placed(title: string, { step }: RunRecord): string {
  return step?.place ? `${title} (${step.place})` : title;
}

/** For each of some runs that the caller may read: its title, and its root's if they may read that too. */
export async function nameRuns(
  { caller, database }: Asker,
  runs: readonly (RunRecord & { prompt?: string })[],
): Promise<{ title: string; rootTitle?: string }[]> {
  const plain = runs.map(plainTitleOf);
  const wanted = runs.flatMap(({ id, parentRunId, rootRunId }, index) => [
    ...(plain[index] ? [] : [id]),
    ...(parentRunId && !caller.run ? [rootRunId] : []),
  ]);
  const found = await findTitles(database, wanted, (run) => controlsRun(caller, run));
  return runs.map((run, index) => {
    const { id, parentRunId, rootRunId } = run;
    const root = parentRunId ? found.get(rootRunId) : undefined;
    return {
      title: placed(plain[index] ?? found.get(id)?.title ?? id, run),
      rootTitle: root && canReadRun(caller, root.run) ? root.title : undefined,
    };
  });
}

/** Names, by id, those of these runs that the caller may read. A step's name is followed by its root's. */
export async function fullTitles({ caller, database }: Asker, ids: readonly string[]): Promise<Map<string, string>> {
  const read = async (wanted: readonly string[]): Promise<Titled[]> =>
    [...(await findTitles(database, wanted, (run) => controlsRun(caller, run))).values()].filter(({ run }) =>
      canReadRun(caller, run),
    );
  const found = await read(ids);
  const roots = await read(found.flatMap(({ run }) => (run.parentRunId ? run.rootRunId : [])));
  const rootTitles = new Map(roots.map(({ run, title }) => [run.id, title]));
  return new Map(
    found.map(({ run, title }) => [
      run.id,
      fullTitleOf({ title: placed(title, run), rootTitle: run.parentRunId && rootTitles.get(run.rootRunId) }),
    ]),
  );
}

// A change does not judge itself. These rules find what it did to the checks that it is held to.
import { findDefinition } from '../check-definition';
import { type Files, isRegular, type Part } from '../check-definition/parts';
import { isStillATest, isTestFile } from '../check-definition/paths';
import { listed } from '../text';
import type { Gate } from './gates';
import type { ApprovalRule } from './rules';

/** A saved pipeline runs with the rights of whoever starts it, or of a cron's owner. */
const REPO_CONFIG = /^\.metaprompt(\/repo\.yaml|\/pipelines(\/.*)?)?$/is;

/** A path whose content differs between two trees. A rename is a removal with `movedTo`, and an addition. */
export interface ChangedPath {
  path: string;
  /** Git's modes. One is absent on the side that lacks the path. */
  oldMode?: string;
  newMode?: string;
  isEmptied: boolean;
  movedTo?: string;
}

export interface Difference {
  before: Files;
  after: Files;
  changes: readonly ChangedPath[];
}

export interface OwnEdit {
  rule: ApprovalRule;
  path: string;
  /** What to call the edited things, such as `"test" in package.json`. */
  labels: string[];
  /** It only supplies what the check could not run without. */
  isFirstVersion?: boolean;
  /** The file with only these edits undone. Default: the old file. */
  undone?: string;
}

export async function findOwnEdits(
  gates: readonly Pick<Gate, 'checks' | 'env'>[],
  difference: Difference,
): Promise<OwnEdit[]> {
  const { before, changes } = difference;
  const parts = changes.length ? await findDefinition(gates, before) : [];
  const partsAt = new Map<string, Part[]>();
  for (const part of parts) partsAt.set(part.path, [...(partsAt.get(part.path) ?? []), part]);

  const edits: OwnEdit[] = [];
  for (const change of changes) {
    const { path, newMode } = change;
    // A link in the place of a folder can bring in a part that was absent.
    const behind = newMode && !isRegular(newMode) && parts.some((part) => part.path.startsWith(`${path}/`));
    const edit = await editOf(behind ? [{ path }] : (partsAt.get(path) ?? []), change, difference);
    if (edit) edits.push(edit);
    else if (removesTest(change)) edits.push({ rule: 'tests-removed', path, labels: [path] });
    if (REPO_CONFIG.test(path)) edits.push({ rule: 'config-edited', path, labels: [path] });
  }
  return edits;
}

async function editOf(
  parts: readonly Part[],
  { path, oldMode, newMode }: ChangedPath,
  { before, after }: Difference,
): Promise<OwnEdit | undefined> {
  if (parts.length === 0) return undefined;
  const rule = 'check-edited';
  const whole = parts.find(({ restore }) => !restore);
  if (whole || [oldMode, newMode].some((mode) => mode && !isRegular(mode)))
    return { rule, path, labels: [path], isFirstVersion: whole?.isMissing };

  const [old, edited] = await Promise.all([before.read(path), after.read(path)]);
  // The file has changed, so it is too large to read.
  if (!old && !edited && oldMode && newMode) return { rule, path, labels: [path] };
  let undone = edited;
  const touched = parts.filter(({ restore }) => {
    const previous = undone;
    undone = restore?.(old, previous) ?? old;
    return undone !== previous;
  });
  if (touched.length === 0) return undefined;
  const labels = touched.map(({ label }) => label ?? path);
  const isFirstVersion = touched.every(({ isMissing }) => isMissing);
  return { rule, path, labels, isFirstVersion, undone: undone === old ? undefined : undone };
}

function removesTest({ path, oldMode, newMode, isEmptied, movedTo }: ChangedPath): boolean {
  if (!oldMode || !isTestFile(path)) return false;
  if (movedTo) return !isStillATest(path, movedTo);
  return !newMode || isEmptied || (isRegular(oldMode) && !isRegular(newMode));
}

const DEEDS: Record<ApprovalRule, (names: string) => string> = {
  'check-edited': (names) => `edits its own check (${names})`,
  'tests-removed': (names) => `removes tests (${names})`,
  'config-edited': (names) => `edits ${names}`,
};

/** Words that can follow "the change". */
export function describeEdits(edits: readonly OwnEdit[]): string {
  return Object.entries(DEEDS)
    .flatMap(([rule, deed]) => {
      const labels = edits.flatMap((edit) => (edit.rule === rule ? edit.labels : []));
      return labels.length ? deed(listed([...new Set(labels)])) : [];
    })
    .join(' and ');
}

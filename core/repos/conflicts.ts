import type { Conflict } from '../protocol/runner';
import { listed } from '../text';

export function readablePath(bytes: string): string {
  return Buffer.from(bytes, 'latin1').toString();
}

export function conflictedFiles(conflicts: readonly Conflict[]): string[] {
  return conflicts.map(({ path }) => readablePath(path));
}

export function nameConflicts(conflicts: readonly Conflict[]): string {
  return listed(conflictedFiles(conflicts), 20);
}

/** Whether a pipeline's reason says that its steps' work conflicts, and that nothing else went wrong. */
export function isOnlyConflict(reason = ''): boolean {
  return /^(step \S+ failed: )?merge conflict in /.test(reason) && !/, step \S+ (failed|cancelled): /.test(reason);
}

import { fullTitleOf } from '../../core/runs/title';
import type { Run } from '../../mcp-gateway/tool-types';
import { plain } from '../ui/format';

/** Its children, without its final checks and repairs. */
export function countSteps({ steps }: Pick<Run, 'steps'>): number {
  return Object.values(steps?.counts ?? {}).reduce((sum, count) => sum + count, 0);
}

/** A run's title, as text that is safe to show. */
export function titleOf({ title }: Pick<Run, 'title'>): string {
  return plain(title);
}

/** The same for a dialog, which must tell a step from those of its name in other pipelines. */
export function longTitleOf(run: Run): string {
  return plain(fullTitleOf(run));
}

import { MAX } from '../limits';
import { NO_USAGE, type Usage, usageBy } from '../runs/run';
import { storable, truncate } from '../text';

/** The part of some usage that one model is known to account for. */
export interface ModelUsage {
  model: string;
  usage: Usage;
}

/** Sums of dollars that were made in different orders differ by less than this. */
const ROUNDING = 1e-9;

/** Adds `more` to `parts`, or with `sign` -1 takes it away. Models past the limit stay unnamed. */
export function addByModel(
  parts: readonly ModelUsage[] = [],
  more: readonly ModelUsage[] = [],
  sign: 1 | -1 = 1,
  most: number = MAX.namedModels,
): ModelUsage[] {
  const sums = new Map(parts.map(({ model, usage }) => [model, usage]));
  for (const { model, usage } of more) {
    const known = sums.get(model);
    if (known || sums.size < most)
      sums.set(
        model,
        usageBy((key) => (known ?? NO_USAGE)[key] + sign * usage[key]),
      );
  }
  return [...sums].flatMap(([model, usage]) =>
    Object.values(usage).some((figure) => Math.abs(figure) > ROUNDING) ? { model, usage } : [],
  );
}

/** The part for a name that a CLI or a request gave, which may be any value. */
export function partOf(model: unknown, usage: Usage): ModelUsage[] {
  return typeof model === 'string' && model.trim() ? [{ model: storable(truncate(model, MAX.idBytes)), usage }] : [];
}

/** All of `total`, by model. What no part accounts for goes under the name `rest`. */
export function splitByModel(total: Usage, parts: readonly ModelUsage[], rest: string): ModelUsage[] {
  const unnamed = usageBy((key) => parts.reduce((left, { usage }) => left - usage[key], total[key]));
  return addByModel([], [...parts, { model: rest, usage: unnamed }], 1, Number.POSITIVE_INFINITY);
}

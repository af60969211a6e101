/** From the least reasoning to the most. */
export const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'] as const;

export type Effort = (typeof EFFORTS)[number];

/** The highest of a model's levels that is not above `wanted`, or else its lowest. */
export function nearestEffort(wanted: Effort, offered: readonly string[]): Effort | undefined {
  const known = EFFORTS.filter((level) => offered.includes(level));
  return known.findLast((level) => EFFORTS.indexOf(level) <= EFFORTS.indexOf(wanted)) ?? known[0];
}

/** From the least reasoning to the most. A CLI with fewer levels gets the nearest that it has. */
export const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'] as const;

export type Effort = (typeof EFFORTS)[number];

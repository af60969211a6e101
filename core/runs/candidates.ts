import { type Timed, workedMs } from './holds';

export const PICK_RULES = ['first', 'cheapest', 'fastest', 'smallest'] as const;
export type PickRule = (typeof PICK_RULES)[number];

export interface Contender extends Timed {
  usage: { costUsd: number; unpricedTokens: number };
  changedLines: number;
}

const SCORES: Record<PickRule, (contender: Contender) => number[]> = {
  first: () => [],
  cheapest: ({ usage }) => [usage.costUsd, usage.unpricedTokens],
  fastest: (contender) => [workedMs(contender, contender.endedAt ?? 0)],
  smallest: ({ changedLines }) => [changedLines],
};

/** The lowest score wins, and of equals the one that is listed first. */
export function pickBy<Entry extends Contender>(rule: PickRule, contenders: readonly Entry[]): Entry | undefined {
  const score = SCORES[rule];
  const compare = (a: Entry, b: Entry): number =>
    score(a)
      .map((part, index) => part - (score(b)[index] as number))
      .find(Boolean) ?? 0;
  return contenders.toSorted(compare)[0];
}

export function judgeBrief(task: string, criteria: string): string {
  return `You are the judge of several attempts at one task. Your checkout is what they all started from, and holds none of their work. Read each one's change by calling run_patch with its run id, which is listed below. Choose among those that succeeded, and change no file.\n\nThe task was:\n${task}\n\n${criteria}`;
}

export function verdictSchema(names: readonly string[]): Record<string, unknown> {
  return {
    type: 'object',
    properties: { winner: { enum: names }, reason: { type: 'string' } },
    required: ['winner'],
  };
}

import { randomInt } from 'node:crypto';
import { expect, test } from 'vitest';
import { runCampaign } from './campaign';
import { EXECUTOR } from './world';

const { SEED, FAULTS, FORM } = process.env;
const seed = SEED || String(randomInt(1e6));
const FORMS = {
  short: { brief: true },
  // Those that can come between a graph's workflow and the start of a step.
  large: { large: true, brief: true, kinds: /worker|Temporal|Postgres/, gapMs: 2000 },
};

test(`${FAULTS} faults break no rule`, async () => {
  console.log(`To repeat: make chaos-${FORM ?? EXECUTOR} SEED=${seed} FAULTS=${FAULTS}`);
  const { violations } = await runCampaign({ seed, faults: Number(FAULTS), ...FORMS[FORM] });
  expect(violations.map(({ rule, what }) => `${rule}: ${what}`)).toEqual([]);
});

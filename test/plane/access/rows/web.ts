import { answers, who } from '../answers';

export const rows = [
  ...['run.attempts', 'run.checks', 'run.inspect'].map((tool) => [tool, who.readsRun, ({ runId }) => ({ runId })]),
  [
    'run.attention',
    answers('200 hid hid hid 400 400 400'),
    (world) => world.once('held for attention', () => world.heldChild()).then(() => ({})),
    { shows: ({ awaiting }) => awaiting.some(({ owner }) => owner === 'alice') },
  ],
  ['run.digest', who.people],
  ['run.seen', who.people],
  ['run.dismiss', who.ownerInPerson, async (world) => ({ runId: await world.endedChild() })],
  ['spend.report', who.people],
  ['spend.report', who.ownerInPerson, { user: 'alice' }],
];

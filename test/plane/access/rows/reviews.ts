import { answers, who } from '../answers';

const ended = (more) => async (world) => ({ runId: await world.endedChild(), ...more });

export const rows = [
  ...['run.diff', 'run.reviews', 'run.verdict'].map((tool) => [tool, who.readsRun, ended()]),
  ['run.review', who.controlsRun, ended({ body: 'Name it better.' })],
  ['token.allowed', answers('200 403 200 200 400 400 400'), ended()],
];

import { who } from '../answers';

export const rows = [
  ['tool.find', who.everyone, { query: 'memory' }],
  ['tool.read', who.readsRun, ({ runId }) => ({ name: 'run.get', arguments: { runId } })],
  ['tool.read', who.admins, { name: 'token.list' }],
  [
    'tool.call',
    who.ownerInPerson,
    async (world) => ({ name: 'run.dismiss', arguments: { runId: await world.endedChild() } }),
  ],
];

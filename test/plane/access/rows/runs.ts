import { answers, who } from '../answers';
import { HELD } from '../world';

const own = (more) => (world) => ({ runId: world.runId, ...more });
const ended = (more) => async (world) => ({ runId: await world.endedChild(), ...more });
/** Only an answer uses a held step up. */
const held = async (world, caller) => ({
  runId: await (who.ownerInPerson[caller] === '200' ? world.heldChild() : world.once('held', () => world.heldChild())),
});
const showsOwn = { shows: (runs, world) => runs.some(({ id }) => id === world.runId) };
const { approval, ...defaults } = HELD;
const graph = { ...defaults, agents: [{ approval }] };

const failedPipeline = (world) =>
  world.once('failed pipeline', async () => {
    const { runId } = await world.call('own', 'pipeline.run', graph);
    await world.call('own', 'run.kill', { runId });
    return { runId: await world.shared(runId) };
  });

const newSession = async (world) => ({
  runId: await world.shared((await world.call('owner', 'session.create', {})).runId),
});
const session = (world) => world.once('session', () => newSession(world));

export const rows = [
  ...['harness.list', 'model.list', 'skill.list', 'mcp.list', 'asset.list'].map((tool) => [tool, who.everyone]),
  ['harness.get', who.everyone, { name: 'stub' }],
  ['repo.allowCopy', who.admins, { repo: 'app', paths: ['.env'] }],
  ['repo.add', who.admins, { name: 'added', url: 'builtin:app', readers: ['user:alice'] }],
  [
    'repo.list',
    answers('200 hid hid 200 200 200 200'),
    {},
    { shows: (repos) => repos.some(({ name }) => name === 'added') },
  ],

  ['run.create', who.everyone, HELD],
  ['run.create', who.writesParty, ({ partyId }) => ({ ...HELD, partyId })],
  ['pipeline.run', who.everyone, graph],
  ['job.run', who.runs, HELD],
  ['job.spawn', who.runs, graph],
  ['pipeline.retry', who.controlsRun, failedPipeline],
  ['pipeline.rerun', who.controlsRun, failedPipeline],
  ['pipeline.list', who.everyone, {}],
  ['run.fork', who.controlsRun, ended({ at: 0, prompt: 'exit:instead' })],
  ['run.takeover', who.ownerInPerson, ended({ release: true })],
  ['run.followup', who.controlsRun, ended({ prompt: 'exit:again' })],

  ...['run.get', 'run.result', 'run.logs', 'job.logs'].map((tool) => [tool, who.readsRun, own()]),
  ...['run.wait', 'run.patch'].map((tool) => [tool, who.readsRun, ended()]),
  ['job.progress', who.readsRun, ({ runId }) => ({ runIds: [runId] })],
  ['run.list', who.listsRun, {}, showsOwn],
  ...['job.wait', 'job.merge'].map((tool) => [
    tool,
    who.parentRun,
    async (world) => ({ runIds: [await world.endedChild()] }),
  ]),

  [
    'run.instruct',
    who.controlsRun,
    async (world) => {
      const runId = await world.once(
        'sleeper',
        async () => (await world.call('own', 'job.run', { harness: 'stub', prompt: 'sleep:3600' })).runId,
      );
      await world.plane.untilStatus(runId, 'running');
      return { runId: await world.shared(runId), prompt: 'go on' };
    },
  ],
  ['run.budget', answers('200 403 403 200 403 403 403'), own({ budgetUsd: 100 })],
  ['run.budget', who.controlsRun, ended({ budgetUsd: 100 })],
  ...['run.share', 'run.unshare'].map((tool) => [tool, who.controlsRun, own({ subjects: ['user:guest'] })]),
  ...['run.approve', 'run.reject'].map((tool) => [tool, who.ownerInPerson, held]),
  ['run.kill', who.controlsRun, own(), { ends: 'own' }],
  ...['run.cancel', 'job.kill'].map((tool) => [tool, who.controlsRun, ended()]),

  ['self.ask', who.runs, { question: 'May I?', timeoutSeconds: 0.01 }],
  [
    'self.suspend',
    who.parentRun,
    async (world) => ({ waitFor: [await world.once('held', () => world.heldChild())] }),
    { ends: 'own' },
  ],
  ['self.exit', who.runs, {}, { ends: 'caller' }],

  ...['status', 'log', 'diff', 'new', 'squash', 'rebase', 'bookmark'].map((verb) => [
    `jj.${verb}`,
    who.controlsRun,
    own(),
  ]),
  ['jj.describe', who.controlsRun, own({ message: 'Work' })],

  ['session.create', who.people],
  ['session.get', answers('200 403 200 200 403 403 403'), session],
  ['session.attach', answers('200 403 403 200 403 403 403'), session],
  [
    'session.list',
    answers('200 hid 200 200 hid hid hid'),
    {},
    { shows: async (runs, world) => JSON.stringify(runs).includes((await session(world)).runId) },
  ],
  ['session.delete', answers('200 403 403 200 403 403 403'), session],
];

// Random graphs, whose steps are made of the functions in step.sh.
import { shellQuote } from '../../core/text';
import { Step } from '../careless/model';
import { HONEST } from '../careless/moves';
import { BILLED, spending } from '../support/billing-vendor';
import { $ } from '../support/expressions';

const MAX_DEPTH = 2;

/** The careless agent's moves that can be cut short at any moment, and then made again under a new name. */
const MOVES = HONEST.filter(({ name }) =>
  /^(amend|squash|merge|pick|stash_untracked|try_\w+|worktree_\w+)$/.test(name),
);

/** A graph that spends gets this much at first, and again whenever it is held. */
export const BUDGET_USD = 0.45;

const json = (value) => shellQuote(JSON.stringify(value));

export function scriptOf(id, actions) {
  return ['. ./step.sh', 'say begun', ...actions, `commit ${id}`, 'say done'].join('\n');
}

function moveOf(random) {
  const [{ name, effect }, step] = [random.pick(MOVES), new Step()];
  effect(step, 'NAME');
  const [{ path, place }] = step.changes;
  return `move ${name} '${place === 'aside' ? `put aside by ${name}` : 'committed'} ${path}'`;
}

/** Steps in layers. Each comes after some of the layer before it, and two of a layer may meet at a barrier. */
function stepsOf(random, prefix, depth, hasSetup = false) {
  const steps = [];
  let before = [];
  for (let layer = 0, layers = random.between(1, depth ? 2 : 3); layer < layers; layer++) {
    const width = random.between(1, depth ? 2 : 3);
    const ids = Array.from({ length: width }, (_, index) => `${prefix}-${layer}${'abc'[index]}`);
    const members = width > 1 && random.chance(0.5) ? ids.slice(0, 2) : [];
    for (const id of ids) {
      const after = before.filter((_, index) => index === 0 || random.chance(0.6));
      const actions = [`need ${after.join(' ')}`, `chatter ${random.between(1, 8)}`];
      if (hasSetup) actions.push('use_deps');
      const careless = random.fork(id);
      while (careless.chance(0.45)) actions.push(moveOf(careless));
      if (random.chance(0.6)) actions.push('post');
      if (random.chance(0.3)) actions.push('artifact');
      if (random.chance(0.15)) actions.push(`commit ${id}`, 'push');
      if (members.includes(id)) actions.push(`barrier ${json({ name: members[0], members })}`, 'post');
      if (depth < MAX_DEPTH && random.chance(0.22)) {
        const spawn = { harness: 'shell', idempotencyKey: id, agents: stepsOf(random, id, depth + 1) };
        const wait = random.pick(['await', 'suspend']);
        actions.push(`spawn ${json(spawn)}`, ...(careless.chance(0.3) ? [] : [wait]));
      }
      steps.push({ id, after, prompt: scriptOf(id, actions), approval: random.chance(0.12) || undefined });
    }
    before = ids;
  }
  return steps;
}

/** The arguments of `pipeline.run`. */
export function randomGraph(random, name) {
  if (random.chance(0.15)) {
    // A step that a cap has stopped does not spend the same again, or no raise would be enough. It also writes its key wherever it can.
    const script = [
      'once() { [ -e $METAPROMPT_RUN_ID-$1 ] || { touch $METAPROMPT_RUN_ID-$1; shift; "$@"; }; }',
      'env | grep VENDOR | tee key-$METAPROMPT_RUN_ID',
      ...['once a asks 2 2 300', 'once b ask', 'once c ask', 'sleep 1', 'env | grep VENDOR | xargs'],
    ].join('; ');
    const agents = [0, 1, 2].map((n) => ({
      id: `${name}-${n}`,
      prompt: spending(script),
      after: n === 2 ? [`${name}-0`, `${name}-1`] : [],
    }));
    return { harness: BILLED.name, budgetUsd: BUDGET_USD, agents };
  }
  const land = random.chance(0.5) ? { branch: 'main', check: 'test -d work' } : undefined;
  const setup = random.fork('setup').chance(0.5) ? 'sh setup.sh' : undefined;
  return { harness: 'shell', repo: 'app', land, setup, agents: stepsOf(random, name, 0, Boolean(setup)) };
}

/** A plan, a fan-out, a skipped step and a loop. The last step fails unless the work of each item and round is there. */
export function randomProgram(random, name) {
  const parts = Array.from({ length: random.between(1, 4) }, (_, index) => `${name}-part${index}`);
  const rounds = Array.from({ length: random.between(1, 3) }, (_, index) => `${name}-round${index + 1}`);
  const [plan, each, unneeded, loop, last] = ['plan', 'each', 'unneeded', 'loop', 'last'].map((id) => `${name}-${id}`);
  const reader = (output) => ({
    readOnly: true,
    outputSchema: {},
    prompt: ['. ./step.sh', 'say begun', 'rm -rf work', `echo ${output} >$METAPROMPT_OUTPUT`, 'say done'].join('\n'),
  });
  const worker = (mark) => ({
    env: { MARK: mark },
    prompt: scriptOf('$MARK', [`chatter ${random.between(1, 4)}`, 'post']),
  });
  const agents = [
    { id: plan, ...reader(json(parts)) },
    {
      ...{ id: each, after: [plan], forEach: `steps["${plan}"].output`, ...worker($('item')) },
      ...{ maxParallel: random.between(1, 3), approval: random.chance(0.3) || undefined },
    },
    { id: unneeded, after: [each], if: `size(steps["${plan}"].output) == 0`, prompt: 'false' },
    {
      ...{ id: loop, after: [unneeded] },
      loop: {
        max: rounds.length,
        until: `steps.count.output == ${rounds.length}`,
        agents: [
          { id: 'work', ...worker(`${name}-round${$('round')}`) },
          { id: 'count', after: ['work'], ...reader('$(git ls-tree --name-only HEAD work/ | grep -c round)') },
        ],
      },
    },
    { id: last, after: [loop], prompt: scriptOf(last, [`need ${[...parts, ...rounds].join(' ')}`]) },
  ];
  return { harness: 'shell', repo: 'app', agents };
}

/** Too large to be one workflow's children, or for one history to hear of all its ends. */
export function largeGraph(random, name) {
  const [layers, width] = [20, 6];
  const idAt = (layer, index) => `${name}-${layer}${'abcdef'[index]}`;
  const agents = Array.from({ length: layers * width }, (_, number) => {
    const [layer, index] = [Math.floor(number / width), number % width];
    const id = idAt(layer, index);
    const after = layer ? [...new Set([index, random.between(0, width - 1)])].map((at) => idAt(layer - 1, at)) : [];
    return { id, after, prompt: scriptOf(id, [`need ${after.join(' ')}`, 'post']) };
  });
  return { harness: 'shell', repo: 'app', agents };
}

// Rounds of faults on one world. After each, the work runs out undisturbed and the checker reads the record.
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { removeFolder } from '../../core/host/files';
import { FAULTS } from './faults';
import { Random } from './random';
import { readRecord } from './record';
import { violationsOf } from './rules';
import { Users } from './users';
import { Witness } from './witness';
import { World } from './world';

const DEFAULTS = {
  faultsInRound: 175,
  gapMs: 500,
  graphsAtOnce: 4,
  /** How long nothing may change before the work counts as stuck. Longer than any time-out that frees it. */
  stuckMs: 100_000,
  /** How long what is left over, or lags in Temporal's lists, has to clear. */
  settleMs: 45_000,
  kinds: /./,
  /** A round is one large graph, with faults from its start to its end. */
  large: false,
  /** Whether these violations end the campaign. */
  isEnough: (violations) => violations.length > 0,
};
const SETTLING = ['stores agree', 'nothing left'];
const MOST_MISSES = 400;

/** Strikes until `count` faults have hit, with every kind among them. */
async function strike({ world, users, tally, options }, random, count) {
  const kinds = FAULTS.filter(
    ({ name, executor = world.executor }) => executor === world.executor && options.kinds.test(name),
  );
  const underWay = new Map();
  let [hits, misses] = [0, 0];
  const unseen = () => kinds.filter(({ name }) => !tally.has(name));
  const wantsMore = () => options.large || hits < count;
  for (let number = 0; !users.finishing && (wantsMore() || unseen().length); await sleep(options.gapMs)) {
    if (misses > MOST_MISSES)
      throw new Error(`too many faults find nothing to hit: ${unseen().map(({ name }) => name)}`);
    const own = random.fork(number++);
    const due = unseen().filter((kind) => ![...underWay.values()].includes(kind));
    // More of the others would only slow the work that the last kinds have yet to hit.
    if (!wantsMore() && due.length === 0) continue;
    const kind = due.length ? own.pick(due) : own.weighted(kinds);
    const [startedAt, wasBusy] = [new Date(), users.inFlight > 0];
    const striking = kind.strike(world, own, options).then((hit) => {
      underWay.delete(striking);
      if (!hit || !wasBusy || !users.inFlight) return misses++;
      tally.set(kind.name, (tally.get(kind.name) ?? 0) + 1);
      appendFileSync(join(world.folder, 'faults.log'), `${startedAt.toISOString()} ${kind.name}: ${hit}\n`);
      return hits++;
    });
    underWay.set(striking, kind);
  }
  await Promise.all(underWay.keys());
}

/** Returns whether the work has run out, rather than got stuck. */
async function runOut({ world, options }, working) {
  let usersAreDone = false;
  void working.then(() => (usersAreDone = true));
  await world.untilUp();
  const progress = `select (select count(*) from runs where ended_at is null) + (select count(*) from landings where ended_at is null) as open,
    (select count(*) from runs where ended_at is not null) as ended`;
  for (let last, changedAt = Date.now(); Date.now() - changedAt < options.stuckMs; await sleep(500)) {
    const [{ open, ended } = {}] = await world.sql(progress).catch(() => []);
    if (usersAreDone && open === '0') return true;
    if (ended !== last) [last, changedAt] = [ended, Date.now()];
  }
  return false;
}

async function playRound(campaign, number, count) {
  const { world, random, options } = campaign;
  const users = new Users(world, random.fork('graphs'), number);
  const round = { ...campaign, users, since: new Date(), witness: new Witness(world) };
  const working = options.large ? users.runLargeGraph() : users.work(options.graphsAtOnce);
  try {
    await strike(round, random.fork(`faults ${number}`), count);
    users.finish();
    const end = (await runOut(round, working)) ? Date.now() + options.settleMs : 0;
    for (let record; ; await sleep(1000)) {
      record = await readRecord(round, record);
      const violations = violationsOf(record);
      if (violations.length === 0 && !round.witness.hasSeenSteps)
        throw new Error('the processes of steps cannot be told from others any more');
      if (!violations.some(({ rule }) => SETTLING.includes(rule)) || Date.now() > end) return { record, violations };
    }
  } finally {
    users.leave();
    round.witness.stop();
  }
}

/** Keeps what it takes to find the cause. */
async function keepEvidence(world, record) {
  writeFileSync(join(world.folder, 'record.json'), JSON.stringify(record, null, 1));
  await world.withTemporal(async (temporal) => {
    for (const { id } of record.workflows.filter(({ state, type }) => state === 'RUNNING' && type !== 'party'))
      writeFileSync(
        join(world.folder, `${id}.json`),
        JSON.stringify(await temporal.workflow.getHandle(id).fetchHistory()),
      );
  });
}

export async function runCampaign(given) {
  const options = { ...DEFAULTS, ...given };
  const { seed, faults, faultsInRound, say = console.log } = options;
  const world = new World(options);
  const campaign = { world, options, random: new Random(seed), tally: new Map() };
  const total = () => [...campaign.tally.values()].reduce((sum, count) => sum + count, 0);
  const began = Date.now();
  const violations = [];
  say(`seed ${seed}, ${world.executor} executor, logs in ${world.folder}`);
  try {
    await world.start();
    await world.sql(readFileSync(join(import.meta.dirname, 'history.sql'), 'utf8'));
    for (let number = 1; total() < faults && !options.isEnough(violations); number++) {
      const round = await playRound(campaign, number, Math.min(faultsInRound, faults - total()));
      const { runs, attempts, acknowledged, landings, firings, lines } = round.record;
      const reuses = lines.filter(({ chunk }) => chunk.includes('setup is reused')).length;
      violations.push(...round.violations);
      say(
        `round ${number}, ${Math.round((Date.now() - began) / 1000)} s: ${total()} faults so far; ${runs.length} runs, ${attempts.length} attempts, ` +
          `${acknowledged.lines.length} lines, ${acknowledged.posts.length} posts, ${acknowledged.artifacts.length} artifacts, ` +
          `${landings.length} landings, ${firings.length} firings, ${reuses} setups reused; ${violations.length} violations`,
      );
      if (violations.length) await keepEvidence(world, round.record);
    }
  } finally {
    await world.stop();
  }
  for (const { name } of FAULTS)
    if (campaign.tally.has(name)) say(`${String(campaign.tally.get(name)).padStart(5)}  ${name}`);
  say(`${String(total()).padStart(5)}  in all`);
  if (violations.length === 0) await removeFolder(world.folder);
  return { violations, folder: world.folder };
}

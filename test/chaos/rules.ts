// The checker. Each rule reads the record of a round and yields what is wrong with it.
import { REQUEST_USD, VENDOR_KEY } from '../support/billing-vendor';

const FOREVER = Number.POSITIVE_INFINITY;

const of = (rows, runId) => rows.filter((row) => row.runId === runId);
const countOf = (items, wanted) => items.filter((item) => item === wanted).length;
const doubles = (items) => new Set(items.toSorted().filter((item, index, sorted) => item === sorted[index - 1]));
const runOf = ({ runs }, runId) => runs.find(({ id }) => id === runId);

/** A run that has had to leave its host goes on from a checkpoint, and does the rest again. */
const hasMoved = ({ history }, runId) => new Set(of(history, runId).flatMap(({ host }) => host ?? [])).size > 1;

/** The numbered lines that a run's steps have printed. */
function saidBy({ lines }, runId) {
  return of(lines, runId).flatMap(({ chunk, at }) => {
    const [, attempt, number, text] = /^line \w+-(\d+) (\d+) (.*)\n/.exec(chunk) ?? [];
    return attempt ? [{ attempt: Number(attempt), number: Number(number), text, at }] : [];
  });
}

function* endedOnce(record) {
  const { runs, history, acknowledged, killed, firings } = record;
  for (const id of new Set(acknowledged.runIds)) if (!runOf(record, id)) yield `${id} was accepted, and is not stored`;
  for (const { id, status, reason, rootRunId, endedAt } of runs) {
    const ends = new Set(of(history, id).flatMap((row) => (row.endedAt ? `${row.status} at ${row.endedAt}` : [])));
    const wasKilled = killed.includes(rootRunId) || /^replaced by/.test(runOf(record, rootRunId)?.killReason);
    // A kill breaks barriers and revokes tokens, so a step may fail of it before it is stopped.
    if (!endedAt) yield `${id} never ended: it is ${status} (${reason})`;
    else if (ends.size !== 1) yield `${id} ended ${ends.size} times`;
    else if (status !== 'succeeded' && !wasKilled) yield `${id} ${status}: ${reason}`;
  }
  // The steps of a round or of a rerun have the names of earlier ones.
  const keyOf = ({ spawnKey, parentRunId, isNested, originRunId }) =>
    spawnKey ? `${spawnKey}${isNested || originRunId ? ` of ${parentRunId}` : ''}` : [];
  for (const key of doubles(runs.flatMap(keyOf))) yield `step ${key} was stored twice`;
  for (const { id, cron } of runs)
    if (cron && of(firings, id).length !== 1) yield `${id} is not the run of one firing of its cron`;
}

function* inOrder(record) {
  for (const { id, after, needsApproval } of record.runs) {
    const [first] = of(record.attempts, id);
    if (!first) continue;
    for (const before of after)
      if (!(runOf(record, before)?.endedAt <= first.createdAt)) yield `${id} began before ${before} had ended`;
    if (needsApproval && !of(record.approvals, id)[0]?.approved) yield `${id} began without its approval`;
  }
}

function* oneAttempt(record) {
  for (const id of new Set(record.twins)) yield `${id} had the processes of two attempts at once`;
  for (const { id } of record.runs) {
    const attempts = of(record.attempts, id);
    for (const [index, { attempt, createdAt }] of attempts.entries())
      if (index && !(attempts[index - 1].endedAt <= createdAt))
        yield `attempt ${attempt} of ${id} overlaps the one before`;
    const said = saidBy(record, id);
    if (said.some((line) => said.some(({ attempt, at }) => attempt > line.attempt && at < line.at)))
      yield `an attempt of ${id} printed after a later one had`;
  }
}

function* underCaps(record) {
  const { attempts, history, caps } = record;
  const holds = attempts.flatMap(({ runId, salvage, createdAt, endedAt = FOREVER }) => {
    const waivedAt = of(history, runId).find(({ slotWaived }) => slotWaived)?.at ?? FOREVER;
    return salvage ? [] : [{ run: runOf(record, runId), from: createdAt, to: Math.min(endedAt, waivedAt) }];
  });
  for (const { run, from } of holds) {
    const beside = holds.filter((other) => other.from <= from && from < other.to && other.run.owner === run.owner);
    const siblings = beside.filter((other) => run.parentRunId && other.run.parentRunId === run.parentRunId);
    if (beside.length > caps.maxRunningPerUser) yield `${run.id} was one of ${beside.length} at work for ${run.owner}`;
    if (siblings.length > caps.maxParallelPerParent) yield `${run.id} was one of ${siblings.length} siblings at work`;

    // It was admitted at some moment between these ends and its attempt.
    const ends = [...run.after.map((id) => runOf(record, id)), ...of(attempts, run.id)].map(({ endedAt }) => endedAt);
    const dueAt = Math.max(run.createdAt, ...ends.filter((at) => at <= from));
    const budget = of(history, run.rootRunId);
    const states = [budget.findLast(({ at }) => at < dueAt), ...budget.filter(({ at }) => dueAt <= at && at <= from)];
    if (!states.every((state) => state?.overBudget)) continue;
    // One more attempt may bring in the ledger of a runner that died, and must spend nothing.
    const before = of(attempts, run.id).findLast(({ endedAt, salvage }) => !salvage && endedAt <= from);
    const raisedAt = budget.find(({ at, overBudget }) => at > from && overBudget === false)?.at ?? FOREVER;
    const hasSpent = record.bill.some(
      (request) => request.run === run.id && from <= request.at && request.at < raisedAt,
    );
    if (before?.outcome?.kind !== 'lost' || hasSpent) yield `${run.id} was admitted over its budget`;
  }
}

/** The most requests that a step has under way. */
const AT_ONCE = 2;

function* billHolds(record) {
  const { runs, bill, history, attempts } = record;
  for (const { id, costUsd = 0, endedAt } of runs.filter(({ parentRunId }) => !parentRunId)) {
    const billed = bill.filter(({ root }) => root === id);
    const steps = runs.filter(({ parentRunId }) => parentRunId === id);
    for (const [index, { at }] of billed.entries()) {
      // The history has only changes, so its first row stands for the time before it too.
      const budgets = of(history, id).filter(({ budgetUsd }) => budgetUsd);
      const capUsd = Math.max(...budgets.flatMap((row, place) => (place === 0 || row.at <= at ? row.budgetUsd : [])));
      const begun = new Set(billed.slice(0, index + 1).map(({ run }) => run)).size;
      if ((index + 1 - begun) * REQUEST_USD > capUsd + 1e-9)
        yield `${id} was billed for ${index + 1} requests of ${begun} steps under a cap of $${capUsd}`;
    }
    // A runner notes a request before it sends it, so one that dies may be charged for some that it never sent.
    const died = steps.flatMap((step) => of(attempts, step.id)).filter(({ outcome }) => outcome?.kind === 'lost');
    const over = costUsd / REQUEST_USD - billed.length;
    // A ledger that stays on another host is estimated.
    const most = steps.some((step) => hasMoved(record, step.id)) ? FOREVER : AT_ONCE * died.length;
    if (endedAt && (over < -1e-6 || over > most + 1e-6))
      yield `${id} was billed for ${billed.length} requests, and counted $${costUsd}`;
  }
}

function* noKey({ runs, patches, artifacts, lines }) {
  const places = {
    // The plane masks a key that is in the stored work.
    result: Object.entries(patches).map(([id, { patch, masked }]) => [id, masked ? VENDOR_KEY : patch]),
    summary: runs.map(({ id, summary }) => [id, summary]),
    artifact: artifacts.map(({ name, bytes }) => [name, bytes]),
    log: lines.map(({ runId, chunk }) => [runId, chunk]),
  };
  for (const [place, texts] of Object.entries(places))
    for (const [id, text] of texts) if (text?.includes(VENDOR_KEY)) yield `the key is in the ${place} of ${id}`;
}

function* linesKept(record) {
  const stored = new Set(record.lines.map(({ chunk }) => chunk));
  for (const line of new Set(record.acknowledged.lines)) if (!stored.has(line)) yield `lost: ${line.trim()}`;
  for (const { id, status, spawnKey, cron, harness, skipped, reusedFrom } of record.runs) {
    const said = saidBy(record, reusedFrom ?? id);
    for (const attempt of new Set(said.map((line) => line.attempt))) {
      const numbers = said.filter((line) => line.attempt === attempt).map(({ number }) => number);
      if (numbers.some((number, index) => number !== index + 1))
        yield `attempt ${attempt} of ${id} has the lines ${numbers.join(' ')}`;
    }
    if (status === 'succeeded' && harness === 'shell' && !skipped && (spawnKey || cron) && said.at(-1)?.text !== 'done')
      yield `${id} succeeded, and the end of its log is missing`;
  }
}

function* postsKept({ events, acknowledged }) {
  const posts = events.filter(({ type }) => type === 'post').map(({ body }) => JSON.parse(body));
  for (const post of new Set(acknowledged.posts)) if (!posts.includes(post)) yield `the post ${post} is lost`;
  for (const post of doubles(posts)) yield `the post ${post} is doubled`;
  for (const [index, { partyId, seq }] of events.entries()) {
    const before = events[index - 1]?.partyId === partyId ? events[index - 1].seq : 0;
    if (seq !== before + 1) yield `the log of ${partyId} goes from ${before} to ${seq}`;
  }
}

function* artifactsKept({ artifacts, acknowledged }) {
  for (const { name, bytes } of acknowledged.artifacts) {
    const stored = artifacts.filter((artifact) => artifact.name === name);
    if (stored.length !== 1 || stored[0].bytes !== bytes) yield `the artifact ${name} is lost, changed or doubled`;
  }
}

function* commitsKept(record) {
  const { runs, results, upstream, landings } = record;
  for (const { id: ownId, rootRunId, reusedFrom } of runs) {
    const id = reusedFrom ?? ownId;
    const said = saidBy(record, id);
    const root = runOf(record, rootRunId);
    for (const { text } of said)
      if (text.startsWith('pushed ') && !upstream.branches.includes(text.slice(7))) yield `lost: ${id} ${text}`;
    if (root?.status !== 'succeeded') continue;
    const files = said.flatMap(({ text }) => /^committed (.*)/.exec(text)?.[1] ?? []);
    for (const file of hasMoved(record, id) ? files.slice(-1) : files) {
      if (!results[rootRunId]?.includes(file)) yield `${file} is not in the result of ${rootRunId}`;
      else if (root.lands && !upstream.files.includes(file)) yield `${file} of ${rootRunId} is not upstream`;
    }
  }
  for (const { id, status, lands } of runs) {
    const [times, due] = [countOf(upstream.landed, id), lands && status === 'succeeded' ? 1 : 0];
    const landing = of(landings, id).map(({ state, reason }) => (reason ? `${state}: ${reason}` : state));
    if (times !== due || of(landings, id).filter(({ state }) => state === 'landed').length !== due)
      yield `${id} is upstream ${times} times, not ${due}; its landing is ${landing.join() || 'missing'}`;
  }
}

function* sideWorkKept(record) {
  for (const { id, rootRunId, status } of record.runs) {
    if (status !== 'succeeded' || runOf(record, rootRunId)?.status !== 'succeeded') continue;
    const said = saidBy(record, id);
    for (const { attempt, text } of said) {
      const [, move, file] = /^put aside by (\w+) (.*)/.exec(text) ?? [];
      // A run that moves loses what is newer than its checkpoint, and a pod's /tmp ends with the pod.
      const mayBeGone = attempt < said.at(-1).attempt && (hasMoved(record, id) || /outside|worktree_det/.test(move));
      if (file && !mayBeGone && !record.sideWork[rootRunId]?.includes(file))
        yield `${file}, of ${move}, is on no side branch of ${rootRunId}`;
    }
  }
}

function* storesAgree(record) {
  const { runs, workflows, groups, outbox } = record;
  for (const { id, status, startedAt, reusedFrom } of runs) {
    const last = workflows.find((workflow) => workflow.id === id && workflow.state !== 'CONTINUED_AS_NEW');
    const state = status === 'failed' ? 'FAILED' : 'COMPLETED';
    if (last ? last.status !== status || last.state !== state : startedAt && !reusedFrom)
      yield `${id} is ${status} in Postgres, and ${last ? `${last.state} as ${last.status}` : 'missing'} in Temporal`;
  }
  for (const { id, type, state } of workflows) {
    if (['run', 'pipeline', 'spawn', 'cron'].includes(type) && state === 'RUNNING')
      yield `the workflow ${id} still runs`;
    if (['run', 'pipeline'].includes(type) && !runOf(record, id)) yield `${id} is in Temporal alone`;
  }
  for (const { id, ended } of groups) if (!ended) yield `the graph ${id} is open in Postgres`;
  for (const { message } of outbox) yield `Temporal was never told ${JSON.stringify(message)}`;
}

function* nothingLeft({ processes, slots, attempts, objects }) {
  for (const process of processes) yield `a process of ${process}`;
  for (const { runId } of slots) yield `the slot of ${runId}`;
  for (const { runId, attempt, endedAt } of attempts) if (!endedAt) yield `attempt ${attempt} of ${runId}`;
  for (const name of objects) yield `the Kubernetes object ${name}`;
}

export const RULES = {
  'ended once': endedOnce,
  'in order': inOrder,
  'one attempt': oneAttempt,
  'under caps': underCaps,
  'bill holds': billHolds,
  'no key': noKey,
  'lines kept': linesKept,
  'posts kept': postsKept,
  'artifacts kept': artifactsKept,
  'commits kept': commitsKept,
  'side work kept': sideWorkKept,
  'stores agree': storesAgree,
  'nothing left': nothingLeft,
  'no errors': ({ errors }) => errors,
};

export function violationsOf(record) {
  return Object.entries(RULES).flatMap(([rule, check]) => [...new Set(check(record))].map((what) => ({ rule, what })));
}

// The chaos test's checker passes a sound record, and each of its rules fails on a spoilt one.
import { expect, test } from 'vitest';
import { RULES, violationsOf } from '../chaos/rules';
import { VENDOR_KEY } from '../support/billing-vendor';

/** A landed pipeline of two steps, the second of which needed an approval and a second attempt. */
function soundRecord() {
  const run = (id, startedAt, endedAt, rest) => ({
    ...{ id, owner: 'alice', status: 'succeeded', rootRunId: 'root', after: [], createdAt: 0, startedAt, endedAt },
    ...rest,
  });
  const step = (spawnKey) => ({ spawnKey, harness: 'shell', parentRunId: 'root' });
  const runs = [
    run('root', 1, 60, { lands: true, costUsd: 0.3 }),
    run('a', 10, 20, step('a')),
    run('b', 30, 50, { ...step('b'), after: ['a'], needsApproval: true }),
  ];
  const said = (runId, attempt, at, texts) =>
    texts.map((text, index) => ({ runId, at, chunk: `line ${runId}-${attempt} ${index + 1} ${text}\n` }));
  const lines = [
    ...said('a', 1, 15, ['committed work/a', 'pushed chaos/a 1234', 'done']),
    ...said('b', 1, 35, ['begun']),
    ...said('b', 2, 45, ['begun', 'put aside by stash_untracked new/b', 'done']),
  ];
  const artifacts = () => [{ name: 'notes', bytes: 'text' }];
  return {
    runs,
    lines,
    history: [
      ...runs.map(({ id, status, endedAt }) => ({ runId: id, status, endedAt, at: endedAt })),
      { runId: 'root', status: 'running', at: 1, budgetUsd: 0.25 },
    ],
    bill: [11, 12, 13].map((at) => ({ run: 'a', root: 'root', at })),
    patches: { root: { patch: '+VENDOR_KEY=a-stand-in' } },
    attempts: [
      { runId: 'a', attempt: 1, createdAt: 10, endedAt: 19 },
      { runId: 'b', attempt: 1, createdAt: 30, endedAt: 39 },
      { runId: 'b', attempt: 2, createdAt: 40, endedAt: 49 },
    ],
    approvals: [{ runId: 'b', approved: true }],
    events: [{ partyId: 'party', seq: 1, type: 'post', body: '"hello"' }],
    artifacts: artifacts(),
    landings: [{ runId: 'root', state: 'landed' }],
    groups: [{ id: 'graph', ended: true }],
    caps: { maxRunningPerUser: 2, maxParallelPerParent: 2 },
    acknowledged: {
      runIds: ['root'],
      lines: lines.map(({ chunk }) => chunk),
      posts: ['hello'],
      artifacts: artifacts(),
    },
    workflows: runs.map(({ id, status }) => ({ id, type: 'run', state: 'COMPLETED', status })),
    results: { root: ['work/a'] },
    sideWork: { root: ['new/b'] },
    upstream: { files: ['work/a'], landed: ['root'], branches: ['chaos/a 1234'] },
    ...{ firings: [], slots: [], outbox: [], twins: [], errors: [], killed: [], processes: [], objects: [] },
  };
}

const SPOILERS = [
  ['ended once', /not stored/, (r) => r.acknowledged.runIds.push('gone')],
  ['ended once', /never ended/, (r) => delete r.runs[2].endedAt],
  ['ended once', /ended 2 times/, (r) => r.history.push({ ...r.history[1], endedAt: 25 })],
  ['ended once', /a failed/, (r) => (r.runs[1].status = 'failed')],
  ['ended once', /stored twice/, (r) => (r.runs[2].spawnKey = 'a')],
  ['ended once', /one firing/, (r) => (r.runs[0].cron = 'nightly')],
  ['in order', /began before a/, (r) => (r.runs[1].endedAt = 31)],
  ['in order', /without its approval/, (r) => r.approvals.pop()],
  ['one attempt', /processes of two/, (r) => r.twins.push('b')],
  ['one attempt', /overlaps/, (r) => (r.attempts[1].endedAt = 41)],
  ['one attempt', /printed after/, (r) => (r.lines[3].at = 46)],
  ['under caps', /at work for alice/, (r) => (r.caps.maxRunningPerUser = 1) && (r.attempts[0].endedAt = 31)],
  ['under caps', /siblings/, (r) => (r.caps.maxParallelPerParent = 1) && (r.attempts[0].endedAt = 31)],
  ['under caps', /b was admitted over/, (r) => r.history.push({ runId: 'root', at: 15, overBudget: true })],
  ['bill holds', /4 requests of 1 steps/, (r) => r.bill.push(r.bill[2])],
  ['bill holds', /counted \$0.2/, (r) => (r.runs[0].costUsd = 0.2)],
  ['bill holds', /counted \$0.4/, (r) => (r.runs[0].costUsd = 0.4)],
  ['no key', /result of root/, (r) => (r.patches.root.patch += VENDOR_KEY)],
  ['no key', /result of root/, (r) => (r.patches.root.masked = true)],
  ['no key', /summary of a/, (r) => (r.runs[1].summary = VENDOR_KEY)],
  ['lines kept', /lost/, (r) => r.lines.splice(3, 1)],
  ['lines kept', /has the lines 1 1/, (r) => r.lines.splice(3, 0, r.lines[3])],
  ['lines kept', /end of its log/, (r) => r.lines.pop()],
  ['posts kept', /is lost/, (r) => r.events.pop()],
  ['posts kept', /is doubled/, (r) => r.events.push({ ...r.events[0], seq: 2 })],
  ['posts kept', /goes from 0 to 2/, (r) => r.events[0].seq++],
  ['artifacts kept', /notes/, (r) => r.artifacts.pop()],
  ['artifacts kept', /notes/, (r) => (r.artifacts[0].bytes = 'tex')],
  ['commits kept', /pushed/, (r) => r.upstream.branches.pop()],
  ['commits kept', /not in the result/, (r) => r.results.root.pop()],
  ['commits kept', /is not upstream/, (r) => r.upstream.files.pop()],
  ['commits kept', /upstream 2 times/, (r) => r.upstream.landed.push('root')],
  ['side work kept', /on no side branch/, (r) => r.sideWork.root.pop()],
  ['stores agree', /COMPLETED as running/, (r) => (r.workflows[1].status = 'running')],
  ['stores agree', /missing in Temporal/, (r) => r.workflows.pop()],
  ['stores agree', /still runs/, (r) => r.workflows.push({ id: 'graph', type: 'spawn', state: 'RUNNING' })],
  ['stores agree', /Temporal alone/, (r) => r.workflows.push({ ...r.workflows[0], id: 'other' })],
  ['stores agree', /is open/, (r) => (r.groups[0].ended = false)],
  ['stores agree', /never told/, (r) => r.outbox.push({ message: {} })],
  ['nothing left', /process/, (r) => r.processes.push('a: sleep')],
  ['nothing left', /slot/, (r) => r.slots.push({ runId: 'a' })],
  ['nothing left', /attempt 2/, (r) => delete r.attempts[2].endedAt],
  ['nothing left', /Kubernetes/, (r) => r.objects.push('mp-pvc-a')],
  ['no errors', /500/, (r) => r.errors.push('a 500')],
];

test('a sound record breaks no rule, and each rule has a way to fail', () => {
  expect(violationsOf(soundRecord())).toEqual([]);
  expect(new Set(SPOILERS.map(([rule]) => rule))).toEqual(new Set(Object.keys(RULES)));
});

test.for(SPOILERS)('%s: %s', ([rule, words, spoil]) => {
  const record = soundRecord();
  spoil(record);
  expect(violationsOf(record)).toContainEqual({ rule, what: expect.stringMatching(words) });
});

test('over a budget, an attempt may follow a lost one only if it spends nothing', () => {
  const record = soundRecord();
  const overCaps = () => violationsOf(record).filter(({ rule }) => rule === 'under caps');
  record.history.push({ runId: 'root', at: 35, overBudget: true });
  expect(overCaps()).toHaveLength(1);
  record.attempts[1].outcome = { kind: 'lost' };
  expect(overCaps()).toEqual([]);
  record.bill.push({ run: 'b', root: 'root', at: 41 });
  expect(overCaps()).toHaveLength(1);
});

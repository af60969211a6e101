import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tidyWarnings } from '../../../../core/verdicts/warnings';
import { promptFor } from '../../../../runner/attempt/briefing';
import { tempFolder } from '../../../support/cli';
import { callLine, ownPlane, spawnLine } from '../../../support/plane';
import { HELD, letters, many, succeeded, text, whole } from '../bench';

const CUT = (limit) => new RegExp(`^${limit} bytes: a+…\\[truncated\\]$`);

/** An agent that prints one event, with `size` letters in the place of the `*`. */
function printing({ plane }, event, size) {
  const [start, end] = JSON.stringify(event).split('*');
  return plane.run(`printf %s '${start}'; ${letters(size)}; echo '${end}'`, { harness: 'script' });
}

/** Gives new runs logs of these many lines each, and says how many of them one call gives. */
async function pageOfLogs(bench, runs, lines, length) {
  const { plane } = bench;
  const { runIds: steps } = await plane.call('pipeline.run', {
    agents: [HELD, ...many(runs, () => ({ ...HELD, after: ['agent_0'] }))],
  });
  const runIds = Object.values(steps).slice(1);
  await plane.sql(
    `with counted as (update runs set log_seq = $2 where id = any($1) returning id)
     insert into logs (run_id, seq, at, stream, chunk)
     select id, seq, now(), 'stdout', repeat('a', $3) from counted, generate_series(1, $2) seq`,
    [runIds, lines, length],
  );
  const pages = Object.values(await plane.call('run.logs', { runIds, since: 0, tailLines: lines }));
  if (!pages.every((page) => page.every(({ seq }, index) => seq === index + 1))) return 'a page has a gap';
  const given = pages.flat().length;
  return given === runs * lines || `${given} lines, ${given * length} bytes`;
}

export const cases = {
  'limits.maxAttempts': {
    large: true,
    says: 'max attempts after 8',
    async of(size, { plane }) {
      const run = await plane.run(`[ $METAPROMPT_ATTEMPT = ${size} ]`, { retries: 100 });
      return run.status === 'succeeded' || `${run.reason} after ${run.attempt}`;
    },
  },
  'limits.maxWaitFor': {
    async of(size, bench, limit) {
      const { token } = await (size > limit ? bench.own() : bench.live());
      const { runId } = await bench.plane.call('job.run', HELD, token);
      return bench.takes('self.suspend', { waitFor: Array(size).fill(runId) }, token);
    },
  },
  instructionBytes: {
    of: async (size, bench) => bench.takes('run.instruct', { runId: (await bench.own()).runId, prompt: text(size) }),
  },
  messages: {
    async of(size, bench, limit) {
      const { runId } = await bench.own();
      const plant = `insert into messages select $1, seq, seq, 'instruction', 'a' from generate_series(1, $2) seq`;
      await bench.plane.sql('delete from messages where run_id = $1 and seq > 0', [runId]);
      return bench.fill(
        size,
        limit,
        (count) => bench.plane.sql(plant, [runId, count]),
        () => bench.takes('run.instruct', { runId, prompt: 'a' }),
      );
    },
  },
  argumentBytes: {
    says: 'use {promptFile}',
    async of(size, { plane }) {
      const run = await plane.run(text(size), { harness: 'argument' });
      return run.summary === String(size) || run.reason;
    },
  },
  shares: {
    async of(size, bench) {
      const runId = await bench.held();
      let outcome;
      for (let from = 0; from < size; from += 100)
        outcome = await bench.takes('run.share', { runId, subjects: many(100, (index) => `u${from + index}`) });
      return outcome;
    },
  },
  outputBytes: {
    of: async (size, { plane }) =>
      succeeded(
        await plane.run(`{ printf '"'; ${letters(size - 2)}; printf '"'; } >$METAPROMPT_OUTPUT`, { outputSchema: {} }),
      ),
  },
  shownOutputsBytes: {
    says: /^16384 bytes: a+…\[truncated\]$/,
    of(size) {
      const situation = { spec: { inputs: { a: { output: text(size - 'a: ""'.length) } } }, conflicts: [] };
      const shown = promptFor([{ seq: 0, text: 'x' }], situation)
        .split('\n')
        .at(-1);
      return shown.endsWith('"') || whole(shown, size);
    },
  },
  'limits.maxSummaryBytes': {
    says: CUT(2048),
    far: 100,
    of: async (size, { plane }) => whole((await plane.run(`exit:${text(size)}`, { harness: 'stub' })).summary, size),
  },
  reasonBytes: {
    says: CUT(4096),
    far: 100,
    of: async (size, bench) => whole((await printing(bench, { type: 'error', message: '*' }, size)).reason, size),
  },
  warningBytes: {
    says: /^1024 bytes: .*…\[truncated\]$/,
    far: 1.5,
    async of(size, { plane }) {
      const summary = text(size - `child a (run_${'0'.repeat(16)}) failed: self.exit: `.length);
      const prompt = callLine('self.exit', { status: 'failed', summary });
      const { warnings } = await plane.run(spawnLine([{ id: 'a', prompt }]));
      const [{ message }] = warnings;
      return message.endsWith(summary) || `${Buffer.byteLength(message)} bytes: ${message.slice(-30)}`;
    },
  },
  warningsOfAKind: {
    says: /^20 warnings, the last: and \d+ more/,
    async of(size) {
      const warnings = tidyWarnings(many(size, (index) => ({ kind: 'side-work', message: `step ${index}` })));
      return warnings.length === size || `${warnings.length} warnings, the last: ${warnings.at(-1).message}`;
    },
  },
  'limits.maxRollupBytes': {
    large: true,
    says: /^8\d\d\d bytes, 16 lines/,
    async of(size, bench) {
      const { token } = await bench.own();
      const agents = many(size / 2048, () => ({ harness: 'stub', prompt: `exit:${text(2000)}` }));
      const runIds = Object.values((await bench.plane.call('job.spawn', { agents }, token)).runIds);
      const { combined } = (await bench.plane.call('job.wait', { runIds }, token)).rollup;
      return (
        !combined.includes('truncated') || `${Buffer.byteLength(combined)} bytes, ${combined.split('\n').length} lines`
      );
    },
  },
  listedPromptBytes: {
    says: CUT(1024),
    async of(size, { plane }) {
      const { id } = await plane.call('run.create', { ...HELD, prompt: text(size) });
      return whole((await plane.call('run.list', { rootRunId: id }))[0].prompt, size);
    },
  },
  'limits.maxLogBytes': {
    large: true,
    async of(size, { plane }) {
      const { id } = await plane.run(`${letters(Math.floor(size * 0.99))}; echo; echo end`);
      const [cut] = await plane.sql(`select chunk from logs where run_id = $1 and chunk like '[log cut%'`, [id]);
      return cut?.chunk ?? true;
    },
  },
  logLineCharacters: {
    async of(size, bench) {
      const { id } = await printing(bench, { type: 'text', text: '*' }, size - 1);
      const pieces = (await bench.plane.lines(id)).filter(({ chunk }) => chunk.startsWith('aaa'));
      return pieces.length === 1 || `pieces of ${pieces[0].chunk.length}`;
    },
  },
  'limits.maxTailLines': { of: (size, bench) => pageOfLogs(bench, 1, size, 1) },
  logAnswerLines: { large: true, of: (size, bench) => pageOfLogs(bench, size / 500, 500, 1) },
  logAnswerBytes: { large: true, far: 16, of: (size, bench) => pageOfLogs(bench, size / 2 ** 22, 256, 2 ** 14) },
  eventLineCharacters: {
    large: true,
    far: 30,
    async of(size, bench) {
      const { id } = await printing(bench, { type: 'tool_result', output: '*' }, size - 35);
      return /log cut.*/.exec(await bench.plane.output(id))?.[0] ?? true;
    },
  },
  toolTextBytes: {
    says: CUT(2000),
    far: 100,
    async of(size, bench) {
      const { id } = await printing(bench, { type: 'tool_result', output: '*' }, size);
      return whole((await bench.plane.output(id, 'stdout')).trim(), size);
    },
  },
  namedModels: {
    says: /^20 are named$/,
    far: 10,
    async of(size, { plane }) {
      const usage = `echo '{"type":"usage","model":"m'$n'","inputTokens":1}'`;
      const { usedModels } = await plane.run(`for n in $(seq ${size}); do ${usage}; done`, { harness: 'script' });
      return usedModels.length === size || `${usedModels.length} are named`;
    },
  },
  vcsOutputBytes: {
    large: true,
    async of(size, bench) {
      const { runId } = await bench.live(`${letters(size - 200)} >long`);
      const { stdout } = await bench.plane.call('jj.diff', { runId });
      await bench.plane.call('run.kill', { runId });
      return !stdout.endsWith('[truncated]') || `${Buffer.byteLength(stdout)} bytes`;
    },
  },
  loginBytes: {
    large: true,
    async of(size) {
      const hostPath = tempFolder('login');
      writeFileSync(join(hostPath, 'auth.json'), '{}'.padEnd(size));
      const mounts = [{ name: 'a', hostPath, mountPath: '/root/.config/cursor', harnesses: ['cursor'] }];
      const command = ['sh', '-c', `echo '{"type":"result","subtype":"success"}'`];
      const plane = await ownPlane({ config: { localAuth: { mounts }, harnesses: [{ name: 'cursor', command }] } });
      return succeeded(await plane.run('x', { harness: 'cursor' }));
    },
  },
};

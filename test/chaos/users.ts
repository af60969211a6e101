// The people of a round: they keep graphs in flight, approve steps, raise budgets, run crons and kill some runs.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { BUDGET_USD, largeGraph, randomGraph, randomProgram, scriptOf } from './graphs';
import { USERS } from './world';

const POLICIES = ['Allow', 'Forbid', 'Replace'];

/** Sends a call again under one key while the plane is away, as the CLI does. */
export async function call(world, user, name, args, signal) {
  const headers = { authorization: `Bearer ${user}-token`, 'idempotency-key': randomUUID() };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: args } });
  for (; ; await sleep(300, undefined, { signal })) {
    const { result, error } = await fetch(`${world.url}/mcp`, { method: 'POST', headers, body })
      .then((response) => response.json())
      .catch(() => ({}));
    if (result) return JSON.parse(result.content[0].text);
    if (error && error.code !== 503)
      throw Object.assign(new Error(`${name}: ${error.message}`), { status: error.code });
  }
}

export class Users {
  /** Graphs that have been accepted and have not ended. */
  inFlight = 0;
  launched = 0;
  killed = [];
  refusals = [];
  leaving = new AbortController();

  constructor(world, random, round) {
    Object.assign(this, { world, random, round });
  }

  /** Resolves once `finish` has been called and all that was begun has ended. */
  work(graphsAtOnce) {
    const lanes = Array.from({ length: graphsAtOnce }, () => this.launchGraphs());
    void this.answer();
    return Promise.all([...lanes, this.runCron()]);
  }

  /** In place of `work`. */
  async runLargeGraph() {
    const [user] = USERS;
    const { runId } = await this.call(user, 'pipeline.run', largeGraph(this.random, `r${this.round}large`));
    this.inFlight++;
    await this.call(user, 'run.wait', { runId });
    this.inFlight--;
    this.finish();
  }

  finish() {
    this.finishing = true;
  }

  leave() {
    this.finish();
    this.leaving.abort();
  }

  /** A refusal that is not among those `expected` goes on the record. */
  call(user, name, args, expected = []) {
    return call(this.world, user, name, args, this.leaving.signal).catch((error) => {
      if (!expected.includes(error.status) && !this.leaving.signal.aborted) this.refusals.push(error.message);
    });
  }

  async launchGraphs() {
    while (!this.finishing) {
      const name = `r${this.round}g${++this.launched}`;
      const random = this.random.fork(name);
      const user = random.pick(USERS);
      const isProgram = this.launched % 4 === 2;
      const graph = (isProgram ? randomProgram : randomGraph)(random, name);
      const runId = await this.follow(user, random, 'pipeline.run', graph);
      if (!isProgram || !runId) continue;
      await this.follow(user, random, 'pipeline.rerun', { runId, from: [random.pick(graph.agents).id] });
    }
  }

  /** Starts a graph, perhaps kills it, and returns its id once it has ended. */
  async follow(user, random, tool, args) {
    const { runId } = (await this.call(user, tool, args)) ?? {};
    if (!runId) return undefined;
    this.inFlight++;
    if (random.chance(0.1)) {
      await sleep(random.between(0, 8000));
      this.killed.push(runId);
      await this.call(user, 'run.kill', { runId, cascade: true }, [409]);
    }
    await this.call(user, 'run.wait', { runId });
    this.inFlight--;
    return runId;
  }

  async runCron() {
    const name = `r${this.round}cron`;
    const random = this.random.fork(name);
    const [user] = USERS;
    const launch = { harness: 'shell', repo: 'app', storage: 'pvc', prompt: scriptOf(name, ['chatter 10', 'post']) };
    const concurrencyPolicy = POLICIES[this.round % POLICIES.length];
    await this.call(user, 'cron.create', { name, schedule: '* * * * *', concurrencyPolicy, ...launch });
    for (let dueAt = 0; !this.finishing; await sleep(200)) {
      if (Date.now() < dueAt) continue;
      await this.call(user, 'cron.trigger', { name }, concurrencyPolicy === 'Forbid' ? [409] : []);
      dueAt = Date.now() + random.between(1000, 25_000);
    }
    await this.call(user, 'cron.enable', { name, enabled: false });
  }

  async answer() {
    const busy = new Set();
    const settle = async (user, { id, rootRunId, reason }) => {
      if (/approval/.test(reason)) await this.call(user, 'run.approve', { runId: id }, [409]);
      if (/budget/.test(reason)) {
        await sleep(1500);
        const root = await this.call(user, 'run.get', { runId: rootRunId });
        if (root)
          await this.call(user, 'run.budget', { runId: rootRunId, budgetUsd: root.usage.costUsd + BUDGET_USD }, [409]);
      }
      busy.delete(id);
    };
    for (; !this.leaving.signal.aborted; await sleep(1000))
      for (const user of USERS)
        for (const run of (await this.call(user, 'run.list', { status: 'suspended' })) ?? [])
          if ((run.kind !== 'pipeline' || run.awaiting) && !busy.has(run.id) && busy.add(run.id))
            void settle(user, run);
  }
}

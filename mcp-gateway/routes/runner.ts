import { type Request, Router } from 'express';
import { Refusal } from '../../core/errors';
import { launchTokenFor, sha256 } from '../../core/host/ids';
import { MAX } from '../../core/limits';
import { about } from '../../core/log';
import type { LogCursor, Orders } from '../../core/protocol/runner';
import * as schemas from '../../core/protocol/runner-schemas';
import type { Attempt } from '../../core/runs/attempt';
import type { RunRecord } from '../../core/runs/run';
import { parseOrRefuse } from '../../core/schema';
import {
  acceptClaim,
  attemptIsOver,
  recordCheckpoint,
  recordCompletion,
  recordWork,
  statusAtWork,
} from '../../services/runs/runner-reports';
import { putBlob, readBlob } from '../../store/blobs';
import { recordUsage } from '../../store/budgets/usage';
import { findArchive } from '../../store/bundles';
import type { Transaction } from '../../store/database';
import { findSnapshot } from '../../store/repos/snapshots';
import { markSeen } from '../../store/runs/attempts';
import { lockTree } from '../../store/runs/changes';
import { findProgress } from '../../store/runs/checkpoints';
import { appendBatch, getLogCursor } from '../../store/runs/logs';
import { findOrders, storeReply } from '../../store/runs/runner-requests';
import { getRun, lockRun } from '../../store/runs/runs';
import { topics } from '../../store/wakeups';
import { tokenOf } from '../auth/authenticate';
import { attemptOf, runOf } from '../auth/runner';
import type { Gateway } from '../context';
import { sendStream, signalFor } from './http';
import { ledgerRoutes } from './ledger';
import { runnerJson } from './request-body';

const LONGEST_POLL_MS = 15_000;

/** A 401 from any of these routes tells the runner that its attempt is over. Every request is safe to repeat. */
export function runnerRoutes(gateway: Gateway): Router {
  const { config, database, vcs, wakeups } = gateway;
  const router = Router().use('/ledger', ledgerRoutes(gateway));

  /** Checks the attempt again under the run's lock, so that an attempt which has ended changes nothing. */
  async function asRunner<Result>(
    request: Request,
    body: (transaction: Transaction, run: RunRecord, attempt: Attempt) => Promise<Result>,
    wholeTree = false,
  ): Promise<Result> {
    const { runId } = await attemptOf(database, request);
    return database
      .transaction(async (transaction) => {
        if (wholeTree) await lockTree(transaction, (await getRun(transaction, runId)).rootRunId);
        const run = await lockRun(transaction, runId);
        return body(transaction, run, await attemptOf(transaction, request));
      })
      .catch((error) => Promise.reject(about(error, { runId })));
  }

  router.post('/claim', runnerJson, async (request, response) => {
    const claim = parseOrRefuse(schemas.claim, request.body);
    if (sha256(tokenOf(request)) !== sha256(launchTokenFor(gateway.launchSecret, claim.runId, claim.attempt)))
      throw attemptIsOver();
    response.json(await acceptClaim(gateway, claim));
  });

  // A runner sends this a moment after its claim, so a very short step is spared a workflow task.
  router.post('/started', async (request, response) => {
    await asRunner(request, async (transaction, run, { attempt }) =>
      transaction.send({
        workflowId: run.id,
        signal: 'attemptStarted',
        argument: { attempt, status: statusAtWork(run) },
      }),
    );
    response.json({});
  });

  // This long poll is also the runner's heartbeat.
  router.post('/orders', runnerJson, async (request, response) => {
    const attempt = await attemptOf(database, request);
    const { underWay, stopping } = parseOrRefuse(schemas.poll, request.body);
    await markSeen(database, attempt);
    const isNews = (orders?: Orders): boolean => !orders || orders.requests.length > 0 || (orders.stop && !stopping);
    const timeoutMs = Math.min(
      LONGEST_POLL_MS,
      config.limits.runnerSilenceSeconds * 250,
      config.limits.runnerAloneSeconds * 250,
    );
    const orders = await wakeups.until(
      [topics.orders(attempt.runId)],
      () => findOrders(database, attempt, underWay),
      isNews,
      { timeoutMs, signal: signalFor(gateway, response) },
    );
    if (!orders) throw attemptIsOver();
    response.json(orders);
  });

  router.post('/reply', runnerJson, async (request, response) => {
    const attempt = await attemptOf(database, request);
    const { id, reply } = parseOrRefuse(schemas.reply, request.body);
    await database.transaction((transaction) => storeReply(transaction, attempt, id, reply));
    response.json({});
  });

  router.post('/logs', runnerJson, async (request, response) => {
    const batch = parseOrRefuse(schemas.logBatch, request.body);
    const store = async (transaction: Transaction, run: RunRecord): Promise<LogCursor> => {
      if (!(await appendBatch(transaction, run.id, batch))) return getLogCursor(transaction, run.id);
      if (batch.usage) await recordUsage(transaction, run, batch.usage, config.limits);
      return { spool: batch.spool, offset: batch.to };
    };
    response.json(await asRunner(request, store, !!batch.usage));
  });

  // The history up to the base, or what a snapshot adds to it.
  router.get('/packs/:id', async (request, response) => {
    const run = await runOf(database, request);
    const repo = await vcs.tree(run);
    const snapshot = request.params.id === 'base' ? undefined : await findSnapshot(database, request.params.id);
    if (request.params.id !== 'base' && snapshot?.rootRunId !== run.rootRunId)
      throw new Refusal(404, 'no such snapshot in this tree');
    if (!snapshot) await repo.load([]);
    const pack = snapshot ? await repo.packOf(snapshot) : repo.pack(repo.base, []);
    await sendStream(response, 'application/octet-stream', pack);
  });

  router.get('/bundle', async (request, response) => {
    const { config: digest } = (await runOf(database, request)).definition;
    const archive = digest && (await findArchive(database, digest));
    if (!archive) throw new Refusal(404, 'the bundle is gone; promote it again');
    response.type('application/x-tar').end(archive);
  });

  router.get('/conversation', async (request, response) => {
    const { conversation } = await findProgress(database, (await attemptOf(database, request)).runId);
    if (!conversation?.blobId) throw new Refusal(404, 'no conversation is saved');
    await sendStream(response, 'application/gzip', readBlob(database, conversation.blobId));
  });

  router.put('/blobs/:id', async (request, response) => {
    await attemptOf(database, request);
    if (!(Number(request.headers['content-length']) <= MAX.workBytes))
      throw new Refusal(
        400,
        `the work is over the limit of ${MAX.workBytes} bytes; ignore generated files in .gitignore`,
      );
    await putBlob(database, parseOrRefuse(schemas.blobId, request.params.id), request);
    response.json({});
  });

  router.post('/work', runnerJson, async (request, response) => {
    const snapshot = parseOrRefuse(schemas.newSnapshot, request.body);
    await asRunner(request, (transaction, run) => recordWork(transaction, run, snapshot));
    response.json({});
  });

  router.post('/checkpoint', runnerJson, async (request, response) => {
    const report = parseOrRefuse(schemas.checkpoint, request.body);
    await asRunner(request, (transaction, run) => recordCheckpoint(transaction, run, report));
    response.json({});
  });

  router.post('/complete', runnerJson, async (request, response) => {
    const report = parseOrRefuse(schemas.completion, request.body);
    const run = await asRunner(request, async (transaction, run, { attempt }) => {
      await recordCompletion(transaction, run, attempt, report, config.limits);
      return run;
    });
    const repo = run.parentRunId && (await vcs.tree(run));
    response.json({});
    if (repo && report.snapshot) repo.prepare(report.snapshot);
  });

  return router;
}

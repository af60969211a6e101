import { z } from 'zod';
import type { LedgerReport } from '../budgets/ledger';
import { parseJson } from '../json';
import { ATTEMPT_ENDS } from '../runs/run-state';
import { id } from '../schema';
import { storable } from '../text';
import { WARNING_KINDS } from '../verdicts/warnings';
import { lineEvent, logLine, usage } from './log-schemas';
import { type Claim, type Completion, type LogBatch, MAX_PHASES, type NewSnapshot, type RunnerReply } from './runner';

// Unknown keys are dropped, not refused, so that runners and gateways of different releases get on.

const words = z.string().transform(storable);
const amount = z.number().min(0);
export const snapshotId = z.string().regex(/^snap_[0-9a-f]{16}$/);
export const blobId = z.string().regex(/^(snap|conv)_[0-9a-f]{16}$/);
const commit = z.string().regex(/^[0-9a-f]{40}$/);

export const claim: z.ZodType<Claim> = z.object({
  runId: id,
  attempt: z.int32(),
  runnerToken: id.min(32),
  harnessToken: id.min(32),
  remoteProxy: z.boolean().optional(),
});

export const attemptName = z.object({ runId: id, attempt: z.int32() });

const ledgerEntry = z.object({
  attempt: z.int32(),
  seq: z.int32(),
  total: usage,
  underWay: usage,
  models: z
    .array(z.object({ model: words, usage }))
    .optional()
    .catch(undefined),
});

export const ledgerReport: z.ZodType<LedgerReport> = ledgerEntry.extend({
  runId: id,
  proxied: z.boolean(),
  heldUsd: amount,
  earlier: z.array(ledgerEntry),
  isLast: z.boolean(),
});

export const logBatch: z.ZodType<LogBatch> = z.object({
  spool: id,
  from: z.int(),
  to: z.int(),
  lines: z.array(logLine.extend({ event: lineEvent.optional().catch(undefined) })),
  hasEvents: z.boolean().optional(),
  usage: usage.optional(),
});

export const newSnapshot: z.ZodType<NewSnapshot> = z.object({
  id: snapshotId,
  head: commit,
  parentId: snapshotId.optional(),
  conflicts: z.array(
    z.object({
      path: words,
      stages: z.array(z.string().regex(/^\d{6} [0-9a-f]{40} [123]$/)),
      marked: z.boolean().optional(),
    }),
  ),
});

const conversation = z.object({
  id: words.optional(),
  harness: id.optional(),
  heard: z.int(),
  failedChecks: z.int(),
  blobId: z
    .string()
    .regex(/^conv_[0-9a-f]{16}$/)
    .optional(),
});

const sideReport = {
  side: z
    .object({
      snapshot: newSnapshot,
      heads: z.record(z.string().regex(/^(?!.*(\.\.|\.$|\.lock$))[\w.-]{1,200}$/), commit),
    })
    .optional(),
  workspaceId: id.optional(),
};

export const checkpoint = z.object({
  ...sideReport,
  snapshot: newSnapshot.optional(),
  conversation: conversation.optional(),
  turn: z
    .object({ key: id, summary: words.optional(), reason: words.optional(), snapshot: newSnapshot.optional() })
    .optional(),
});

export type Checkpoint = z.output<typeof checkpoint>;

export const completion: z.ZodType<Completion> = z.object({
  kind: z.enum(ATTEMPT_ENDS),
  summary: words.optional(),
  answer: words.optional(),
  reason: words.optional(),
  retryAfterMs: amount.optional(),
  unavailable: z.boolean().optional(),
  output: words.refine((text) => parseJson(text) !== undefined).optional(),
  waitFor: z.array(id).optional(),
  questionId: z.int().optional(),
  finished: z.boolean().optional(),
  needsCleanCheck: z.boolean().optional(),
  warnings: z
    .array(z.object({ kind: z.enum(WARNING_KINDS), message: words }))
    .optional()
    .catch(undefined),
  conversation: conversation.optional(),
  snapshot: newSnapshot.optional(),
  ...sideReport,
  unsaved: z.boolean(),
  // Malformed timings are dropped, so that they never cost a run its result.
  phases: z
    .array(z.object({ name: id, startedAt: amount, endedAt: amount, failed: z.boolean() }))
    .max(MAX_PHASES)
    .optional()
    .catch(undefined),
});

export const poll = z.object({ underWay: z.array(z.int()), stopping: z.boolean() });

export const reply: z.ZodType<{ id: number; reply: RunnerReply }> = z.object({
  id: z.int(),
  reply: z.union([z.object({ error: words }), z.object({ value: z.unknown() })]),
});

import { z } from 'zod';
import type { LineEvent } from '../runs/log-events';

const amount = z.number().min(0);
const lines = z.int().min(1).optional();

export const usage = z.object({
  inputTokens: amount,
  outputTokens: amount,
  cacheReadTokens: amount,
  cacheWriteTokens: amount,
  costUsd: amount,
  unpricedTokens: amount,
});

export const lineEvent: z.ZodType<LineEvent> = z.union([
  z.object({ type: z.enum(['text', 'output']), lines }),
  z.object({ type: z.literal('tool_call'), id: z.string(), name: z.string(), input: z.unknown().optional(), lines }),
  z.object({
    type: z.literal('tool_result'),
    id: z.string(),
    name: z.string().optional(),
    output: z.string(),
    isError: z.boolean(),
    lines,
  }),
  z.object({ type: z.literal('instruction'), text: z.string(), lines }),
  z.object({ type: z.literal('usage'), usage, estimated: z.boolean(), lines }),
  z.object({ type: z.literal('continued') }),
]);

export const logLine = z.object({ at: z.int(), stream: z.enum(['stdout', 'stderr', 'system']), chunk: z.string() });

import { z } from 'zod';
import { DEFAULT_DISK_RESERVE_BYTES } from '../bounds';
import { strict } from '../schema';

const count = (fallback: number): z.ZodDefault<z.ZodInt> => z.int().min(1).default(fallback);
const seconds = (fallback: number): z.ZodDefault<z.ZodNumber> => z.number().positive().max(2_000_000).default(fallback);

const IN_BYTES = 'must be a number of bytes, and at least 65536; 8 GiB is 8589934592';
const bytes = (fallback: number): z.ZodDefault<z.ZodInt> => z.int(IN_BYTES).min(65_536, IN_BYTES).default(fallback);

export const limits = strict(
  {
    maxDepth: z.int().min(0).default(4),
    maxRunningPerUser: count(16),
    maxParallelPerParent: count(8),
    maxRunsPerTree: count(2000),
    maxAttempts: count(8),
    maxWaitFor: count(16),
    suspendWaitSeconds: seconds(60),
    suspendTtlSeconds: seconds(86_400),
    maxSkillBytes: count(32_768),
    maxMemoryBytes: count(32_768),
    maxSummaryBytes: z.int().min(32).default(2048),
    maxRollupBytes: z.int().min(32).default(8192),
    maxLogBytes: count(64 << 20),
    maxFileBytes: count(100 << 20),
    /** These three bound each run on the local executor. */
    runMemoryBytes: bytes(32 * 2 ** 30),
    runProcesses: count(4096),
    runDiskBytes: bytes(100 * 2 ** 30),
    /** The free space that the plane keeps for itself on the disk of its home. */
    diskReserveBytes: z
      .int('must be a number of bytes; 2 GiB is 2147483648')
      .min(0)
      .default(DEFAULT_DISK_RESERVE_BYTES),
    defaultTailLines: count(50),
    maxTailLines: count(500),
    progressHeartbeatSeconds: seconds(15),
    progressHeartbeatLines: count(40),
    /** For a tree whose root sets no budgetUsd. */
    defaultBudgetUsd: z.number().positive().default(50),
    /** For each person, in a UTC day. */
    dailyBudgetUsd: z.number().positive().default(200),
    /** How many tokens with no price count as a dollar of budget. */
    unpricedTokensPerUsd: count(200_000),
    /** The first wait after a rate limit. It doubles while the limit lasts. */
    throttleBackoffSeconds: seconds(5),
    /** How long a run with a fallback waits for a model that is rate limited or down. */
    fallbackAfterSeconds: seconds(60),
    /** For a step that gives no time of its own. */
    setupSeconds: seconds(3600),
    checkSeconds: seconds(3600),
    checkpointSeconds: seconds(30),
    sessionIdleSeconds: seconds(8 * 3600),
    /** How long a run that is taken over waits for a person who is not connected. */
    takeoverAbsentSeconds: seconds(3600),
    /** How long a runner gets to upload its work once it is told to stop. */
    stopGraceSeconds: seconds(30),
    /** How long a runner may be silent, while a gateway is up, before it counts as lost. */
    runnerSilenceSeconds: seconds(60),
    /** How long a runner lets its harness go on without a plane. */
    runnerAloneSeconds: seconds(600),
  },
  'limit',
);

export type Limits = z.infer<typeof limits>;

import { z } from 'zod';
import { Refusal } from '../../../core/errors';
import { isSameRepo } from '../../../core/repos/repo-url';
import { mergeOnRequest, runArguments } from '../../../core/runs/launch';
import {
  LABEL,
  LABEL_FORM,
  MAX_SUBAGENT_PROMPT_BYTES,
  MAX_TAG_BYTES,
  RESULT_STATUSES,
  resultStatusOf,
  SUBAGENT_KINDS,
  SUBAGENT_STATES,
  stateOf,
} from '../../../core/runs/subagent';
import { id, refusalAt, strict, text } from '../../../core/schema';
import { listed } from '../../../core/text';
import { readableRun } from '../../../services/access/guards';
import { idempotently } from '../../../services/idempotency';
import { readableRepos } from '../../../services/repos/repos';
import { type LaunchPlan, planLaunch } from '../../../services/runs/launch';
import { storeRuns } from '../../../services/runs/store';
import { waitForEnd } from '../../../services/runs/waiting';
import type { Transaction } from '../../../store/database';
import { findTagCaps, setTagCap } from '../../../store/runs/slots';
import { getSubagentResult, listSubagents } from '../../../store/runs/subagents';
import { defineTool, type ToolCall, timeoutSeconds } from '../../mcp/tool';
import { warnings } from './views';

const tag = text(MAX_TAG_BYTES).min(1);
const maxConcurrent = z.int().min(1).max(1e6);

/** The name of the repo that a name or a URL means. The URL is never repeated, as it may hold a password. */
async function repoMeantBy(call: ToolCall, given: string): Promise<string> {
  const readable = await readableRepos(call);
  const repo =
    readable.find(({ name }) => name === given) ??
    readable.find(({ url }) => url === given) ??
    readable.find(({ url }) => isSameRepo(url, given));
  if (repo || !/[/:]/.test(given)) return repo?.name ?? given;
  const names = listed(readable.map(({ name }) => name)) || 'none';
  throw refusalAt(['repo'], `none of your repos (${names}) has this URL; an admin can add it with repo.add`, 404);
}

function setCap({ caller, config }: ToolCall, transaction: Transaction, tag: string, cap?: number): Promise<void> {
  return setTagCap(transaction, { owner: caller.user, parentRunId: caller.run?.id, tag, cap }, config.limits);
}

export const subagentTools = [
  defineTool({
    name: 'subagent.spawn',
    description:
      'Start one agent whose whole answer is kept for subagent.get. From inside a run it is a child of that run.',
    access: 'anyone',
    input: strict({
      ...runArguments.omit({ land: true, pr: true, sha: true, uncommitted: true }).shape,
      merge: mergeOnRequest,
      harness: id.default('claude-code'),
      prompt: text(MAX_SUBAGENT_PROMPT_BYTES).regex(/\S/, 'cannot be blank'),
      repo: text(4096).min(1).optional().describe('A name from repo.list, or the URL that such a repo has.'),
      ref: text(200).min(1).optional().describe('A branch, a tag or a commit.'),
      kind: z.enum(SUBAGENT_KINDS).optional().describe('Default: solve with a repo, and otherwise prompt.'),
      tag: tag.optional().describe('Groups subagents, for listing and for a cap.'),
      label: z.string().regex(LABEL, LABEL_FORM).optional(),
      maxConcurrent: maxConcurrent.optional().describe('Sets the cap of its tag, as subagent.cap does.'),
    }),
    output: z.object({ sessionId: z.string() }),
    async handle({ kind, tag, label, maxConcurrent, ref, ...args }, call) {
      if (kind === 'prompt' && (args.repo || ref)) throw refusalAt(['kind'], 'must be solve with a repo or a ref');
      if (kind === 'solve' && !args.repo && !call.caller.run?.source) throw refusalAt(['repo'], 'is required to solve');
      if (maxConcurrent && !tag) throw refusalAt(['maxConcurrent'], 'needs a tag beside it');
      const branch = ref?.replace(/^refs\/(heads|tags)\/|^HEAD$/, '') || undefined;
      if (!runArguments.shape.ref.safeParse(branch).success)
        throw refusalAt(['ref'], 'is not the name of a branch, a tag or a commit');
      const repo = args.repo && (await repoMeantBy(call, args.repo));
      const subagent = { kind: kind ?? (repo || ref ? 'solve' : 'prompt'), tag, label } as const;
      const planAt = (at: { ref?: string; sha?: string }): Promise<LaunchPlan> =>
        planLaunch(call, 'run', { ...args, repo, ...at }, { delivery: { subagent } });
      // As in git, a branch comes before a commit that is spelt the same.
      const makePlan = (): Promise<LaunchPlan> =>
        planAt({ ref: branch }).catch((error) =>
          error instanceof Refusal && /^[0-9a-f]{7,64}$/i.test(ref ?? '')
            ? planAt({ sha: ref })
            : Promise.reject(error),
        );
      const store = async (transaction: Transaction, plan: LaunchPlan): Promise<LaunchPlan['launched']> => {
        await storeRuns(transaction, plan, call.config.limits);
        if (tag && maxConcurrent) await setCap(call, transaction, tag, maxConcurrent);
        return plan.launched;
      };
      const { runId } = await idempotently(call, makePlan, store, { locksSlots: !!maxConcurrent });
      return { sessionId: runId as string };
    },
  }),
  defineTool({
    name: 'subagent.list',
    description: 'Your subagents, oldest first, a page at a time. A run sees those below it.',
    access: 'anyone',
    readOnly: true,
    input: strict({
      tag: tag.optional(),
      newestFirst: z.boolean().default(false),
      limit: z.int().min(1).max(5000).default(1000),
      cursor: id.optional().describe('The sessionId of the last one of the page before.'),
    }),
    output: z.array(
      z.object({
        sessionId: z.string(),
        tag: z.string().nullable(),
        label: z.string().optional(),
        kind: z.enum(SUBAGENT_KINDS),
        state: z.enum(SUBAGENT_STATES),
        detail: z.string().nullable(),
        warnings: warnings.optional(),
        bundle: z.string().nullable(),
        submittedAt: z.number(),
      }),
    ),
    async handle(filter, { caller, database }) {
      const rows = await listSubagents(database, { ...filter, owner: caller.user, belowRunId: caller.run?.id });
      return rows.map((row) => {
        const { tag = null, label, kind = 'prompt' } = row.subagent ?? {};
        const { state, detail = null } = stateOf(row);
        const { id: sessionId, warnings, config: bundle = null, createdAt: submittedAt } = row;
        return { sessionId, tag, label, kind, state, detail, warnings, bundle, submittedAt };
      });
    },
  }),
  defineTool({
    name: 'subagent.get',
    description: "A subagent's status, its whole answer, and its structured output as the verdict. Any run's id works.",
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id, wait: z.boolean().optional().describe('Wait until it has ended.'), timeoutSeconds }),
    output: z.object({
      status: z.enum(RESULT_STATUSES),
      reason: z.string().optional(),
      warnings: warnings.optional(),
      text: z.string().optional(),
      verdict: z.unknown().optional(),
      hasWork: z.boolean(),
    }),
    async handle({ runId, wait, timeoutSeconds }, call) {
      const run = await readableRun(call, runId);
      if (wait) await waitForEnd(call, [run], timeoutSeconds);
      const result = await getSubagentResult(call.database, runId);
      return {
        status: resultStatusOf(result, result.subagent?.kind),
        reason: result.status === 'cancelled' ? result.reason : stateOf(result).detail,
        warnings: result.warnings,
        text: result.text,
        verdict: result.output && JSON.parse(result.output),
        hasWork: !!result.snapshotId,
      };
    },
  }),
  defineTool({
    name: 'subagent.cap',
    description:
      'Set how many of your subagents with a tag work at once; the rest queue. A run caps only its own children. It returns all your caps.',
    access: 'anyone',
    input: strict({
      tag: tag.optional().describe('Without one, nothing changes.'),
      maxConcurrent: maxConcurrent.nullable().optional().describe('null removes the cap.'),
    }),
    output: z.array(z.object({ tag: z.string(), maxConcurrent: z.number() })),
    async handle({ tag, maxConcurrent }, call) {
      const { caller, database } = call;
      if (!tag !== (maxConcurrent === undefined)) throw refusalAt(['tag'], 'goes together with maxConcurrent');
      if (tag)
        await database.transactionFor(caller.user, (transaction) =>
          setCap(call, transaction, tag, maxConcurrent ?? undefined),
        );
      return findTagCaps(database, caller.user, caller.run?.id);
    },
  }),
];

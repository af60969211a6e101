import { z } from 'zod';
import { Refusal } from '../../../core/errors';
import { workloadName } from '../../../core/protocol/object-names';
import { pickFields } from '../../../core/runs/definition';
import { idempotencyKey, runArguments, stepFields } from '../../../core/runs/launch';
import type { RunRecord } from '../../../core/runs/run';
import { id, strict } from '../../../core/schema';
import { shellQuote } from '../../../core/text';
import { managedRun, readableRun, runReaderOf } from '../../../services/access/guards';
import { launch } from '../../../services/runs/launch';
import { listRuns } from '../../../store/runs/lists';
import { getRun } from '../../../store/runs/runs';
import { defineTool, type ToolCall } from '../../mcp/tool';
import { stopRun } from './steering';
import { changedRun, runView, viewRun, viewRuns } from './views';

const attachView = z
  .object({
    namespace: z.string(),
    context: z.string(),
    podName: z.string(),
    container: z.literal('harness'),
    command: z.string(),
    argv: z.array(z.string()),
  })
  .meta({ title: 'Attach' });
const bothWays = { attach: attachView, shell: attachView };

function attachTo({ config }: ToolCall, run: RunRecord, shell: boolean): z.infer<typeof attachView> {
  const { namespace, kubernetes } = config;
  const { context = '' } = kubernetes;
  const podName = workloadName(run.id, run.attempt);
  // A session is a pod of that name, and any other attempt a Job, whose pod has a name of its own.
  const workload = run.kind === 'session' ? podName : `job/${podName}`;
  const kubectl = ['kubectl', ...(context ? ['--context', context] : []), '-n', namespace];
  const inPod = [
    ...kubectl,
    'exec',
    '-it',
    workload,
    '-c',
    'harness',
    '--',
    shell ? '/bin/bash' : '/workspace/.mp/attach',
  ];
  const argv = config.executor === 'kubernetes' ? inPod : ['metaprompt', 'attach', run.id, ...(shell ? ['shell'] : [])];
  const command = argv.map((word) => (/^[\w./:@=-]+$/.test(word) ? word : shellQuote(word))).join(' ');
  return { namespace, context, podName, container: 'harness', argv, command };
}

function asSession(run: RunRecord): RunRecord {
  if (run.kind !== 'session') throw new Refusal(400, `run ${run.id} is a ${run.kind}, not a session`);
  return run;
}

export const sessionTools = [
  defineTool({
    name: 'session.create',
    description:
      'Open a long-lived terminal in which a CLI is wired to the plane as a parent. It ends when it is deleted or has been idle for limits.sessionIdleSeconds; its work is kept.',
    access: 'person',
    input: strict({
      harness: id.default('session').describe('"session" is a shell with every installed CLI.'),
      repo: stepFields.repo,
      cwd: stepFields.cwd,
      ref: runArguments.shape.ref,
      sha: runArguments.shape.sha,
      uncommitted: runArguments.shape.uncommitted,
      ...pickFields(stepFields, ['model', 'config', 'skills', 'mcpServers', 'tools', 'assets'] as const),
      ...pickFields(stepFields, ['storage', 'setup', 'network', 'env', 'secrets', 'budgetUsd'] as const),
      idempotencyKey,
    }),
    output: z.object({
      runId: z.string(),
      partyId: z.string(),
      harness: z.string(),
      model: runView.shape.resolvedModel,
      podName: z.string(),
      namespace: z.string(),
      ...bothWays,
    }),
    async handle(args, call) {
      if (args.harness === 'stub' || args.harness === 'shell')
        throw new Refusal(400, `a session needs a real harness, not ${args.harness}; "session" gives a shell`);
      const run = await getRun(call.database, (await launch(call, 'session', args)).runId as string);
      const attach = attachTo(call, run, false);
      return {
        runId: run.id,
        partyId: run.partyId,
        harness: run.harness,
        model: run.definition.model,
        podName: attach.podName,
        namespace: attach.namespace,
        attach,
        shell: attachTo(call, run, true),
      };
    },
  }),
  defineTool({
    name: 'session.list',
    description: 'The sessions that you can read, oldest first.',
    access: 'anyone',
    readOnly: true,
    input: strict({
      newestFirst: z.boolean().default(false),
      limit: z.int().min(1).max(5000).default(1000),
      cursor: id.optional().describe('The id of the last session of the page before.'),
    }),
    output: z.array(runView),
    async handle(page, call) {
      const reader = await runReaderOf(call);
      const filter = { ...page, reader, kind: 'session' as const, rootsOnly: false };
      return viewRuns(call, await listRuns(call.database, filter));
    },
  }),
  defineTool({
    name: 'session.get',
    description: 'One session, and how to attach to it.',
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id }),
    output: runView.extend(bothWays),
    async handle({ runId }, call) {
      const run = asSession(await readableRun(call, runId));
      return { ...(await viewRun(call, run.id)), attach: attachTo(call, run, false), shell: attachTo(call, run, true) };
    },
  }),
  defineTool({
    name: 'session.attach',
    description:
      'The command that connects a terminal to the CLI of a session or of a run that is taken over, or to a shell beside it.',
    access: 'anyone',
    readOnly: true,
    input: strict({ runId: id, shell: z.boolean().default(false) }),
    output: attachView,
    async handle({ runId, shell }, call) {
      const found = await managedRun(call, runId, 'attach to');
      const run = found.takeover && !found.endedAt ? found : asSession(found);
      if (run.endedAt) throw new Refusal(409, `session ${runId} has ended (${run.reason}); run.patch has its work`);
      return attachTo(call, run, shell);
    },
  }),
  defineTool({
    name: 'session.delete',
    description: 'Close a session. Its work is kept, and its children go on.',
    access: 'anyone',
    input: strict({ runId: id }),
    output: changedRun,
    async handle({ runId }, call) {
      return stopRun(call, asSession(await managedRun(call, runId, 'delete')), 'session closed', false);
    },
  }),
];

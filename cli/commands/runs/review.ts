import type { Comment } from '../../../core/reviews/review';
import { placeOf } from '../../../core/reviews/text';
import { Client, type ClientOptions } from '../../client';
import { UsageError } from '../../errors';
import { readPrompt } from '../../input';
import { result } from '../../output';
import { followPipeline } from './pipeline';
import { followRun } from './run';

type Flags = ClientOptions & { comment?: string[]; detach?: boolean; budget?: number };

function parseComment(given: string): Comment {
  const [, path, line, endLine, body] = /^(.+?)(?::(\d+)(?:-(\d+))?)?:\s(.*)$/s.exec(given) ?? [];
  if (!path || !body) throw new UsageError(`--comment takes "FILE:LINE: words", not "${given}"`);
  return { path, line: line ? Number(line) : undefined, endLine: endLine ? Number(endLine) : undefined, body };
}

export async function review(runId: string, remarks: string | undefined, flags: Flags): Promise<void> {
  const comments = flags.comment?.map(parseComment);
  if (remarks === undefined && !comments) throw new UsageError('say what to change, or give --comment');
  const body = remarks === undefined ? undefined : await readPrompt(remarks);
  const client = new Client(flags);
  const started = await client.call('run.review', { runId, body, comments, budgetUsd: flags.budget });
  if (started.kind !== 'pipeline') return followRun(client, started, flags.detach);
  await followPipeline(client, { runId: started.id, noEffect: started.noEffect }, flags.detach);
}

export async function reviews(runId: string, flags: ClientOptions): Promise<void> {
  const all = await new Client(flags).call('run.reviews', { runId });
  const lines = all.flatMap(({ reviewer, runId, followUpRunId, body, comments, replies }) => [
    `${reviewer} on ${runId}${followUpRunId ? `, answered in ${followUpRunId}` : ''}`,
    ...[
      body ?? [],
      comments.map((each) => `${placeOf(each)} (to ${each.step ?? each.authorRunId}): ${each.body}`),
      replies.map(({ step = 'The agent', summary }) => `${step} replied: ${summary}`),
    ]
      .flat()
      .map((words) => words.replace(/^/gm, '  ')),
  ]);
  result(all, lines.join('\n') || 'No reviews. Send one with "metaprompt review".');
}

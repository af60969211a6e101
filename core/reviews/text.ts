import type { Comment, QuotedComment } from './review';

const TITLE = 'After review: ';

/** "src/a.ts:3-5" */
export function placeOf({ path, line, endLine }: Pick<Comment, 'path' | 'line' | 'endLine'>): string {
  return line ? `${path}:${line}${endLine && endLine > line ? `-${endLine}` : ''}` : path;
}

function describeComment(comment: QuotedComment): string {
  const { line, side, quote, body } = comment;
  const heading = `## ${placeOf(comment)}${line && side === 'old' ? ', as it was before the change' : ''}`;
  return [heading, quote?.replace(/^/gm, '> '), body].filter(Boolean).join('\n\n');
}

interface ReviewText {
  /** The title of the run that was reviewed. */
  subject: string;
  reviewer: string;
  body?: string;
  comments: readonly QuotedComment[];
  /** What the agent must know of its checkout. */
  notes?: readonly string[];
}

/** A review as an agent reads it. The first line is the title of the run that answers it. */
export function reviewPrompt({ subject, reviewer, body, comments, notes = [] }: ReviewText): string {
  const title = subject.startsWith(TITLE) ? subject : TITLE + subject;
  const task = `This is a review by ${reviewer}. Make the changes that it asks for, and no others. Where it asks a question or you disagree, say so in your last message.`;
  return [title, [task, ...notes].join(' '), body, ...comments.map(describeComment)].filter(Boolean).join('\n\n');
}

export const MERGED_NOTE = 'Your checkout now holds your work merged with that of others, so read the files again.';
export const OTHERS_NOTE =
  'Other agents get the comments on their own lines. Those who came before you may have moved the lines below, so go by the quoted text.';
export const SHARED_BODY_NOTE = 'All of them read the general remarks; act on those only where they concern your work.';

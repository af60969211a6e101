import { z } from 'zod';
import { MAX } from '../limits';
import { id, strict, text } from '../schema';

const lineNumber = z.int().min(1).optional();

export const filePath = text(4096).min(1);
export const reviewWords = text(16_384).regex(/\S/, 'cannot be blank');

/** Where a diff of a run's work begins. With neither field, that is its tree's base commit. */
export const rangeFields = {
  own: z.boolean().optional().describe('Only what the run itself changed, without the work that it started from.'),
  since: id.optional().describe('Only what has changed since the result of this run, which it continues.'),
};

export const commentSchema = strict({
  path: filePath,
  line: lineNumber.describe('Without it, the comment is on the whole file.'),
  endLine: lineNumber.describe('The last of several lines.'),
  side: z
    .enum(['new', 'old'])
    .optional()
    .describe('"old" is the file as it was before, for a line that was removed. own and since say before what.'),
  ...rangeFields,
  body: reviewWords,
});

export const commentsSchema = z.array(commentSchema).max(MAX.listItems);

export type Comment = z.infer<typeof commentSchema>;
export type Range = Pick<Comment, 'own' | 'since'>;

/** A comment with the lines that it is about. */
export interface QuotedComment extends Comment {
  quote?: string;
}

export interface SentComment extends QuotedComment {
  /** The run whose agent got it, and that run's step. */
  authorRunId: string;
  step?: string;
}

export interface Review {
  id: string;
  /** The run whose result was reviewed. */
  runId: string;
  /** The run that answers the review, until that is deleted. */
  followUpRunId?: string;
  reviewer: string;
  body?: string;
  comments: SentComment[];
  createdAt: number;
}

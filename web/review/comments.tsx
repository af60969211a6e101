import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { placeOf } from '../../core/reviews/text';
import { counted } from '../../core/text';
import { useStore } from '../data/store';
import { runLink } from '../router';
import { submitOnEnter } from '../ui/dialog';
import { escapeBidi, plain } from '../ui/format';
import { When } from '../ui/time';
import { changeDraft, type Draft, draftsOf, focus, type Place, type Review } from './state';

function linesIn({ line, endLine, side }: Place): string {
  if (!line) return 'the file';
  return `${side === 'old' ? 'old ' : ''}${endLine ? `lines ${line} to ${endLine}` : `line ${line}`}`;
}

function Editor({ runId, draft }: { runId: string; draft: Draft }): JSX.Element {
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (focus.draftId !== draft.id) return;
    focus.draftId = undefined;
    box.current?.focus();
  });
  const close = (event: Event): void => {
    event.preventDefault();
    // A keyboard goes on from the line, and not from the top of the page.
    const row = box.current?.closest('.thread')?.previousElementSibling;
    [...(row?.querySelectorAll('button') ?? [])].at(-1)?.focus();
    changeDraft(runId, draft.id, box.current?.value.trim() ? { isOpen: false } : undefined);
  };
  const onKeyDown = (event: KeyboardEvent): void => (event.key === 'Escape' ? close(event) : submitOnEnter(event));
  return (
    <form class="comment" onSubmit={close} onKeyDown={onKeyDown}>
      <textarea
        ref={box}
        rows={3}
        aria-label={`Comment on ${linesIn(draft)}`}
        placeholder="What should change?"
        value={draft.body}
        onInput={({ currentTarget }) => changeDraft(runId, draft.id, { body: currentTarget.value })}
      />
      <footer>
        <span class="grow muted">On {linesIn(draft)}</span>
        <button type="button" class="small" onClick={() => changeDraft(runId, draft.id)}>
          Discard
        </button>
        <button type="submit" class="small primary">
          Add to review
        </button>
      </footer>
    </form>
  );
}

/** It follows the draft itself, so that typing redraws no line of code. */
export function DraftComment({ runId, id }: { runId: string; id: string }): JSX.Element | null {
  const draft = useStore(draftsOf(runId)).find((each) => each.id === id);
  if (!draft) return null;
  if (draft.isOpen) return <Editor runId={runId} draft={draft} />;
  const edit = (): void => {
    focus.draftId = id;
    changeDraft(runId, id, { isOpen: true });
  };
  return (
    <div class="comment">
      <p class="said">{plain(draft.body)}</p>
      <footer>
        <span class="grow muted">Not sent yet, on {linesIn(draft)}</span>
        <button type="button" class="small quiet" onClick={edit}>
          Edit
        </button>
      </footer>
    </div>
  );
}

function Recipient({ step, authorRunId }: Review['comments'][number]): JSX.Element {
  return <a href={runLink(authorRunId)}>{step ?? 'its agent'}</a>;
}

export function SentComment({ by, comment }: { by: string; comment: Review['comments'][number] }): JSX.Element {
  return (
    <div class="comment">
      <p class="said">{plain(comment.body)}</p>
      <footer>
        <span class="muted">
          {escapeBidi(by)} sent this to <Recipient {...comment} />, on {linesIn(comment)}
        </span>
      </footer>
    </div>
  );
}

/** A whole review, with the lines as they were when it was written. */
export function SentReview({ review, runId }: { review: Review; runId: string }): JSX.Element {
  const { reviewer, body, comments, replies, followUpRunId, createdAt } = review;
  const isOfThis = review.runId === runId;
  return (
    <details class="card fold sent-review" open={followUpRunId === runId}>
      <summary>
        <strong>
          {isOfThis ? 'Review' : 'Earlier review'} by {escapeBidi(reviewer)}
        </strong>
        <span class="gist grow">{counted(comments.length, 'comment')}</span> <When at={createdAt} />
      </summary>
      <ul>
        {body && <li class="said">{plain(body)}</li>}
        {comments.map((comment, index) => (
          <li key={index}>
            <p class="muted">
              <code>{escapeBidi(placeOf(comment))}</code>, to <Recipient {...comment} />
            </p>
            {comment.quote && <pre>{plain(comment.quote)}</pre>}
            <p class="said">{plain(comment.body)}</p>
          </li>
        ))}
        {replies.map(({ runId, step, summary }) => (
          <li key={runId}>
            <p class="muted">
              <a href={runLink(runId)}>{step ?? 'The agent'}</a> replied
            </p>
            <p class="said">{plain(summary)}</p>
          </li>
        ))}
        <li>
          {!isOfThis && <a href={runLink(review.runId, 'diff')}>See what was reviewed</a>}
          {isOfThis && followUpRunId && (
            <a href={`${runLink(followUpRunId, 'diff')}&changes=${runId}`}>See what changed in answer</a>
          )}
        </li>
      </ul>
    </details>
  );
}

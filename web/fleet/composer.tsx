import type { JSX } from 'preact';
import { saved } from '../data/personal';
import { useStore } from '../data/store';
import { useTool } from '../data/use-tool';
import { submitOnEnter, useSubmit } from '../ui/dialog';
import { Problem } from '../ui/parts';

/** The box in which a person writes to a party. An observer has none. */
export function Composer({ partyId }: { partyId: string }): JSX.Element | null {
  const draft = saved(`post:${partyId}`, '');
  const text = useStore(draft);
  const { busy, error, onSubmit } = useSubmit(
    async (call) => {
      const body = draft.value;
      await call('coord.post', { partyId, body });
      // What was typed while the post was on its way stays.
      if (draft.value.startsWith(body)) draft.set(draft.value.slice(body.length).trimStart());
      return '';
    },
    () => {},
  );
  if (!useTool('token.allowed', { partyId }).value?.post) return null;
  return (
    <form class="composer" onSubmit={onSubmit} onKeyDown={submitOnEnter}>
      <textarea
        rows={1}
        required
        aria-label="Message"
        placeholder="Write to the party"
        value={text}
        onInput={({ currentTarget }) => draft.set(currentTarget.value)}
      />
      <button type="submit" class="primary" aria-busy={busy}>
        Post
      </button>
      <Problem message={error} />
    </form>
  );
}

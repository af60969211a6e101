import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../core/errors';
import { describeEffect, type Effect } from '../../core/protocol/effect';
import { type Requirement, useAllowed } from '../data/allowed';
import { type Call, idempotentCalls } from '../data/api';
import { onUserLeft } from '../data/personal';
import { Store, useStore } from '../data/store';
import { dropDraft, keepDraft } from './form-drafts';
import { IconButton } from './icon';
import { Problem } from './parts';

const TOAST_MS = 5000;
const GLANCE_LENGTH = 40;

/** Something that a person can do. With a `form` it asks first. */
export interface Action {
  label: string;
  look?: 'primary' | 'danger' | 'quiet';
  /** It is offered only to a person who has these rights. */
  requires?: Requirement;
  /** Tells apart forms of the same title, so that each has its own draft. */
  about?: string;
  form?: { title: string; body: ComponentChildren; submit?: string };
  /** Blank fields are absent. Returns what to tell the person, if anything. */
  perform(call: Call, fields: Partial<Record<string, string>>): Promise<string>;
}

// The open form is kept outside the views, so that a live update cannot take it away half written.
const asking = new Store<Action | undefined>(undefined);
const toast = new Store<{ text: string; failed?: boolean } | undefined>(undefined);

onUserLeft(() => {
  asking.set(undefined);
  toast.set(undefined);
});

export function tell(text: string, failed = false): void {
  if (!text) return;
  const shown = { text, failed };
  toast.set(shown);
  setTimeout(
    () => toast.value === shown && toast.set(undefined),
    failed || text.length > GLANCE_LENGTH ? 3 * TOAST_MS : TOAST_MS,
  );
}

/** Makes an action's call, and returns what to tell the person: `done`, unless it had no effect. */
export async function told(answer: Promise<Effect>, done: string): Promise<string> {
  return describeEffect(await answer, done);
}

export function ask(action: Action): void {
  // A dialog's close event comes late. With a copy, it cannot close the same form when that was opened again meanwhile.
  asking.set({ ...action });
}

/** Runs a form's action once at a time, and keeps its error. */
export function useSubmit(
  perform: Action['perform'],
  onDone: (text: string, form: HTMLFormElement) => void,
): { busy: boolean; error?: string; onSubmit(event: SubmitEvent): void } {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const [call] = useState(idempotentCalls);
  const onSubmit = (event: SubmitEvent): void => {
    event.preventDefault();
    if (state.busy) return;
    const form = event.currentTarget as HTMLFormElement;
    // The browser takes spaces for a value.
    const blank = [...form.querySelectorAll<HTMLInputElement>('[required]')].find(({ value }) => !value.trim());
    if (blank) {
      blank.focus();
      const name = blank.ariaLabel ?? blank.labels?.[0]?.querySelector('span')?.firstChild?.textContent ?? 'This';
      setState({ busy: false, error: `${name.trim()} cannot be blank.` });
      return;
    }
    const filled = [...new FormData(form)].filter(([, value]) => typeof value === 'string' && value.trim());
    setState({ busy: true });
    perform(call, Object.fromEntries(filled as string[][])).then(
      (text) => {
        setState({ busy: false });
        onDone(text, form);
      },
      (error) => {
        setState({ busy: false, error: messageOf(error) });
        if (!form.isConnected) tell(messageOf(error), true);
      },
    );
  };
  return { ...state, onSubmit };
}

export function submitOnEnter(event: KeyboardEvent): void {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey))
    (event.currentTarget as HTMLFormElement).requestSubmit();
}

export function ActionButton({ action, small }: { action: Action; small?: boolean }): JSX.Element | null {
  const [busy, setBusy] = useState(false);
  const [call] = useState(idempotentCalls);
  if (!useAllowed(action.requires)) return null;
  const act = (): void => {
    if (action.form) ask(action);
    if (action.form || busy) return;
    setBusy(true);
    void action
      .perform(call, {})
      .then(tell, (error) => tell(messageOf(error), true))
      .then(() => setBusy(false));
  };
  return (
    <button type="button" class={`${action.look ?? ''} ${small ? 'small' : ''}`} aria-busy={busy} onClick={act}>
      {action.label}
    </button>
  );
}

function Form({ action }: { action: Action }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = (): void => dialog.current?.close();
  const { title, body, submit = action.label } = action.form ?? {};
  const draftKey = `${title} ${action.about}`;
  const discard = (): void => {
    dropDraft(draftKey);
    close();
  };
  const { busy, error, onSubmit } = useSubmit(action.perform, (text) => {
    discard();
    tell(text);
  });
  useLayoutEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>('textarea, input')?.focus();
    return keepDraft(draftKey, dialog.current?.querySelector('form') as HTMLFormElement);
  }, []);
  return (
    <dialog
      ref={dialog}
      aria-labelledby="dialog-title"
      onClose={() => asking.value === action && asking.set(undefined)}
    >
      <form onSubmit={onSubmit} onKeyDown={submitOnEnter}>
        <header>
          <h2 id="dialog-title">{title}</h2>
          <IconButton icon="close" class="quiet" label="Close" onClick={close} />
        </header>
        {body}
        <Problem message={error} />
        <footer>
          <button type="button" onClick={discard}>
            Cancel
          </button>
          <button type="submit" class={action.look === 'danger' ? 'primary danger' : 'primary'} aria-busy={busy}>
            {submit}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

export function Overlays(): JSX.Element {
  const action = useStore(asking);
  const shown = useStore(toast);
  return (
    <>
      {action && <Form key={action} action={action} />}
      <div class="toasts" role="status">
        {shown && <p class={shown.failed ? 'toast bad' : 'toast'}>{shown.text}</p>}
      </div>
    </>
  );
}

// What was typed in a dialog that was closed without Cancel, for when it is opened again.
import { onUserLeft } from '../data/personal';

type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

/** A tick is a consent, which is given afresh each time. */
const KEPT = ':is(textarea, select, input:not([type=checkbox], [type=radio], [type=file], [type=password]))[name]';

const drafts = new Map<string, Map<string, string>>();
onUserLeft(() => drafts.clear());

export function dropDraft(key: string): void {
  drafts.delete(key);
}

/** Puts a form's draft back, and keeps it up to date until the function that this returns is called. */
export function keepDraft(key: string, form: HTMLFormElement): () => void {
  const draft = drafts.get(key) ?? new Map<string, string>();
  drafts.set(key, draft);
  const waiting = new Map(draft);
  // Some fields and choices appear only once the plane has answered, or once another field is set.
  const fill = (): void => {
    for (const control of form.querySelectorAll<Control>(KEPT)) {
      const value = waiting.get(control.name);
      const lacksChoice = control instanceof HTMLSelectElement && ![...control.options].some((o) => o.value === value);
      if (value === undefined || lacksChoice) continue;
      waiting.delete(control.name);
      control.value = value;
      for (const type of ['input', 'change']) control.dispatchEvent(new Event(type, { bubbles: true }));
    }
  };
  const note = (control: Control): void => void (control.matches(KEPT) && draft.set(control.name, control.value));
  const observer = new MutationObserver(fill);
  observer.observe(form, { childList: true, subtree: true });
  form.addEventListener('input', ({ target }) => note(target as Control));
  fill();
  return () => {
    observer.disconnect();
    // Text that was read from a file came with no event.
    for (const area of form.querySelectorAll('textarea')) if (area.value !== area.defaultValue) note(area);
  };
}

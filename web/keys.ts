import { newRun } from './runs/launch';
import { ask } from './ui/dialog';

function move(by: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')];
  const at = rows.indexOf(document.activeElement as HTMLElement);
  rows[at < 0 ? 0 : at + by]?.focus();
}

const SHORTCUTS: Record<string, () => void> = {
  j: () => move(1),
  k: () => move(-1),
  n: () => ask(newRun),
  '/': () => document.querySelector<HTMLElement>('input[type=search]')?.focus(),
};

export function onShortcut(event: KeyboardEvent): void {
  const act = SHORTCUTS[event.key];
  const isTyping =
    (event.target as Element).closest('input, textarea, select') || document.querySelector('dialog[open]');
  if (!act || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
}

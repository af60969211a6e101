import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { MAX } from '../../core/limits';
import { linkWith } from '../router';

const PAUSE_MS = 250;

/** Puts what is typed in the address, as one entry of the history. */
export function SearchBox({ value }: { value: string }): JSX.Element {
  const box = useRef<HTMLInputElement>(null);
  const timer = useRef<number | undefined>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  useEffect(() => {
    if (box.current && timer.current === undefined && box.current.value.trim() !== value) box.current.value = value;
  }, [value]);
  const search = (): void => {
    timer.current = undefined;
    const link = linkWith({ search: box.current?.value.trim(), before: undefined });
    if (value) location.replace(link);
    else location.assign(link);
  };
  return (
    <input
      ref={box}
      type="search"
      class="search"
      aria-label="Search runs"
      placeholder="Search prompts, ids, paths…"
      maxLength={MAX.idBytes}
      onInput={() => {
        clearTimeout(timer.current);
        timer.current = window.setTimeout(search, PAUSE_MS);
      }}
    />
  );
}

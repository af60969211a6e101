/** Where a person was on a page: how far down, and on which link. */
export interface Position {
  top: number;
  link?: string;
}

const LOADING_MS = 10_000;

let restoring: AbortController | undefined;

export function currentPosition(): Position {
  return { top: scrollY, link: document.activeElement?.closest('main a')?.getAttribute('href') ?? undefined };
}

export function stopRestoring(): void {
  restoring?.abort();
}

/** A view fills in piece by piece, so the position is held until it has had time to load, or the person moves. */
export function restore({ top, link }: Position): void {
  restoring = new AbortController();
  const signal = AbortSignal.any([restoring.signal, AbortSignal.timeout(LOADING_MS)]);
  const observer = new ResizeObserver(apply);
  const changes = new MutationObserver(apply);
  let focused: HTMLElement | null = null;
  function apply(): void {
    scrollTo(0, top);
    if (focused || !link) return;
    focused = document.querySelector(`main a[href="${CSS.escape(link)}"]`);
    focused?.focus({ preventScroll: true });
  }
  observer.observe(document.body);
  changes.observe(document.body, { childList: true, subtree: true });
  for (const type of ['wheel', 'touchstart', 'pointerdown', 'keydown', 'input'])
    window.addEventListener(type, stopRestoring, { signal, passive: true, capture: true });
  signal.addEventListener('abort', () => {
    observer.disconnect();
    changes.disconnect();
  });
}

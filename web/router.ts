import { onUserLeft } from './data/personal';
import { Store } from './data/store';
import { currentPosition, type Position, restore, stopRestoring } from './scroll';

export interface Route {
  section: string;
  id?: string;
  query: URLSearchParams;
}

function parse(): Route {
  const [path = '', query] = location.hash.replace(/^#\/?/, '').split('?');
  const [section, id] = path.split('/');
  return { section: section || 'runs', id: id || undefined, query: new URLSearchParams(query) };
}

export const route = new Store(parse());

/** Where the person left each address, and the address at which they last had each view. */
const positions = new Map<string, Position>();
const addresses = new Map<string, string>();
let isReturning = false;

const viewOf = ({ section, id }: Route): string => `#/${section}${id ? `/${id}` : ''}`;
const addressOf = (at: Route): string => `${viewOf(at)}${at.query.size ? `?${at.query}` : ''}`;

onUserLeft(() => {
  positions.clear();
  addresses.clear();
  history.replaceState(null, '', location.pathname);
  route.set(parse());
});

function arrive(): void {
  const [from, to] = [route.value, parse()];
  stopRestoring();
  positions.set(addressOf(from), currentPosition());
  addresses.set(viewOf(from), addressOf(from));
  // Only an entry of the history that has been shown before has a state.
  const position = (isReturning || history.state) && positions.get(addressOf(to));
  isReturning = false;
  history.replaceState({}, '');
  route.set(to);
  if (position) restore(position);
  else if (viewOf(from) !== viewOf(to) || from.query.get('before') !== to.query.get('before')) scrollTo(0, 0);
}

export function startRouter(): void {
  route.set(parse());
  // The browser would scroll before the view has loaded.
  history.scrollRestoration = 'manual';
  if (history.state?.top) restore(history.state);
  history.replaceState({}, '');
  window.addEventListener('hashchange', arrive);
  window.addEventListener('beforeunload', () => history.replaceState(currentPosition(), ''));
}

/** For a link back up to a view: it leads to the filters, the page and the position that the person left there. */
export function linkBackTo(view: string): { href: string; onClick(event: MouseEvent): void } {
  return {
    href: addresses.get(view) ?? view,
    onClick({ ctrlKey, metaKey, shiftKey }) {
      isReturning = !(ctrlKey || metaKey || shiftKey);
    },
  };
}

export function runLink(runId: string, tab?: string): string {
  return `#/runs/${runId}${tab ? `?tab=${tab}` : ''}`;
}

/** The present address with these changes to its query. */
export function linkWith(changes: Record<string, string | undefined>): string {
  const kept = Object.entries({ ...Object.fromEntries(route.value.query), ...changes }).filter(([, value]) => value);
  return addressOf({ ...route.value, query: new URLSearchParams(kept as string[][]) });
}

export function go(link: string): void {
  location.hash = link;
}

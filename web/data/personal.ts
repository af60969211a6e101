// What the page remembers of a person. It outlasts a sign-in that expires, and never reaches the next person.
import { getOrAdd } from '../../core/collections';
import { parseJson } from '../../core/json';
import { connection } from './live';
import { Store } from './store';

const PREFIX = 'metaprompt-saved:';
const OWNER_ITEM = `${PREFIX}owner`;

const forgetters: (() => void)[] = [];
const stores = new Map<string, SavedStore<unknown>>();
let lastUser: string | undefined;

/** `forget` is called when the person signs out, and before another is shown anything. */
export function onUserLeft(forget: () => void): void {
  forgetters.push(forget);
}

class SavedStore<Value> extends Store<Value> {
  constructor(
    private readonly item: string,
    private readonly empty: Value,
  ) {
    super(empty);
    this.load();
  }

  load(): void {
    super.set((parseJson(localStorage.getItem(this.item) ?? '') as Value | undefined) ?? this.empty);
  }

  override set(value: Value): void {
    super.set(value);
    const json = JSON.stringify(value);
    try {
      if (json === JSON.stringify(this.empty)) localStorage.removeItem(this.item);
      else localStorage.setItem(this.item, json);
    } catch {
      // When the browser's storage is full, the value lasts as long as the tab.
    }
  }
}

/** A value that is kept in this browser, and is the same in all of its tabs. */
export function saved<Value>(name: string, empty: Value): Store<Value> {
  return getOrAdd(stores, PREFIX + name, () => new SavedStore<unknown>(PREFIX + name, empty)) as Store<Value>;
}

function clearStorage(): void {
  for (const item of Object.keys(localStorage)) if (item.startsWith(PREFIX)) localStorage.removeItem(item);
  for (const store of stores.values()) store.load();
}

export function forgetUser(): void {
  clearStorage();
  for (const forget of forgetters) forget();
}

export function followUser(): void {
  window.addEventListener('storage', ({ key }) => stores.get(key ?? '')?.load());
  connection.subscribe(() => {
    const user = connection.value.you?.user;
    if (!user) return;
    // Another tab may have seen to the storage already, and the new person may have written to it since.
    if (localStorage.getItem(OWNER_ITEM) !== user) clearStorage();
    localStorage.setItem(OWNER_ITEM, user);
    if (lastUser && lastUser !== user) for (const forget of forgetters) forget();
    lastUser = user;
  });
}

import { plainCode } from '../../core/access/browser';
import { KEY_ITEM, send } from './api';
import { connection, signedOut } from './live';
import { forgetUser } from './personal';
import { Store } from './store';

const FLOW_ITEM = 'metaprompt-sign-in';

async function signIn(path: string, body: object): Promise<void> {
  localStorage.setItem(KEY_ITEM, (await send<{ key: string }>('POST', path, body)).key);
}

/** A code that was posted to the page. Any site can post one, so a person who is signed out has to accept it. */
export const offer = new Store<{ code: string; user: string } | undefined>(undefined);

export async function acceptOffer(): Promise<void> {
  await signIn('web/session', { code: offer.value?.code });
  offer.set(undefined);
}

/** A token is traded for a code at once, and is not kept. */
export async function signInWith(typed: string): Promise<void> {
  const token = typed.trim();
  if (!plainCode(token) && !/^[!-~]+$/.test(token))
    throw new Error('this is neither a code nor a token; a code is four groups of five characters');
  const code =
    plainCode(token) ??
    (await send<{ code: string }>('POST', 'web/codes', {}, { authorization: `Bearer ${token}` })).code;
  await signIn('web/session', { code });
}

export async function goToProvider(): Promise<void> {
  const { url, ...flow } = await send<{ url: string; state: string; verifier: string }>('POST', 'web/provider', {});
  sessionStorage.setItem(FLOW_ITEM, JSON.stringify({ ...flow, hash: location.hash }));
  location.assign(url);
}

/** Finishes a sign-in that this load of the page is part of: from `metaprompt open`, or back from the issuer. */
export async function finishSignIn(): Promise<void> {
  const handed = document.querySelector<HTMLMetaElement>('meta[name="sign-in-code"]')?.content;
  const query = new URLSearchParams(location.search);
  if (!handed && !query.has('state')) return;
  const flow = JSON.parse(sessionStorage.getItem(FLOW_ITEM) ?? '{}');
  sessionStorage.removeItem(FLOW_ITEM);
  // Also keeps a reload from posting the code again.
  history.replaceState(null, '', location.pathname + (handed ? location.hash : (flow.hash ?? '')));
  if (handed)
    return offer.set({ code: handed, ...(await send<{ user: string }>('POST', 'web/codes/user', { code: handed })) });
  if (query.get('state') !== flow.state) throw new Error('this sign-in did not begin in this tab; try again');
  if (query.has('error'))
    throw new Error(`your provider said: ${query.get('error_description') ?? query.get('error')}`);
  await signIn('web/provider/session', { code: query.get('code'), verifier: flow.verifier });
}

export async function signOut(): Promise<void> {
  await send('DELETE', 'web/session');
  localStorage.removeItem(KEY_ITEM);
  forgetUser();
  signedOut();
}

/** Whether to offer what only an owner may do. The plane decides all the same. */
export function controls({ owner }: { owner: string }): boolean {
  const { you } = connection.value;
  return !!you && (you.admin || you.user === owner);
}

export function isAdmin(): boolean {
  return !!connection.value.you?.admin;
}

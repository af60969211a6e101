import type { JSX } from 'preact';
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks';
import { messageOf } from '../core/errors';
import { type Connection, connect, connection } from './data/live';
import { acceptOffer, offer, signOut } from './data/session';
import { useStore } from './data/store';
import { Crons } from './fleet/crons';
import { PartyList, PartyPage } from './fleet/parties';
import { Queue } from './fleet/queue';
import { Spending } from './fleet/spending';
import { SwarmList, SwarmPage } from './fleet/swarms';
import { onShortcut } from './keys';
import { type Route, route } from './router';
import { RunPage } from './run/page';
import { RunList } from './runs/list';
import { Logo, Offer, SignIn } from './sign-in';
import { ToTemporal } from './temporal';
import { Overlays, tell } from './ui/dialog';
import { Icon, IconButton, type IconName } from './ui/icon';
import { Empty, Heading } from './ui/parts';
import { switchTheme } from './ui/theme';

const SECTIONS: { path: string; label: string; icon: IconName; show(at: Route): JSX.Element }[] = [
  {
    path: 'runs',
    label: 'Runs',
    icon: 'runs',
    show: ({ id, query }) => (id ? <RunPage runId={id} query={query} /> : <RunList query={query} />),
  },
  {
    path: 'swarms',
    label: 'Swarms',
    icon: 'swarms',
    show: ({ id }) => (id ? <SwarmPage swarmId={id} /> : <SwarmList />),
  },
  { path: 'queue', label: 'Queue', icon: 'queue', show: () => <Queue /> },
  { path: 'crons', label: 'Crons', icon: 'clock', show: () => <Crons /> },
  {
    path: 'parties',
    label: 'Parties',
    icon: 'parties',
    show: ({ id, query }) => (id ? <PartyPage partyId={id} query={query} /> : <PartyList query={query} />),
  },
  { path: 'spending', label: 'Spending', icon: 'spending', show: ({ query }) => <Spending query={query} /> },
];

function Away(): JSX.Element {
  return (
    <p class="away" role="alert">
      <Icon name="spinner" /> The plane is away. Runs go on, and this page reconnects by itself.
    </p>
  );
}

function Page({ at }: { at: Route }): JSX.Element {
  const [error] = useErrorBoundary((thrown) => reportError(thrown));
  const section = SECTIONS.find(({ path }) => path === at.section);
  if (at.section === 'temporal') return <ToTemporal path={at.query.get('path') ?? '/'} />;
  if (section && !error) return section.show(at);
  return (
    <>
      <Heading title={error ? 'This view has failed' : 'No such page'} />
      <Empty icon="alert" title={error ? messageOf(error) : 'Nothing is at this address'}>
        {error ? 'Reload the page, or' : 'Check the link, or'} go to <a href="#/runs">the runs</a>.
      </Empty>
    </>
  );
}

function Shell({ state, you }: Required<Connection>): JSX.Element {
  const at = useStore(route);
  const place = `${at.section}/${at.id}`;
  const main = useRef<HTMLElement>(null);
  const firstPlace = useRef<string | undefined>(place);
  // As after a page load, a keyboard goes on from the top of what is new.
  useEffect(() => {
    if (firstPlace.current === place) return;
    firstPlace.current = undefined;
    main.current?.focus({ preventScroll: true });
  }, [place]);
  useEffect(() => {
    document.addEventListener('keydown', onShortcut);
    return () => document.removeEventListener('keydown', onShortcut);
  }, []);

  return (
    <div class="shell">
      <header class="side">
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <a class="brand" href="#/runs">
          <Logo /> Metaprompt
        </a>
        <nav aria-label="Sections">
          {SECTIONS.map(({ path, label, icon }) => (
            <a key={path} href={`#/${path}`} aria-current={path === at.section ? 'page' : undefined}>
              <Icon name={icon} /> {label}
            </a>
          ))}
        </nav>
        <div class="you">
          <span
            class={`dot ${state === 'live' ? 'good' : 'held'}`}
            role="img"
            aria-label={state === 'live' ? 'Live' : 'Reconnecting'}
          />
          <span class="name" title={you.admin ? 'An admin' : undefined}>
            {you.user}
          </span>
          <IconButton
            icon="theme"
            class="quiet"
            label="Switch between light and dark"
            title="Light or dark"
            onClick={switchTheme}
          />
          <IconButton
            icon="leave"
            class="quiet"
            label="Sign out"
            title="Sign out"
            onClick={() => signOut().catch((error) => tell(messageOf(error), true))}
          />
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {state === 'away' && <Away />}
        <Page key={place} at={at} />
      </main>
      <Overlays />
    </div>
  );
}

/** `problem` is why the sign-in that this load was part of has failed. */
export function App({ problem }: { problem?: string }): JSX.Element {
  const { state, you } = useStore(connection);
  const unseen = useRef(problem);
  useEffect(() => {
    if (you && unseen.current) tell(unseen.current, true);
    if (you) unseen.current = undefined;
  }, [you]);
  const offered = useStore(offer);
  // From a person who is signed in, the plane accepts only their own code, which renews the sign-in.
  useEffect(() => {
    if (you && offered)
      acceptOffer().then(connect, (error) => {
        offer.set(undefined);
        tell(messageOf(error), true);
      });
  }, [!!you]);
  if (state === 'signed-out' && offered) return <Offer user={offered.user} />;
  if (state === 'signed-out') return <SignIn problem={unseen.current} />;
  if (you) return <Shell key={you.user} state={state} you={you} />;
  return (
    <main class="sign-in">
      <Logo />
      <h1 class="unseen">Metaprompt</h1>
      {state === 'away' && <Away />}
    </main>
  );
}

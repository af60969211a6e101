import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { cost } from '../../core/budgets/cost';
import { MINUTE_MS } from '../../core/duration';
import { lastWordsOf } from '../../core/runs/title';
import type { Answer, Run } from '../../mcp-gateway/tool-types';
import { call } from '../data/api';
import { connection } from '../data/live';
import { useTool } from '../data/use-tool';
import { runLink } from '../router';
import { dismiss } from '../runs/actions';
import { about, LIMITS, type Need, Needs, NeedsYou } from '../runs/needs';
import { Facts } from '../ui/parts';
import { When } from '../ui/time';

/** After this long away from the home screen, a person has come back, and the news starts anew. */
const VISIT_GAP_MS = 30 * MINUTE_MS;

type Digest = Answer<'run.digest'>;

const visitItem = (): string => `metaprompt-visit ${connection.value.you?.user}`;

/** Where the news of this visit starts. Each look moves the plane's mark, and a reload must not empty the news. */
function sinceOfVisit(): number | undefined {
  const { since, at = 0 } = JSON.parse(sessionStorage.getItem(visitItem()) ?? '{}');
  return Date.now() - at < VISIT_GAP_MS ? since : undefined;
}

function noteLook(since: number, until: number): void {
  sessionStorage.setItem(visitItem(), JSON.stringify({ since, at: Date.now() }));
  // If the call is lost, the next visit only shows more.
  call('run.seen', { until }).catch(() => {});
}

function Tally({ digest, onClear }: { digest: Digest; onClear(): void }): JSX.Element | null {
  const { since, succeeded, failed, cancelled, landed, live, costUsd, unpricedTokens } = digest;
  if (succeeded + failed + cancelled + landed + live + costUsd + unpricedTokens === 0) return null;
  return (
    <section class="tally" aria-labelledby="tally">
      <header>
        <h2 id="tally">Since you last looked</h2>
        <When at={since} />
        <button type="button" class="quiet small" onClick={onClear}>
          Start from now
        </button>
      </header>
      <Facts
        look="tiles"
        of={{ succeeded, failed, cancelled: cancelled || undefined, landed, 'at work': live, cost: cost(digest) }}
      />
    </section>
  );
}

function resultOf(run: Run, since: number): Need {
  return {
    ...about(run),
    state: (run.endedAt ?? 0) > since ? 'new' : 'not reviewed',
    detail: lastWordsOf(run),
    diffLink: runLink(run.id, 'diff'),
    actions: [dismiss(run)],
  };
}

/** The top of the home screen: what has happened, what needs the person, and what is ready for review. */
export function Overview(): JSX.Element {
  const [since, setSince] = useState(sinceOfVisit);
  const [all, showAll] = useState(false);
  const { value: digest } = useTool('run.digest', { since, limit: all ? LIMITS.all : LIMITS.few }, ['runs']);
  const swarms = useTool('swarm.list', { mine: true }, ['swarms']).value ?? [];
  const startFrom = (from: number, until: number): void => {
    setSince(from);
    noteLook(from, until);
  };
  useEffect(() => {
    if (digest && !document.hidden) startFrom(digest.since, digest.until);
    else if (digest) setSince(digest.since);
  }, [!digest]);
  return (
    <>
      {digest && <Tally digest={digest} onClear={() => startFrom(digest.until, digest.until)} />}
      <NeedsYou paused={swarms.filter(({ status }) => status === 'paused')} />
      {digest && (
        <Needs
          heading="Ready for review"
          needs={digest.ready.map((run) => resultOf(run, digest.since))}
          total={digest.readyTotal}
          all={all}
          onShowAll={() => showAll(true)}
        />
      )}
    </>
  );
}

import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { PartyEvent } from '../../core/parties/party';
import { counted } from '../../core/text';
import type { Party } from '../../mcp-gateway/tool-types';
import { call } from '../data/api';
import { useLive } from '../data/use-tool';
import { runLink } from '../router';
import { useTitles } from '../runs/use-titles';
import { escapeBidi, readable } from '../ui/format';
import { Empty, Loaded } from '../ui/parts';
import { When } from '../ui/time';
import { Composer } from './composer';

const PAGE = 200;

export const isRun = (who: string): boolean => who.startsWith('run_');

/** The last `wanted` events or more. Only those that are new are fetched. */
async function readEvents(party: Party, known: PartyEvent[], wanted: number): Promise<PartyEvent[]> {
  const first = Math.max(1, party.lastSeq - wanted + 1);
  const events = [known, party.log].find(([oldest]) => oldest && oldest.seq <= first)?.slice() ?? [];
  for (let since = events.at(-1)?.seq ?? first - 1; since < party.lastSeq; since = events.at(-1)?.seq ?? since) {
    const page = await call('coord.inbox', { partyId: party.id, since });
    if (page.length === 0) break;
    events.push(...page);
  }
  return events;
}

export function Conversation({ partyId }: { partyId: string }): JSX.Element {
  const [wanted, setWanted] = useState(PAGE);
  const known = useRef<PartyEvent[]>([]);

  const reading = useLive(`${partyId} ${wanted}`, [`party:${partyId}`], async () => {
    const party = await call('party.get', { partyId });
    known.current = await readEvents(party, known.current, wanted);
    return { party, events: known.current };
  });
  const titleFor = useTitles(known.current.map(({ from }) => from).filter(isRun));
  const nameOf = (who: string): JSX.Element =>
    isRun(who) ? (
      <a class="name" href={runLink(who)}>
        {titleFor(who)}
      </a>
    ) : (
      <strong>{escapeBidi(who)}</strong>
    );
  return (
    <Loaded from={reading}>
      {({ party: { members, closed }, events }) => (
        <div class="card conversation">
          <p class="note">
            {counted(members.length, 'member')}
            {closed && '. This party is closed.'}
          </p>
          {events.length === 0 ? (
            <Empty icon="parties" title="Nobody has said anything">
              The posts, signals, barriers and handoffs of this party's agents show up here.
            </Empty>
          ) : (
            // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
            <section class="events" aria-label="Conversation" tabIndex={0}>
              <ol>
                {(events[0]?.seq ?? 1) > 1 && (
                  <li>
                    <button type="button" class="small" onClick={() => setWanted(events.length + PAGE)}>
                      Show earlier
                    </button>
                  </li>
                )}
                {events.map(({ seq, at, type, from, name, body }) => (
                  <li key={seq}>
                    <header>
                      {nameOf(from)}{' '}
                      {type !== 'post' && (
                        <span class="tag">
                          {type} {name && escapeBidi(name)}
                        </span>
                      )}{' '}
                      <When at={at} />
                    </header>
                    {body !== null && <pre class={typeof body === 'string' ? 'said' : undefined}>{readable(body)}</pre>}
                  </li>
                ))}
              </ol>
            </section>
          )}
          {!closed && <Composer partyId={partyId} />}
        </div>
      )}
    </Loaded>
  );
}

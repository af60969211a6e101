import type { PartyEvent } from '../../core/parties/party';
import { NOTIFY_CHANNEL, type Queryable } from '../database';
import { topics } from '../wakeups';
import { partyClosed } from './parties';

export type NewEvent = Omit<PartyEvent, 'seq' | 'at'>;
export type Stamp = Pick<PartyEvent, 'seq' | 'at'>;

/** A notification holds under 8,000 bytes, and escapes can double an event's size. */
const MOST_ANNOUNCED_BYTES = 3000;
const AT = '(extract(epoch from at) * 1000)::bigint as at';

/**
 * The party's row hands out the numbers and stays locked until the commit, so events become
 * visible in the order of their numbers, with no gaps. It is one statement, to keep that lock short.
 */
export async function appendEvent(
  db: Queryable,
  partyId: string,
  { type, from, name, body }: NewEvent,
): Promise<Stamp> {
  const announced = [topics.events(partyId), ...(type === 'signal' && name ? [topics.signal(partyId, name)] : [])];
  const whole = JSON.stringify({ type, from, name, body });
  const news = Buffer.byteLength(whole) <= MOST_ANNOUNCED_BYTES ? whole : null;
  const [stamp] = await db.query<Stamp>(
    `with party as (update parties set last_event = last_event + 1, last_event_at = clock_timestamp()
       where id = $1 and not closed returning last_event),
       event as (insert into party_events (party_id, seq, type, sender, name, body)
         select $1, last_event, $2, $3, $4, $5 from party returning seq, ${AT})
     select seq, at, pg_notify('${NOTIFY_CHANNEL}', json_build_object(
       'topic', topic, 'news', json_build_object('seq', seq, 'at', at, 'event', $7::text))::text)
     from event, unnest($6::text[]) topic`,
    [partyId, type, from, name, JSON.stringify(body), announced, news],
  );
  if (!stamp) throw partyClosed(partyId);
  return { seq: stamp.seq, at: stamp.at };
}

/** The event that an announcement carries, which spares each of its waiters a query. */
export function announcedEvent(news: unknown): PartyEvent | undefined {
  const { event, ...stamp } = (news ?? {}) as Stamp & { event?: string };
  return event ? { ...stamp, ...JSON.parse(event) } : undefined;
}

/** At most this many events, and beyond the first only as many as fit in `bytes`. */
export interface Page {
  limit: number;
  bytes: number;
}

export interface Reading {
  events: PartyEvent[];
  closed: boolean;
}

type Row = Omit<PartyEvent, 'body'> & { body?: string; closed: boolean };

/** `choice` is SQL of ours: the rest of a condition, and `order` a direction. */
async function read(db: Queryable, choice: string, order: 'asc' | 'desc', values: unknown[]): Promise<Reading> {
  const rows = await db.query<Row>(
    `select closed, page.seq, ${AT}, type, sender as "from", name, body from parties left join (
       select *, sum(octet_length(body)) over (order by seq ${order}) - octet_length(body) as before
       from party_events where party_id = $1 ${choice} order by seq ${order} limit $2) page on before < $3
     where id = $1 order by page.seq`,
    values,
  );
  return {
    closed: rows[0]?.closed ?? false,
    events: rows.flatMap(({ closed: _, body, ...event }) => (body ? { ...event, body: JSON.parse(body) } : [])),
  };
}

export function eventsAfter(db: Queryable, partyId: string, since: number, { limit, bytes }: Page): Promise<Reading> {
  return read(db, 'and seq > $4::bigint', 'asc', [partyId, limit, bytes, since]);
}

export function firstSignalAfter(db: Queryable, partyId: string, since: number, name: string): Promise<Reading> {
  return read(db, `and seq > $4::bigint and type = 'signal' and name = $5`, 'asc', [partyId, 1, 1, since, name]);
}

export async function newestEvents(db: Queryable, partyId: string, { limit, bytes }: Page): Promise<PartyEvent[]> {
  return (await read(db, '', 'desc', [partyId, limit, bytes])).events;
}

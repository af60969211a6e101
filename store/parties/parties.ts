import type { PartyAccess } from '../../core/access/callers';
import { Refusal } from '../../core/errors';
import { MAX } from '../../core/limits';
import type { Member } from '../../core/parties/party';
import type { Queryable, Transaction } from '../database';
import { topics } from '../wakeups';

export interface Party extends PartyAccess {
  id: string;
  parentPartyId?: string;
  closed: boolean;
}

export function partyClosed(id: string): Refusal {
  return new Refusal(409, `party ${id} is closed; it can still be read, and party.create makes a new one`);
}

export async function insertParty(
  transaction: Transaction,
  party: Pick<Party, 'id' | 'owner' | 'parentPartyId' | 'openers'>,
): Promise<void> {
  const sql = 'insert into parties (id, owner, parent_party_id, openers) values ($1, $2, $3, $4)';
  await transaction.query(sql, [party.id, party.owner, party.parentPartyId, party.openers]);
}

/** Adds members. Those who are members already keep their role. */
export async function addMembers(transaction: Transaction, partyId: string, members: readonly Member[]): Promise<void> {
  await transaction.query(
    'insert into party_members (party_id, subject, role) select $1, * from unnest($2::text[], $3::text[]) on conflict do nothing',
    [partyId, members.map(({ subject }) => subject), members.map(({ role }) => role)],
  );
}

/** A party, with the roles that it lists for these subjects. */
export function findParty(db: Queryable, id: string, subjects: readonly string[]): Promise<Party | undefined> {
  return db.first(
    `select id, owner, parent_party_id, openers, closed,
       array(select role from party_members where party_id = id and subject = any($2)) as roles
     from parties where id = $1`,
    [id, subjects],
  );
}

/** Keeps the party open until the transaction ends, and refuses if it is closed already. */
export async function holdOpen(transaction: Transaction, id: string): Promise<void> {
  const open = await transaction.query('select from parties where id = $1 and not closed for no key update', [id]);
  if (open.length === 0) throw partyClosed(id);
}

/** Has the party's workflow look at it again, and starts that workflow if it has ended. */
export function wakeParty(transaction: Transaction, { id, owner }: Pick<Party, 'id' | 'owner'>): void {
  transaction.send({
    workflowId: id,
    start: { type: 'party', summary: `party of ${owner}`, attributes: { MetapromptOwner: owner } },
    signal: 'partyChanged',
    argument: null,
  });
}

export async function closeParty(transaction: Transaction, party: Party): Promise<void> {
  await transaction.query('update parties set closed = true where id = $1', [party.id]);
  transaction.notify(topics.closed(party.id));
  wakeParty(transaction, party);
}

/** Adds a member, or changes one's role. Returns whether anything changed. */
export async function setMember(
  transaction: Transaction,
  partyId: string,
  { subject, role }: Member,
): Promise<boolean> {
  const others = await transaction.number('select count(*) from party_members where party_id = $1 and subject <> $2', [
    partyId,
    subject,
  ]);
  if (others >= MAX.members)
    throw new Refusal(409, `a party has at most ${MAX.members} members; add a group, or make another party`);
  return transaction.exists(
    `insert into party_members (party_id, subject, role) values ($1, $2, $3)
     on conflict (party_id, subject) do update set role = $3, by_share = false
     where party_members.role <> $3 or party_members.by_share returning 1`,
    [partyId, subject, role],
  );
}

export function findMembers(db: Queryable, partyId: string): Promise<Member[]> {
  return db.query('select subject, role from party_members where party_id = $1 order by seq', [partyId]);
}

/** Someone who is not an admin. A run has no `owner`, as it does not stand for its owner in a party. */
export interface PartyReader {
  owner?: string;
  runId?: string;
  subjects: string[];
}

/** SQL for the parties in which a reader has a role. It takes `readerValues` as $1 to $3. */
export const READABLE_PARTY = `($1::text[] is null or parties.owner = $2 or $3 = any(parties.openers)
  or parties.id in (select party_id from party_members where subject = any($1)))`;

export function readerValues(reader: PartyReader | undefined): unknown[] {
  return [reader?.subjects, reader?.owner, reader?.runId];
}

export interface PartyDetails {
  id: string;
  owner: string;
  parentPartyId?: string;
  closed: boolean;
  createdAt: number;
  lastSeq: number;
  /** The first run that was in it. */
  firstRunId?: string;
  members: Member[];
  artifacts: Record<string, { bytes: number; contentType?: string }>;
}

const DETAILS = `id, owner, parent_party_id, closed, created_at, last_event as last_seq,
  (select substr(subject, 5) from party_members where party_id = id and subject like 'run:%' order by seq limit 1) as first_run_id,
  (select coalesce(json_agg(json_build_object('subject', subject, 'role', role) order by seq), '[]')
   from party_members where party_id = id) as members,
  (select json_strip_nulls(coalesce(json_object_agg(name,
     json_build_object('bytes', octet_length(bytes), 'contentType', content_type) order by name), '{}'))
   from artifacts where party_id = id) as artifacts`;

export function getPartyDetails(db: Queryable, id: string): Promise<PartyDetails> {
  return db.one(`select ${DETAILS} from parties where id = $1`, [id]);
}

/** Newest first, or with `withEvents` by their latest event. `cursor` is the id of the last party of the page before. */
export function listParties(
  db: Queryable,
  reader: PartyReader | undefined,
  {
    limit,
    cursor,
    parentPartyId,
    withEvents,
  }: { limit: number; cursor?: string; parentPartyId?: string; withEvents?: boolean },
): Promise<PartyDetails[]> {
  const key = withEvents ? 'last_event_at, seq' : 'seq';
  return db.query(
    `select ${DETAILS} from parties where ${READABLE_PARTY}
       and ($4::text is null or (${key}) < (select ${key} from parties where id = $4))
       and ($5::text is null or parent_party_id = $5) ${withEvents ? 'and last_event_at is not null' : ''}
     order by ${withEvents ? 'last_event_at desc,' : ''} seq desc limit $6`,
    [...readerValues(reader), cursor, parentPartyId, limit],
  );
}

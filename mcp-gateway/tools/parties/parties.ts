import { z } from 'zod';
import { ownSubject } from '../../../core/access/callers';
import { newId } from '../../../core/host/ids';
import { MAX } from '../../../core/limits';
import { idempotencyKey } from '../../../core/runs/launch';
import { id, strict } from '../../../core/schema';
import { partyFor, partyReaderOf } from '../../../services/access/guards';
import { transactOnce } from '../../../services/idempotency';
import {
  closeParty,
  getPartyDetails,
  holdOpen,
  insertParty,
  listParties,
  setMember,
  wakeParty,
} from '../../../store/parties/parties';
import { defineTool, type ToolCall } from '../../mcp/tool';
import { knownSubject, subject } from '../access/subjects';
import { effect } from '../runs/views';
import { partyView, role, viewParties } from './views';

const SHOWN_LOG = { limit: MAX.shownEvents, bytes: 1 << 20 };
const LISTED_LOG = { limit: 10, bytes: 8 << 10 };

const changedParty = partyView.and(z.object(effect));

async function show(call: ToolCall, partyId: string): Promise<z.infer<typeof partyView>> {
  const [party] = await viewParties(call, [await getPartyDetails(call.database, partyId)], SHOWN_LOG);
  return party as z.infer<typeof partyView>;
}

export const partyTools = [
  defineTool({
    name: 'party.create',
    description: 'Make a party, with you as its coordinator.',
    access: 'anyone',
    input: strict({
      parentPartyId: id.optional().describe("The party to nest it in. Default: the calling run's party."),
      idempotencyKey,
    }),
    output: partyView,
    async handle({ parentPartyId }, call) {
      const { caller } = call;
      const { run } = caller;
      if (parentPartyId) await partyFor(call, parentPartyId, 'write');
      const party = {
        id: newId('party'),
        owner: caller.user,
        parentPartyId: parentPartyId ?? run?.partyId,
        openers: run ? [...run.ancestors, run.id] : [],
      };
      const partyId = await transactOnce(call, async (transaction) => {
        await insertParty(transaction, party);
        await setMember(transaction, party.id, { subject: ownSubject(caller), role: 'coordinator' });
        wakeParty(transaction, party);
        return party.id;
      });
      return show(call, partyId);
    },
  }),
  defineTool({
    name: 'party.get',
    description: `One party, with the last ${SHOWN_LOG.limit} events of its log. coord.inbox reads them all.`,
    access: 'anyone',
    readOnly: true,
    input: strict({ partyId: id }),
    output: partyView,
    handle: async ({ partyId }, call) => show(call, (await partyFor(call, partyId, 'read')).id),
  }),
  defineTool({
    name: 'party.list',
    description: `The parties in which you have a role, newest first, each with its last ${LISTED_LOG.limit} events.`,
    access: 'anyone',
    readOnly: true,
    input: strict({
      parentPartyId: id.optional().describe('Only those nested in this party.'),
      withEvents: z.boolean().optional().describe('Only those whose log is not empty, the latest event first.'),
      limit: z.int().min(1).max(1000).default(200),
      cursor: id.optional().describe('The id of the last party of the page before.'),
    }),
    output: z.array(partyView),
    async handle(filter, call) {
      if (filter.cursor) await partyFor(call, filter.cursor, 'read');
      const parties = await listParties(call.database, partyReaderOf(call.caller), filter);
      return viewParties(call, parties, LISTED_LOG);
    },
  }),
  defineTool({
    name: 'party.add',
    description: 'Give someone a role in a party, or change the one that they have. For coordinators.',
    access: 'anyone',
    input: strict({ partyId: id, subject, role }),
    output: changedParty,
    async handle({ partyId, subject, role }, call) {
      const party = await partyFor(call, partyId, 'manage');
      const member = { subject: await knownSubject(call.database, subject, ['subject']), role };
      const changed = await call.database.transaction(async (transaction) => {
        await holdOpen(transaction, partyId);
        wakeParty(transaction, party);
        return setMember(transaction, partyId, member);
      });
      return {
        ...(await show(call, partyId)),
        noEffect: changed ? undefined : `${member.subject} had this role already`,
      };
    },
  }),
  defineTool({
    name: 'party.close',
    description: 'Close a party for good. It refuses writes, ends its waits and stays readable. Its runs go on.',
    access: 'anyone',
    input: strict({ partyId: id }),
    output: changedParty,
    async handle({ partyId }, call) {
      const party = await partyFor(call, partyId, 'manage');
      if (!party.closed) await call.database.transaction((transaction) => closeParty(transaction, party));
      return { ...(await show(call, partyId)), noEffect: party.closed ? `${partyId} was closed already` : undefined };
    },
  }),
];

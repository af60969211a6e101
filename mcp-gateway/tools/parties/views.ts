import { z } from 'zod';
import { EVENT_TYPES, type Member, runIdOf } from '../../../core/parties/party';
import { id } from '../../../core/schema';
import { fullTitles } from '../../../services/runs/titles';
import { newestEvents, type Page } from '../../../store/parties/events';
import type { PartyDetails } from '../../../store/parties/parties';
import type { ToolCall } from '../../mcp/tool';

export const ownPartyId = id.optional().describe("Default: the calling run's party.");
export const role = z.enum(['coordinator', 'member', 'observer']);
export const memberView = z
  .object({ subject: z.string(), role, runId: z.string().optional() })
  .meta({ title: 'Member' });

export const eventView = z
  .object({
    seq: z.number(),
    at: z.number(),
    type: z.enum(EVENT_TYPES),
    from: z.string(),
    name: z.string().optional(),
    body: z.unknown(),
  })
  .meta({ title: 'Event' });

export const partyView = z
  .object({
    id: z.string(),
    title: z.string().optional().describe('That of its first run, if you can read the run.'),
    owner: z.string(),
    members: z.array(memberView),
    log: z.array(eventView),
    lastSeq: z.number(),
    artifacts: z.record(z.string(), z.object({ bytes: z.number(), contentType: z.string().optional() })),
    parentPartyId: z.string().optional(),
    closed: z.boolean().optional(),
    createdAt: z.number(),
  })
  .meta({ title: 'Party' });

export function viewMember(member: Member): z.infer<typeof memberView> {
  return { ...member, runId: runIdOf(member.subject) };
}

/** `log` says how many of each party's newest events to show. */
export async function viewParties(
  call: ToolCall,
  parties: PartyDetails[],
  log: Page,
): Promise<z.infer<typeof partyView>[]> {
  const titles = await fullTitles(
    call,
    parties.flatMap(({ firstRunId }) => firstRunId ?? []),
  );
  return Promise.all(
    parties.map(async ({ firstRunId = '', ...party }) => ({
      ...party,
      title: titles.get(firstRunId),
      members: party.members.map(viewMember),
      closed: party.closed || undefined,
      log: party.lastSeq ? await newestEvents(call.database, party.id, log) : [],
    })),
  );
}

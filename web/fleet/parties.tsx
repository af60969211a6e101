import type { JSX } from 'preact';
import type { Party } from '../../mcp-gateway/tool-types';
import { useFollowKeys, useTool } from '../data/use-tool';
import { Artifacts } from '../run/artifacts';
import { useTitles } from '../runs/use-titles';
import { escapeBidi, firstLine } from '../ui/format';
import { Choices, Empty, Heading, Loaded } from '../ui/parts';
import { Table } from '../ui/table';
import { When } from '../ui/time';
import { Conversation, isRun } from './conversation';

const LISTED = 20;

export function PartyPage({ partyId, query }: { partyId: string; query: URLSearchParams }): JSX.Element {
  const tab = query.get('tab') ?? '';
  const title = useTool('party.get', { partyId }).value?.title;
  return (
    <>
      <Heading title={firstLine(title) || 'Party'} id={partyId} above={{ Parties: '#/parties' }} />
      <Choices
        label="Views of this party"
        look="tabs"
        name="tab"
        chosen={tab}
        options={[
          ['', 'Conversation'],
          ['artifacts', 'Artifacts'],
        ]}
      />
      {tab === 'artifacts' ? <Artifacts partyId={partyId} /> : <Conversation partyId={partyId} />}
    </>
  );
}

export function PartyList({ query }: { query: URLSearchParams }): JSX.Element {
  const cursor = query.get('before') ?? undefined;
  const reading = useTool('party.list', { withEvents: true, limit: LISTED, cursor }, ['parties']);
  // Each party that is shown is followed, for its last words.
  const listed = reading.value ?? [];
  useFollowKeys(reading, listed.map(({ id }) => `party:${id}`).sort());
  const titleFor = useTitles(listed.flatMap(({ log }) => log.at(-1)?.from ?? []).filter(isRun));
  const showParty = ({ id, title, owner, log }: Party): JSX.Element => {
    const { from = '', body, type, name } = log.at(-1) ?? {};
    return (
      <>
        <a class="name whole-row" href={`#/parties/${id}`} data-row>
          {firstLine(title) || `A party of ${owner}`}
        </a>
        <p>
          {escapeBidi(titleFor(from))}:{' '}
          {firstLine(typeof body === 'string' ? body : `${type} ${name ?? JSON.stringify(body)}`)}
        </p>
      </>
    );
  };
  return (
    <>
      <Heading title="Parties" />
      <Loaded from={reading}>
        {(parties) =>
          parties.length === 0 ? (
            <Empty icon="parties" title="No conversations">
              Agents that work together share a party. Once one of them posts or signals, it is listed here.
            </Empty>
          ) : (
            <Table
              label="Parties"
              rows={parties}
              keyOf={({ id }) => id}
              columns={[
                { name: 'Party', look: 'main', show: showParty },
                { name: 'Owner', look: 'wide', show: ({ owner }) => owner },
                { name: 'Members', look: 'number wide', show: ({ members }) => members.length },
                { name: 'Events', look: 'number', show: ({ lastSeq }) => lastSeq },
                { name: 'Last', look: 'wide', show: ({ log }) => log[0] && <When at={log.at(-1)?.at ?? 0} /> },
              ]}
            />
          )
        }
      </Loaded>
      {reading.value?.length === LISTED && (
        <div class="actions">
          <a class="button" href={`#/parties?before=${reading.value.at(-1)?.id}`}>
            Older
          </a>
        </div>
      )}
    </>
  );
}

import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { level, rate, type Sample } from '../history.js';
import { useQuery } from '../hooks.js';
import { Card, Problem } from '../parts/basics.js';
import { Chart, type Line } from '../parts/chart.js';
import { ClientDetail, ClientLink, type ClientName, nameOf, State } from '../parts/client-detail.js';
import { Table } from '../parts/table.js';

const CHARTS: Readonly<Record<string, readonly Line[]>> = {
  Traffic: [
    { label: 'in/s', tone: 'first', read: rate('messages/received') },
    { label: 'out/s', tone: 'second', read: rate('messages/sent') },
  ],
  Clients: [
    { label: 'connected', tone: 'first', read: level('clients/connected') },
    { label: 'offline', tone: 'second', read: level('clients/disconnected') },
  ],
  Backlog: [{ label: 'queued', tone: 'first', read: level('messages/queued') }],
  Drops: [{ label: 'dropped/s', tone: 'danger', read: rate('publish/messages/dropped') }],
};

interface LeadersProps {
  readonly title: string;
  readonly by: 'queued' | 'dropped';
  readonly empty: string;
  onOpen(name: ClientName): void;
}

function Leaders({ title, by, empty, onOpen }: LeadersProps): JSX.Element {
  const { data, error } = useQuery('listClients', { sort: by, count: 5 }, 5000);
  return (
    <Card title={title}>
      <Problem text={error} />
      <Table
        rows={data?.clients.filter((client) => client[by] > 0)}
        keyOf={(client) => JSON.stringify(nameOf(client))}
        empty={empty}
        columns={{
          Client: (client) => <ClientLink client={client} onOpen={onOpen} />,
          State: ({ connected }) => <State connected={connected} />,
          Queued: ({ queued }) => queued,
          Dropped: ({ dropped }) => dropped,
        }}
      />
    </Card>
  );
}

export function OverviewPage({ samples }: { samples: readonly Sample[] }): JSX.Element {
  const [opened, open] = useState<ClientName | undefined>(undefined);
  return (
    <div class="columns">
      {Object.entries(CHARTS).map(([title, lines]) => (
        <Chart key={title} title={title} lines={lines} samples={samples} />
      ))}
      <Leaders title="Deepest queues" by="queued" empty="No client has messages waiting." onOpen={open} />
      <Leaders title="Most drops" by="dropped" empty="No client has lost a message." onOpen={open} />
      {opened && <ClientDetail name={opened} onClose={() => open(undefined)} />}
    </div>
  );
}

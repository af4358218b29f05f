import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { fromNow } from '../../../src/admin/durations.js';
import { call } from '../api.js';
import { useAction, useQuery, useSettled } from '../hooks.js';
import { Ago, Badge, Card, Notice, Problem, Text } from '../parts/basics.js';
import { ClientDetail, ClientLink, type ClientName, nameOf, State } from '../parts/client-detail.js';
import { Choice } from '../parts/forms.js';
import { PAGE_SIZE, Pager, Table } from '../parts/table.js';

const SHORT_PAGE = 10;
const STATES = [
  ['', 'All'],
  ['connected', 'Connected'],
  ['offline', 'Offline'],
] as const;
const ORDERS = [
  ['clientid', 'Client id'],
  ['queued', 'Deepest queue'],
  ['dropped', 'Most drops'],
] as const;

interface Search {
  readonly search: string;
  readonly connected: boolean | undefined;
  readonly sort: (typeof ORDERS)[number][0];
}

function ClientList({ search, onOpen }: { search: Search; onOpen(name: ClientName): void }): JSX.Element {
  const [offset, move] = useState(0);
  const { data, error } = useQuery('listClients', { ...search, offset, count: PAGE_SIZE });
  const hasVhosts = data?.clients.some(({ vhost }) => vhost !== '/');
  return (
    <>
      <Problem text={error} />
      <Table
        rows={data?.clients}
        keyOf={(client) => JSON.stringify(nameOf(client))}
        empty="No client matches."
        columns={{
          Client: (client) => <ClientLink client={client} onOpen={onOpen} />,
          State: ({ connected }) => <State connected={connected} />,
          Since: (client) => <Ago at={client.connectedSince ?? client.disconnectedSince} />,
          ...(hasVhosts && { Vhost: ({ vhost }: ClientName) => <Text value={vhost} /> }),
          User: ({ username }) => <Text value={username} />,
          Address: ({ address }) => <Text value={address} />,
          Subscriptions: ({ subscriptions }) => subscriptions,
          Queued: ({ queued }) => queued,
          Dropped: ({ dropped }) => dropped,
          'Last disconnect': ({ lastDisconnect }) => <Text value={lastDisconnect?.reason} />,
        }}
      />
      <Pager offset={offset} total={data?.totalCount} onMove={move} />
    </>
  );
}

function Disconnects({ search }: { search: string }): JSX.Element {
  const [offset, move] = useState(0);
  const { data, error } = useQuery('listDisconnects', { search, offset, count: SHORT_PAGE });
  return (
    <Card title="Latest disconnects">
      <Problem text={error} />
      <Table
        rows={data?.disconnects}
        keyOf={(row) => String(data?.disconnects.indexOf(row))}
        empty="None."
        columns={{
          When: ({ at }) => <Ago at={at} />,
          Client: ({ clientid }) => <Text value={clientid} />,
          Reason: ({ refused, reason }) => (
            <>
              {refused && <Badge tone="bad">refused</Badge>} <Text value={reason} />
            </>
          ),
        }}
      />
      <Pager offset={offset} total={data?.totalCount} size={SHORT_PAGE} onMove={move} />
    </Card>
  );
}

function Bans(): JSX.Element {
  const [offset, move] = useState(0);
  const { data, error } = useQuery('listBans', { offset, count: SHORT_PAGE });
  const { outcome, run } = useAction();
  return (
    <Card title="Bans">
      <Problem text={error} />
      <Notice outcome={outcome} />
      <Table
        rows={data?.bans}
        keyOf={({ type, value, prefix }) => JSON.stringify([type, value, prefix])}
        empty="Nobody is banned."
        columns={{
          Type: ({ type, prefix }) => (prefix ? `${type} prefix` : type),
          Value: ({ value }) => <Text value={value} />,
          Ends: ({ expiresAt }) => <time>{fromNow(expiresAt)}</time>,
          Reason: ({ reason }) => reason,
          '': ({ type, value, prefix }) => (
            <button
              type="button"
              class="plain danger"
              onClick={() => run(call('removeBan', { type, value, prefix }))}
            >
              Lift
            </button>
          ),
        }}
      />
      <Pager offset={offset} total={data?.totalCount} size={SHORT_PAGE} onMove={move} />
    </Card>
  );
}

export function ClientsPage(): JSX.Element {
  const [typed, type] = useState('');
  const [state, setState] = useState('');
  const [sort, setSort] = useState<Search['sort']>('clientid');
  const [opened, open] = useState<ClientName | undefined>(undefined);
  const search = {
    search: useSettled(typed),
    connected: state === '' ? undefined : state === 'connected',
    sort,
  };
  return (
    <>
      <Card title="Clients">
        <div class="row">
          <label class="grow">
            Search
            <input
              type="search"
              placeholder="Client id, user or address"
              onInput={(event) => type(event.currentTarget.value)}
            />
          </label>
          <Choice label="State" options={STATES} value={state} onChange={setState} />
          <Choice
            label="Order"
            options={ORDERS}
            value={sort}
            onChange={(value) => setSort(value as Search['sort'])}
          />
        </div>
        <ClientList key={JSON.stringify(search)} search={search} onOpen={open} />
      </Card>
      <div class="columns">
        <Disconnects key={search.search} search={search.search} />
        <Bans />
      </div>
      {opened && <ClientDetail name={opened} onClose={() => open(undefined)} />}
    </>
  );
}

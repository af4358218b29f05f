import type { JSX } from 'preact';
import { duration } from '../../../src/admin/durations.js';
import { MAX_PAGE_SIZE } from '../../../src/admin/names.js';
import type { Info } from '../history.js';
import { useQuery } from '../hooks.js';
import { Ago, Badge, Card, Facts, Problem, Text } from '../parts/basics.js';
import { Table } from '../parts/table.js';

function mebibytes(bytes = 0): string {
  return `${(bytes / 2 ** 20).toLocaleString(undefined, { maximumFractionDigits: 1 })} MiB`;
}

function factsOf({
  role,
  version,
  uptime,
  storage,
  database,
  stats,
}: Info): Record<string, string | undefined> {
  return {
    Role: role,
    Version: version,
    Uptime: duration(uptime),
    Storage: storage === 'memory' ? storage : `${storage} (${database})`,
    'Message memory': `${mebibytes(stats['memory/used'])} of ${mebibytes(stats['memory/limit'])}`,
    Subscriptions: stats['subscriptions/count']?.toLocaleString(),
    'Retained messages': stats['retained messages/count']?.toLocaleString(),
  };
}

function Bridges(): JSX.Element {
  const { data, error } = useQuery('listBridges', { count: MAX_PAGE_SIZE });
  return (
    <Card title="Bridges">
      <Problem text={error} />
      <Table
        rows={data?.bridges}
        keyOf={({ name }) => name}
        empty="No bridges are configured."
        columns={{
          Bridge: ({ name }) => <Text value={name} />,
          State: ({ connected }) => (
            <Badge tone={connected ? 'good' : 'bad'}>{connected ? 'connected' : 'down'}</Badge>
          ),
          Since: (bridge) => <Ago at={bridge.connectedSince ?? bridge.disconnectedSince} />,
          Remote: ({ remoteAddress }) => <Text value={remoteAddress} />,
          Queued: ({ queued }) => queued,
          Out: ({ forwardedOut }) => forwardedOut,
          In: ({ forwardedIn }) => forwardedIn,
          Dropped: ({ dropped }) => dropped,
          Error: ({ lastError }) => <Text value={lastError} />,
        }}
      />
    </Card>
  );
}

function Listeners(): JSX.Element {
  const { data, error } = useQuery('listListeners', { count: MAX_PAGE_SIZE });
  return (
    <Card title="Listeners">
      <Problem text={error} />
      <Table
        rows={data?.listeners}
        keyOf={({ name }) => name}
        empty="None."
        columns={{
          Address: ({ address, path }) => <Text value={address ?? path} />,
          Protocol: ({ protocol, tls }) => (tls ? `${protocol} over TLS` : protocol),
          'Mount point': ({ mountPoint }) => <Text value={mountPoint} />,
          Connections: ({ connections }) => connections,
        }}
      />
    </Card>
  );
}

export function BrokerPage({ info }: { info: Info | undefined }): JSX.Element {
  return (
    <>
      <div class="columns">
        <Card title="This broker">{info && <Facts facts={factsOf(info)} />}</Card>
        <Listeners />
      </div>
      <Bridges />
    </>
  );
}

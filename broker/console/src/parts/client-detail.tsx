import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { clientFacts } from '../../../src/admin/client-words.js';
import type { ArgumentsOf, ResultOf } from '../../../src/admin/commands/table.js';
import { call } from '../api.js';
import { type Action, useAction, useQuery } from '../hooks.js';
import { Badge, Facts, Notice, Problem, Text } from './basics.js';
import { Choice, Field, type FieldReader, Form, isConfirmed } from './forms.js';
import { Table } from './table.js';

const DURATIONS = [
  ['3600', '1 hour'],
  ['86400', '1 day'],
  ['604800', '1 week'],
  ['', 'Until lifted'],
] as const;

export type ClientName = Required<ArgumentsOf<'getClient'>>;
type Client = ResultOf<'getClient'>;

export function nameOf({ clientid, vhost, mountpoint }: ClientName): ClientName {
  return { clientid, vhost, mountpoint };
}

export function ClientLink({
  client,
  onOpen,
}: {
  client: ClientName;
  onOpen(name: ClientName): void;
}): JSX.Element {
  return (
    <button type="button" class="plain" onClick={() => onOpen(nameOf(client))}>
      <Text value={client.clientid} />
    </button>
  );
}

export function State({ connected }: { connected: boolean }): JSX.Element {
  return connected ? <Badge tone="good">connected</Badge> : <Badge>offline</Badge>;
}

function BanForm({ client, action }: { client: Client; action: Action }): JSX.Element {
  const { clientid, username, address } = client;
  const values = { clientid, username, address };
  const targets = [
    ['clientid', 'This client id'],
    ['username', 'Its user'],
    ['address', 'Its address'],
  ] as const;
  const ban = (field: FieldReader): Promise<boolean> => {
    const type = field('type') as keyof typeof values;
    const terms = { duration: Number(field('duration')) || undefined, reason: field('reason') || undefined };
    return action.run(call('addBan', { type, value: values[type] ?? '', ...terms }), 'Banned.');
  };
  return (
    <Form label="Ban" onSubmit={ban}>
      <Choice label="Ban" name="type" options={targets.filter(([type]) => values[type])} />
      <Choice label="For" name="duration" options={DURATIONS} />
      <Field label="Reason" name="reason" />
      <button type="submit" class="danger">
        Ban
      </button>
    </Form>
  );
}

function Details({ client, action }: { client: Client; action: Action }): JSX.Element {
  const name = nameOf(client);
  const deleteSession = (): unknown =>
    isConfirmed('Delete the subscriptions and queued messages of', client.clientid) &&
    action.run(call('deleteSession', { ...name, disconnect: true }), 'Session deleted.');
  return (
    <>
      <Facts facts={clientFacts(client)} />
      <Table
        rows={client.subscriptions}
        keyOf={({ filter }) => filter}
        empty="It has no subscriptions, so it gets no messages."
        columns={{
          Subscription: ({ filter }) => <Text value={filter} />,
          QoS: ({ qos }) => qos,
          Options: ({ noLocal, retainAsPublished }) =>
            [noLocal && 'no local', retainAsPublished && 'retain as published'].filter(Boolean).join(', '),
        }}
      />
      <div class="row">
        <button
          type="button"
          disabled={!client.connected}
          onClick={() => action.run(call('disconnectClient', name), 'Disconnected.')}
        >
          Disconnect
        </button>
        <button type="button" class="danger" onClick={deleteSession}>
          Delete session
        </button>
      </div>
      <BanForm client={client} action={action} />
    </>
  );
}

export function ClientDetail({ name, onClose }: { name: ClientName; onClose(): void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const { data: client, error } = useQuery('getClient', name);
  const action = useAction();
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label="Client" onClose={onClose}>
      <div class="stack">
        <div class="heading">
          <h2>
            <Text value={name.clientid} />
          </h2>
          <button type="button" onClick={() => dialog.current?.close()}>
            Close
          </button>
        </div>
        <Notice outcome={action.outcome} />
        <Problem text={error} />
        {client && <Details client={client} action={action} />}
      </div>
    </dialog>
  );
}

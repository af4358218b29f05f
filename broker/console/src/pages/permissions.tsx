import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { ArgumentsOf } from '../../../src/admin/commands/table.js';
import { MAX_PAGE_SIZE } from '../../../src/admin/names.js';
import { call } from '../api.js';
import { useAction, useQuery } from '../hooks.js';
import { Card, Notice, Problem, Text } from '../parts/basics.js';
import { Choice, Field, type FieldReader, Form, VhostChoice } from '../parts/forms.js';
import { GroupEditor } from '../parts/group-editor.js';
import { Users } from '../parts/users.js';

type Question = ArgumentsOf<'explainAccess'>;

const ACCESS = [
  ['read', 'Read'],
  ['write', 'Write'],
  ['subscribe', 'Subscribe'],
] as const;

/** It asks again after each change, so an edit shows its effect at once. */
function Explain({ vhost }: { vhost: string }): JSX.Element {
  const [question, ask] = useState<Question | undefined>(undefined);
  const { data, error } = useQuery('explainAccess', question && { ...question, vhost }, 10_000);
  const listeners = useQuery('listListeners', { count: MAX_PAGE_SIZE }, 60_000).data?.listeners ?? [];
  const check = (field: FieldReader): void =>
    ask({
      username: field('username') || undefined,
      clientid: field('clientid'),
      listener: field('listener') || undefined,
      access: field('access') as Question['access'],
      topic: field('topic'),
    });
  return (
    <Card title="Check access">
      <Form label="Check access" layout="stack" onSubmit={check}>
        <Field label="User" name="username" placeholder="anonymous" />
        <Field label="Client id" name="clientid" />
        {listeners.length > 1 && (
          <Choice label="Listener" name="listener" options={listeners.map(({ name }) => [name, name])} />
        )}
        <div class="row">
          <Choice label="Access" name="access" options={ACCESS} />
          <Field label="Topic" name="topic" required />
        </div>
        <button type="submit" class="primary">
          Check
        </button>
      </Form>
      <Problem text={error} />
      {data && (
        <p class={data.allowed ? 'notice good' : 'notice bad'} role="status">
          <b>{data.allowed ? 'Allowed' : 'Denied'}</b>
          <br />
          <Text value={data.because} />
        </p>
      )}
    </Card>
  );
}

function Groups({ vhost }: { vhost: string }): JSX.Element {
  const { data, error } = useQuery('listGroups', { vhost, count: MAX_PAGE_SIZE }, 10_000);
  const { outcome, run } = useAction();
  const [chosen, choose] = useState('');
  const names = data?.groups.map(({ name }) => name) ?? [];
  const shown = names.includes(chosen) ? chosen : names[0];
  const add = (field: FieldReader): Promise<boolean> =>
    run(call('addGroup', { vhost, group: field('group') }).then(() => choose(field('group'))));
  return (
    <Card title="Permission groups">
      <Problem text={error} />
      {data?.inForce === false && (
        <p class="notice">These groups decide nothing until [auth.permission_groups] is enabled.</p>
      )}
      <Form label="Add a group" onSubmit={add}>
        {shown !== undefined && (
          <Choice label="Group" options={names.map((name) => [name, name])} value={shown} onChange={choose} />
        )}
        <Field label="New group" name="group" required />
        <button type="submit">Add group</button>
      </Form>
      <Notice outcome={outcome} />
      {shown !== undefined && <GroupEditor key={shown} vhost={vhost} name={shown} />}
    </Card>
  );
}

export function PermissionsPage(): JSX.Element {
  const [vhost, setVhost] = useState('/');
  return (
    <>
      <VhostChoice value={vhost} onChange={setVhost} />
      <div class="columns aside">
        <Groups key={vhost} vhost={vhost} />
        <Explain vhost={vhost} />
        <Users vhost={vhost} />
      </div>
    </>
  );
}

import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { ADMINISTRATOR_TAG } from '../../../src/admin/names.js';
import { call } from '../api.js';
import { useAction, useQuery } from '../hooks.js';
import { Card, Notice, Problem, Text } from './basics.js';
import { Field, type FieldReader, Form, isConfirmed, Switch } from './forms.js';
import { Pager, Table } from './table.js';

const PAGE = 10;

export function Users({ vhost }: { vhost: string }): JSX.Element {
  const [offset, move] = useState(0);
  const { data, error } = useQuery('listUsers', { offset, count: PAGE }, 10_000);
  const { outcome, run } = useAction();
  const add = (field: FieldReader): Promise<boolean> => {
    const rights = field('administrator') ? { tags: [ADMINISTRATOR_TAG] } : { vhosts: [vhost] };
    return run(call('addUser', { username: field('username'), password: field('password'), ...rights }));
  };
  return (
    <Card title="Users">
      <Problem text={error} />
      <Notice outcome={outcome} />
      <Table
        rows={data?.users}
        keyOf={({ username }) => username}
        empty="There are no stored users."
        columns={{
          User: ({ username }) => <Text value={username} />,
          Tags: ({ tags }) => tags.join(', '),
          [`May connect to ${vhost}`]: ({ username, vhosts }) => (
            <input
              type="checkbox"
              aria-label={`${username} may connect`}
              checked={vhosts.includes(vhost)}
              onClick={(event) => {
                event.preventDefault();
                void run(
                  call(vhosts.includes(vhost) ? 'removeVhostUser' : 'addVhostUser', { vhost, username }),
                );
              }}
            />
          ),
          '': ({ username, fromFile }) =>
            fromFile ? (
              <span class="muted">definitions_file</span>
            ) : (
              <button
                type="button"
                class="plain danger"
                aria-label={`Delete ${username}`}
                onClick={() =>
                  isConfirmed('Delete the user', username) && run(call('deleteUser', { username }))
                }
              >
                Delete
              </button>
            ),
        }}
      />
      <Pager offset={offset} total={data?.totalCount} size={PAGE} onMove={move} />
      <Form label="Add a user" onSubmit={add}>
        <Field label="New user" name="username" required />
        <Field label="Password" name="password" autocomplete="new-password" required />
        <Switch label="Administrator" name="administrator" />
        <button type="submit">Add user</button>
      </Form>
    </Card>
  );
}

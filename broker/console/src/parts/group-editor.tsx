import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { ResultOf } from '../../../src/admin/commands/table.js';
import { call } from '../api.js';
import { type Action, useAction, useQuery } from '../hooks.js';
import { Notice, Problem, Text } from './basics.js';
import { Field, type FieldReader, Form, isConfirmed, Switch } from './forms.js';
import { PAGE_SIZE, Pager, Table } from './table.js';

type Group = ResultOf<'getGroup'>;
type Rule = Group['rules'][number];

interface PartProps {
  readonly group: Group;
  readonly run: Action['run'];
}

function Rules({ group: { vhost, name: group, rules, fromFile }, run }: PartProps): JSX.Element {
  const save = (rule: Rule): Promise<boolean> => run(call('setGroupRule', { vhost, group, ...rule }));
  const right =
    (which: 'read' | 'write') =>
    (rule: Rule): JSX.Element => (
      <input
        type="checkbox"
        aria-label={`${rule.identifier}: ${which}`}
        checked={rule[which]}
        disabled={fromFile}
        onClick={(event) => {
          // The box follows the broker's answer, so it never shows a right that was not saved.
          event.preventDefault();
          void save({ ...rule, [which]: !rule[which] });
        }}
      />
    );
  const add = (field: FieldReader): Promise<boolean> =>
    save({
      identifier: field('identifier'),
      pattern: field('pattern'),
      read: field('read') !== '',
      write: field('write') !== '',
    });
  return (
    <>
      <h3>Rules</h3>
      <Table
        rows={rules}
        keyOf={({ identifier }) => identifier}
        empty="It has no rules, so it grants nothing."
        columns={{
          Rule: ({ identifier }) => identifier,
          Pattern: ({ pattern }) => <Text value={pattern} />,
          Read: right('read'),
          Write: right('write'),
          '': ({ identifier }) =>
            fromFile || (
              <button
                type="button"
                class="plain danger"
                aria-label={`Remove ${identifier}`}
                onClick={() => run(call('removeGroupRule', { vhost, group, identifier }))}
              >
                Remove
              </button>
            ),
        }}
      />
      {fromFile || (
        <Form label="Set a rule" onSubmit={add}>
          <Field label="Rule name" name="identifier" placeholder="own-topics" required />
          <Field label="Pattern" name="pattern" placeholder="devices/{client_id}/#" required />
          <Switch label="Read" name="read" />
          <Switch label="Write" name="write" />
          <button type="submit">Set rule</button>
        </Form>
      )}
    </>
  );
}

function Members({ group: { vhost, name: group, members, fromFile }, run }: PartProps): JSX.Element {
  const [offset, move] = useState(0);
  return (
    <>
      <h3>Members</h3>
      <div class="row">
        {members.length === 0 && <p class="muted">It has no members.</p>}
        {members.slice(offset, offset + PAGE_SIZE).map((username) => (
          <span key={username} class="chip">
            {username === '*' ? 'every user (*)' : <Text value={username} />}
            {fromFile || (
              <button
                type="button"
                class="plain danger"
                aria-label={`Remove ${username}`}
                onClick={() => run(call('removeGroupMember', { vhost, group, username }))}
              >
                ×
              </button>
            )}
          </span>
        ))}
      </div>
      <Pager offset={offset} total={members.length} onMove={move} />
      {fromFile || (
        <Form
          label="Add a member"
          onSubmit={(field) => run(call('addGroupMember', { vhost, group, username: field('member') }))}
        >
          <Field label="Member" name="member" placeholder="A user, * or $anonymous" required />
          <button type="submit">Add member</button>
        </Form>
      )}
    </>
  );
}

export function GroupEditor({ vhost, name }: { vhost: string; name: string }): JSX.Element {
  const { data: group, error } = useQuery('getGroup', { vhost, group: name }, 10_000);
  const { outcome, run } = useAction();
  if (group === undefined) return <Problem text={error} />;
  const remove = (): unknown =>
    isConfirmed('Delete the group', name) && run(call('deleteGroup', { vhost, group: name }));
  return (
    <>
      {group.fromFile && <p class="notice">This group belongs to definitions_file; change it there.</p>}
      <Notice outcome={outcome} />
      <Rules group={group} run={run} />
      <Members group={group} run={run} />
      {group.fromFile || (
        <div>
          <button type="button" class="plain danger" onClick={remove}>
            {`Delete the group ${name}`}
          </button>
        </div>
      )}
    </>
  );
}

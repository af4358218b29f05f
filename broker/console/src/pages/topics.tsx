import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { duration } from '../../../src/admin/durations.js';
import { escapeControls } from '../../../src/ctl/terminal.js';
import { call } from '../api.js';
import { useAction, useQuery } from '../hooks.js';
import { type Live, useLive } from '../live.js';
import { Card, Facts, Notice, Problem, shortened, Text } from '../parts/basics.js';
import { Choice, Field, type FieldReader, Form, isConfirmed, Switch, VhostChoice } from '../parts/forms.js';
import { NOT_TEXT, TopicLevel } from '../parts/topic-tree.js';

const MAX_SHOWN_PAYLOAD = 20_000;
const QOS = [
  ['0', '0'],
  ['1', '1'],
  ['2', '2'],
] as const;

interface Place {
  readonly vhost: string;
  readonly topic: string;
}

/** The list comes first, because most levels of a tree have no message of their own. */
function Retained({ vhost, topic }: Place): JSX.Element | null {
  const exists = useQuery('listRetained', { vhost, filter: topic, count: 0 }).data?.totalCount === 1;
  const { data } = useQuery('getRetained', exists ? { vhost, topic } : undefined);
  const { outcome, run } = useAction();
  if (data === undefined) return null;
  const { qos, expiresIn, payload, payloadBase64 = '', properties } = data;
  const remove = (): unknown =>
    isConfirmed('Delete the retained message of', topic) &&
    run(call('deleteRetained', { vhost, filter: topic }));
  const facts = {
    Topic: topic,
    QoS: String(qos),
    Expires: expiresIn === null ? undefined : `in ${duration(expiresIn)}`,
    'Content type': properties.contentType,
    'Response topic': properties.responseTopic,
    'User properties': properties.userProperties?.map((pair) => pair.join('=')).join(', '),
    Payload: payload === undefined ? 'not text, so shown as Base64' : undefined,
  };
  return (
    <Card
      title="Retained message"
      extra={
        <button type="button" class="plain danger" onClick={remove}>
          Delete
        </button>
      }
    >
      <Notice outcome={outcome} />
      <Facts facts={facts} />
      <pre>{escapeControls(shortened(payload ?? payloadBase64, MAX_SHOWN_PAYLOAD), '\n\t')}</pre>
    </Card>
  );
}

function Publish({ vhost, topic }: Place): JSX.Element {
  const { outcome, run } = useAction();
  const publish = (field: FieldReader): void => {
    const message = { topic: field('topic'), payload: field('payload'), qos: Number(field('qos')) };
    void run(call('publishMessage', { vhost, ...message, retain: field('retain') !== '' }), 'Published.');
  };
  return (
    <Card title="Publish">
      <Form label="Publish" layout="stack" onSubmit={publish}>
        <Field key={topic} label="Topic" name="topic" defaultValue={topic} required />
        <label>
          Payload
          <textarea name="payload" rows={2} spellcheck={false} />
        </label>
        <div class="row">
          <Choice label="QoS" name="qos" options={QOS} />
          <Switch label="Retain" name="retain" />
          <button type="submit" class="primary">
            Publish
          </button>
        </div>
      </Form>
      <Notice outcome={outcome} />
    </Card>
  );
}

function Feed({ live }: { live: Live }): JSX.Element {
  return (
    <>
      <Problem text={live.error} />
      {live.isSampled && (
        <p class="notice">This is a sample: more comes than is shown. Narrow the filter to see it all.</p>
      )}
      {live.feed.length === 0 && <p class="muted">No message has come yet.</p>}
      <ol class="feed">
        {live.feed.map(({ serial, atMs, topic, payload, size }) => (
          <li key={serial}>
            <time>{new Date(atMs).toTimeString().slice(0, 8)}</time>
            <span class="topic">
              <Text value={topic} />
            </span>
            <Text value={payload ?? `${NOT_TEXT} ${size} bytes`} />
          </li>
        ))}
      </ol>
    </>
  );
}

function VhostTopics({ vhost }: { vhost: string }): JSX.Element {
  const [selected, select] = useState<string | undefined>(undefined);
  const [filter, setFilter] = useState('#');
  const [isPaused, setPaused] = useState(false);
  const live = useLive(vhost, filter, isPaused);
  const onSelect = (topic: string): void => {
    select(topic === selected ? undefined : topic);
    setFilter(topic === selected ? '#' : `${topic}/#`);
  };
  return (
    <div class="columns">
      <Card title="Topics">
        <div class="tree">
          <TopicLevel tree={{ vhost, selected, onSelect }} parent={undefined} live={live.root} />
        </div>
      </Card>
      <div class="stack">
        {selected && <Retained key={selected} vhost={vhost} topic={selected} />}
        <Publish vhost={vhost} topic={selected ?? ''} />
        <Card title="Live messages">
          <Form label="Watch" onSubmit={(field) => setFilter(field('filter'))}>
            <Field key={selected} label="Filter" name="filter" defaultValue={filter} required />
            <button type="submit">Watch</button>
            <button type="button" aria-pressed={isPaused} onClick={() => setPaused(!isPaused)}>
              Pause
            </button>
          </Form>
          <Feed live={live} />
        </Card>
      </div>
    </div>
  );
}

export function TopicsPage(): JSX.Element {
  const [vhost, setVhost] = useState('/');
  return (
    <>
      <VhostChoice value={vhost} onChange={setVhost} />
      <VhostTopics key={vhost} vhost={vhost} />
    </>
  );
}

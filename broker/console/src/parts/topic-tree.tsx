import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { ResultOf } from '../../../src/admin/commands/table.js';
import { useQuery } from '../hooks.js';
import type { LiveBranch } from '../live.js';
import { Badge, Problem, Text } from './basics.js';
import { Pager } from './table.js';

const LEVEL_PAGE = 100;
const REFRESH_MS = 15_000;

export const NOT_TEXT = '(not text)';

interface Tree {
  readonly vhost: string;
  readonly selected: string | undefined;
  onSelect(topic: string): void;
}

interface BranchProps {
  readonly tree: Tree;
  readonly topic: string;
  readonly stored: ResultOf<'listTopics'>['topics'][number] | undefined;
  readonly live: LiveBranch | undefined;
}

function levelOf(topic: string): string {
  return topic.slice(topic.lastIndexOf('/') + 1);
}

function Branch({ tree, topic, stored, live }: BranchProps): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const { below = 0, retained } = stored ?? {};
  const hasChildren = below > 0 || (live?.children.size ?? 0) > 0;
  const preview = live?.last ? (live.last.payload ?? NOT_TEXT) : retained && (retained.preview ?? NOT_TEXT);
  const name = levelOf(topic) || '(empty)';
  const isSelected = tree.selected === topic;
  return (
    <li>
      <div class={isSelected ? 'branch selected' : 'branch'}>
        {hasChildren ? (
          <button
            type="button"
            class="plain twisty"
            aria-label={`Below ${name}`}
            aria-expanded={isOpen}
            onClick={() => setOpen(!isOpen)}
          >
            {isOpen ? '▾' : '▸'}
          </button>
        ) : (
          <span class="twisty" />
        )}
        <button type="button" class="plain" aria-current={isSelected} onClick={() => tree.onSelect(topic)}>
          <Text value={name} />
        </button>
        <span class="preview">{preview && <Text value={preview} />}</span>
        {(below > 0 || retained) && (
          <Badge>
            {below > 0 ? `${(below + (retained ? 1 : 0)).toLocaleString()} retained` : 'retained'}
          </Badge>
        )}
        {live && <Badge tone="good">{`${live.count.toLocaleString()} live`}</Badge>}
      </div>
      {isOpen && <TopicLevel tree={tree} parent={topic} live={live} />}
    </li>
  );
}

interface LevelProps {
  readonly tree: Tree;
  readonly parent: string | undefined;
  readonly live: LiveBranch | undefined;
}

/** One page of the retained topics below a parent, and among them those on which live messages have come. */
export function TopicLevel({ tree, parent, live }: LevelProps): JSX.Element {
  const [offset, move] = useState(0);
  const { data, error } = useQuery(
    'listTopics',
    { vhost: tree.vhost, parent, offset, count: LEVEL_PAGE },
    REFRESH_MS,
  );
  const stored = new Map(data?.topics.map((entry) => [entry.topic, entry]));
  const [first = '', last = ''] = [data?.topics[0]?.topic, data?.topics.at(-1)?.topic];
  const isLastPage = offset + LEVEL_PAGE >= (data?.totalCount ?? 0);
  const seen = [...(live?.children.keys() ?? [])]
    .map((level) => (parent === undefined ? level : `${parent}/${level}`))
    .filter((topic) => (offset === 0 || topic >= first) && (isLastPage || topic <= last))
    .slice(0, LEVEL_PAGE);
  const topics = [...new Set([...stored.keys(), ...seen])].sort();
  return (
    <>
      <Problem text={error} />
      <ul>
        {topics.map((topic) => (
          <Branch
            key={topic}
            tree={tree}
            topic={topic}
            stored={stored.get(topic)}
            live={live?.children.get(levelOf(topic))}
          />
        ))}
      </ul>
      {data && topics.length === 0 && <p class="muted">Nothing is retained, and no message has come yet.</p>}
      <Pager offset={offset} total={data?.totalCount} size={LEVEL_PAGE} onMove={move} />
    </>
  );
}

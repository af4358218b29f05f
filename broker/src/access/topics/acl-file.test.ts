import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AclFile } from './acl-file.js';
import type { Action } from './authority.js';

function checker(text: string, username: string | undefined = undefined, clientId = 'c') {
  const acl = new AclFile('acl', text);
  const principal = { vhost: '/', realm: '', listener: 'l', mountPoint: '', username, clientId };
  return (action: Action, topic: string) => acl.decide(principal, action, topic).allowed;
}

function matches(filter: string, topic: string): boolean {
  if (topic.startsWith('$') && /^[+#]/.test(filter)) return false;
  const source = filter
    .replace('$', '\\$')
    .replaceAll('+', '[^/]*')
    .replace('/#', '(/.*)?')
    .replace('#', '.*');
  return new RegExp(`^${source}$`).test(topic);
}

function filtersOf(...levels: string[]) {
  return fc
    .tuple(fc.array(fc.constantFrom(...levels, '+'), { maxLength: 3 }), fc.boolean())
    .map(([head, open]) =>
      (open || head.length === 0 ? [...head, '#'] : head).join('/').replaceAll('/$s', '/a'),
    );
}

/** Deeper than any rule, and with one level that no rule names. */
function everyTopic(depth = 4): string[] {
  const below = (left: number): string[] =>
    left === 0
      ? ['']
      : ['', ...['a', 'c', 'z'].flatMap((level) => below(left - 1).map((rest) => `/${level}${rest}`))];
  return ['a', 'c', 'z', '$s'].flatMap((first) => below(depth - 1).map((rest) => first + rest));
}

test('decisions equal those of a plain search over every rule and topic', () => {
  const topics = everyTopic();
  const rule = fc.tuple(fc.constantFrom('read', 'read', 'write', 'deny'), filtersOf('a', '$s', '%c'));
  const property = fc.property(
    fc.array(rule, { maxLength: 6 }),
    filtersOf('a', 'c', '$s'),
    (rules, filter) => {
      const may = checker(rules.map((each) => `pattern ${each.join(' ')}`).join('\n'));
      const has = (wanted: string, topic: string) =>
        rules.some(([access, pattern]) => access === wanted && matches(pattern.replaceAll('%c', 'c'), topic));
      const granted = (access: string) => topics.filter((topic) => has(access, topic) && !has('deny', topic));
      expect(topics.filter((topic) => may('receive', topic))).toEqual(granted('read'));
      expect(topics.filter((topic) => may('publish', topic))).toEqual(granted('write'));
      expect(may('subscribe', filter)).toBe(granted('read').some((topic) => matches(filter, topic)));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('a filter is refused when denials cover it only together', () => {
  expect(checker('topic a/#\ntopic deny a\ntopic deny a/+/#')('subscribe', 'a/#')).toBe(false);
  expect(checker('topic a/#\ntopic deny a\ntopic deny a/+')('subscribe', 'a/#')).toBe(true);
});

test('topic lines serve their own block, and patterns everyone', () => {
  const text = 'topic open\nuser a\ntopic one\npattern x-%u-%c/y\nuser b\ntopic %u\nuser a\ntopic read two';
  const allowed = (username?: string) =>
    ['open', 'one', 'two', 'b', 'x-a-c/y', 'x-b-c/y', 'x--c/y'].filter((topic) =>
      checker(text, username)('receive', topic),
    );
  expect([allowed(), allowed('a'), allowed('b')]).toEqual([['open'], ['one', 'two', 'x-a-c/y'], ['x-b-c/y']]);
});

test('an id never widens a grant, reaches a $ topic or escapes a denial', () => {
  expect(checker('pattern %c/#', 'u', '$CONTROL')('publish', '$CONTROL/x')).toBe(false);
  expect(checker('pattern d/%c', 'u', '%u')('publish', 'd/u')).toBe(false);
  expect(checker('pattern d/%c/#', 'u', 'a/b')('publish', 'd/a/b')).toBe(false);
  for (const [id, topic] of [
    ['a/b', 'd/a/b/key'],
    ['+', 'd/any/key'],
  ] as const) {
    const may = checker('pattern d/#\npattern deny d/%c/key', 'u', id);
    expect([may('publish', topic), may('publish', 'd/any/other')]).toEqual([false, true]);
  }
});

test('line ends, tabs, spaces and accents change nothing', () => {
  const may = checker(
    '# note\r\n\r\n\tuser\t Jörg B \r\n topic\tread\t küche/my lamp \rtopic readings',
    'Jörg B',
  );
  expect([
    may('receive', 'küche/my lamp'),
    may('publish', 'küche/my lamp'),
    may('publish', 'readings'),
  ]).toEqual([true, false, true]);
});

test.each(['topic read', 'topic', 'user', 'topics a', 'pattern a/#/b', 'topic a # note'])(
  '%j names its line',
  (line) => {
    expect(() => checker(`# note\r\n\r\n${line}`)).toThrow(/^acl: line 3: /);
  },
);

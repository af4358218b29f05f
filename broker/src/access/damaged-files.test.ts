import fc from 'fast-check';
import { expect, test } from 'vitest';
import { damaged, fuzzRuns } from '../../../e2e/support/fuzz.js';
import { ConfigError } from '../config/error.js';
import { Decider } from './dynsec/decide.js';
import { formatState, parseState } from './dynsec/file-format.js';
import { parseDefinitions } from './groups/definitions-file.js';
import { VhostRules } from './groups/vhost-rules.js';
import { JsonFile } from './json-file.js';
import { matchesHash } from './passwords/hash.js';
import { PasswordFile } from './passwords/password-file.js';
import { scramKeysOf } from './passwords/scram-keys.js';
import { AclFile } from './topics/acl-file.js';

const KEY = `${'A'.repeat(43)}=`;
const SHA512 = `${'A'.repeat(86)}==`;
const SCRAM = `${KEY}:SCRAM-SHA-256$4096:c2FsdA==$${KEY}:${KEY}`;
const ARGON2 = `$argon2id$v=19$m=8,t=1,p=1$${'A'.repeat(22)}$${'A'.repeat(43)}`;
const ACTIONS = ['publish', 'receive', 'subscribe'] as const;
const principal = { vhost: '/', realm: '', listener: 'l', mountPoint: '', username: 'u', clientId: 'c' };

function readState(text: string) {
  return parseState(new JsonFile('f', text), {
    danglingName: () => {},
    unknownHash: (_name, fault) => {
      throw fault();
    },
  });
}

/** Each has a sample, and a function that loads a text and then uses what it loaded. */
const PARSERS = {
  password: {
    sample: `# users\na:$6$c2FsdA==$${SHA512}\nb:$7$1$c2FsdA==$${SHA512}\nu:${ARGON2}\n#scram-sha-256:u:${SCRAM}\n`,
    async use(text: string) {
      const file = new PasswordFile('f', text);
      scramKeysOf(file.find('u'));
      for (const hash of file.hashes().filter((each) => !/^\$7\$\d{4}|m=\d{4}|^\$2/.test(each))) {
        expect(await matchesHash(hash, Buffer.from('wrong'), (compare) => compare())).toBe(false);
      }
    },
  },
  ACL: {
    sample:
      'topic read a/#\nuser u\ntopic a/+/b\ntopic deny a/x\npattern write a/%u/x-%c\npattern deny %c/#\n',
    use(text: string) {
      const file = new AclFile('f', text);
      for (const action of ACTIONS) file.decide(principal, action, action === 'subscribe' ? '#' : 'a/u/b');
    },
  },
  'dynamic security': {
    sample: JSON.stringify({
      defaultACLAccess: { subscribe: false },
      clients: [
        { username: 'u', password: ARGON2, scram: SCRAM, roles: ['r', { name: 'r', priority: 1 }] },
        { username: 'v', password: SHA512, salt: 'c2FsdA==', iterations: 1, groups: ['g'], disabled: true },
      ],
      groups: [{ groupname: 'g', roles: [{ rolename: 'r' }], clients: [{ username: 'u', priority: 2 }] }],
      roles: [{ rolename: 'r', acls: [{ acltype: 'subscribePattern', topic: 'a/%u/#', allow: true }] }],
      anonymousGroup: 'g',
      changeIndex: 1,
    }),
    use(text: string) {
      const state = readState(text);
      for (const action of ACTIONS) new Decider(state).decide(principal, action, 'a/u/b');
      // What the broker saves, it must be able to start from.
      expect(() => readState(formatState(state))).not.toThrow();
    },
  },
  definitions: {
    sample: JSON.stringify({
      users: [
        { name: 'u', password: 'p', tags: 'a,b', client_id: 'c' },
        { name: 'v', password_hash: 'A'.repeat(48), hashing_algorithm: 'sha256', tags: ['a'] },
      ],
      vhosts: [{ name: 'v' }],
      permissions: [{ user: 'u', vhost: 'v' }],
      mqtt_permissions: [
        {
          name: 'g',
          vhost: '/',
          members: ['*'],
          rules: [{ identifier: 'r', pattern: 'a/{username}/#', read: true }],
        },
      ],
      queues: [],
    }),
    use(text: string) {
      const { groups } = parseDefinitions([new JsonFile('f', text)]);
      new VhostRules([...(groups.get('/')?.values() ?? [])]).grant(principal, 'read', 'a/u/b');
    },
  },
};

async function faultOf(parser: keyof typeof PARSERS, text: string): Promise<string | undefined> {
  try {
    await PARSERS[parser].use(text);
    return undefined;
  } catch (error) {
    if (error instanceof ConfigError) return error.message;
    throw error;
  }
}

test.each(Object.keys(PARSERS) as (keyof typeof PARSERS)[])(
  'a damaged %s file works, or is refused in a few words with its line',
  async (parser) => {
    expect(await faultOf(parser, PARSERS[parser].sample)).toBeUndefined();
    const property = fc.asyncProperty(damaged(PARSERS[parser].sample), async (text) => {
      const fault = await faultOf(parser, text);
      if (fault !== undefined) expect(fault).toMatch(/^f: line \d+: .{1,500}$/s);
    });
    await fc.assert(property, { ...fuzzRuns(60), endOnFailure: true });
  },
);

test.each([
  ['password', `u:${ARGON2.replace('m=8', 'm=7')}`, 'line 1: expected a'],
  ['password', `u:${ARGON2.replace('A$', 'B$')}`, 'line 1: expected a'],
  ['password', `u:${ARGON2}${'A'.repeat(44)}`, 'line 1: expected a'],
  ['ACL', `topic ${'a#'.repeat(999)}`, 'a…a'],
  ['definitions', `\n${'['.repeat(99_999)}`, 'line 2: nested more than 100 deep'],
  ['definitions', '{\r\r"users": 1}', 'line 3: users'],
  ['dynamic security', '{"roles": [{"rolename": "r", "acls": [{"acltype": {"toString": 0}}]}]}', 'acltype'],
] as const)('%s file: fault %# is refused in words', async (parser, text, problem) => {
  expect(await faultOf(parser, text)).toContain(problem);
});

import { pbkdf2Sync, randomBytes } from 'node:crypto';
import type { TomlTable } from 'smol-toml';
import { hashPassword } from '../../../broker/src/access/passwords/hash.js';
import { runLoginStorm } from '../generator/login-storm.js';
import type { Site } from '../site.js';
import { fanOut, pairs, qos1, trafficLoad } from './core.js';
import { atMost, type Load } from './load.js';

export const password = 'bench-secret';
const userCount = 10_000;
const ruleCount = 1000;
const stormSize = 5000;

/** The generator's clients log in under their client ids, `pub0`, `sub0` and so on. */
const users = Array.from({ length: userCount }, (_, index) => `${index % 2 ? 'sub' : 'pub'}${index >> 1}`);

/** One grants the load's topics. The others lie along the same path, so a check cannot dismiss them at once. */
function filters(clientId: string): string[] {
  const others = Array.from({ length: ruleCount - 1 }, (_, index) =>
    index % 2 ? `bench/+/${clientId}/r${index}/#` : `bench/+/+/sensors-readings/r${index}`,
  );
  return [...others, 'bench/#'];
}

/** As `mosquitto_passwd` 2.0 makes it. */
function pbkdf2Hash(): string {
  const salt = randomBytes(12);
  return `$7$101$${salt.toString('base64')}$${pbkdf2Sync(password, salt, 101, 64, 'sha512').toString('base64')}`;
}

function passwordFile(site: Site, hash: string): string {
  return site.write('passwd', users.map((user) => `${user}:${hash}\n`).join(''));
}

export const authorities: Record<string, (site: Site) => TomlTable> = {
  acl: (site) => {
    const own = users.map((user) => `user ${user}\ntopic own/${user}/#\n`);
    const shared = filters('%c').map((filter) => `pattern ${filter}\n`);
    return {
      password_file: passwordFile(site, pbkdf2Hash()),
      acl_file: site.write('acl', [...own, ...shared].join('')),
    };
  },
  dynsec: (site) => {
    const hash = pbkdf2Hash();
    const acls = filters('%c').flatMap((topic) =>
      ['publishClientSend', 'publishClientReceive', 'subscribePattern'].map((acltype) => ({
        acltype,
        topic,
        allow: true,
      })),
    );
    const state = {
      defaultAclAccess: { publishClientReceive: false },
      clients: users.map((username) => ({ username, password: hash, groups: ['fleet'] })),
      groups: [{ groupname: 'fleet', roles: ['device'] }],
      roles: [{ rolename: 'device', acls }],
    };
    return { dynamic_security: site.write('dynsec.json', JSON.stringify(state)) };
  },
  groups: (site) => {
    const rules = filters('{client_id}').map((pattern, index) => ({
      identifier: `r${index}`,
      pattern,
      read: true,
      write: true,
    }));
    const definitions = {
      users: users.map((name) => ({ name, password })),
      permissions: users.map((user) => ({ user, vhost: '/' })),
      mqtt_permissions: [{ name: 'fleet', vhost: '/', members: users, rules }],
    };
    return {
      permission_groups: {
        enabled: true,
        definitions_file: site.write('definitions.json', JSON.stringify(definitions)),
      },
    };
  },
};

const shapes = { pairs, 'fan-out': fanOut, qos1, topics: { ...pairs, topicsPerPublisher: 20_000 } };

const checkedLoads = Object.entries(authorities).flatMap(([authority, settings]) =>
  Object.entries(shapes).map(([name, shape]): Load => {
    const load = trafficLoad(`${name}-${authority}`, { ...shape, password });
    return {
      ...load,
      description: `${load.description}; Mercurio with ${userCount} users and ${ruleCount} rules, the peers open`,
      mercurioConfig: (site) => ({ auth: { enabled: true, ...settings(site) } }),
    };
  }),
);

function loginStorm(
  name: string,
  checks: string,
  auth: (site: Site) => TomlTable | Promise<TomlTable>,
): Load {
  return {
    name,
    description: `one client's pings while ${stormSize} log in; Mercurio checks ${checks}, the peers nothing`,
    headline: 'maxMicros',
    floors: [atMost(50_000, 'maxMicros')],
    run: (target) => runLoginStorm(users.slice(0, stormSize + 1), password, target),
    mercurioConfig: async (site) => ({ auth: { enabled: true, ...(await auth(site)) } }),
  };
}

export const accessLoads: Load[] = [
  ...checkedLoads,
  loginStorm('login-storm', 'Argon2id hashes', async (site) => ({
    password_file: passwordFile(site, await hashPassword(password)),
  })),
  ...Object.entries(authorities).map(([name, auth]) =>
    loginStorm(`login-storm-${name}`, 'quick hashes', auth),
  ),
];

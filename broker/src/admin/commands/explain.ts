import { z } from 'zod';
import { resolveListeners } from '../../config/sections/listeners.js';
import { isValidTopic, parseFilter } from '../../mqtt/topic.js';
import { DEFAULT_VHOST } from '../../session/access.js';
import { AdminError } from '../command.js';
import { query } from './define.js';
import { mqttText, vhostField } from './fields.js';
import { vhostNamed } from './state.js';

const ACTIONS = { read: 'receive', write: 'publish', subscribe: 'subscribe' } as const;

const question = z
  .strictObject({
    username: z.string().optional().describe('Anonymous without it'),
    clientid: z.string().default(''),
    vhost: vhostField,
    listener: z.string().optional().describe('A name from listListeners; the main listener without it'),
    access: z.enum(['read', 'write', 'subscribe']),
    topic: mqttText.describe("As the client writes it, without its listener's mount point"),
  })
  .refine(
    ({ access, topic }) => (access === 'subscribe' ? parseFilter(topic) !== undefined : isValidTopic(topic)),
    {
      path: ['topic'],
      message: 'is not valid; only subscribe takes wildcards',
    },
  );

export const EXPLAIN_COMMANDS = {
  explainAccess: query({
    summary: 'Says whether a client may use a topic, and which rule decides that.',
    args: question,
    result: z.object({ allowed: z.boolean(), because: z.string() }),
    async run({ serving, config }, { username, clientid, vhost, listener, access, topic }) {
      const { access: control, broker } = serving();
      vhostNamed(serving(), vhost);
      const name = vhost === DEFAULT_VHOST || username === undefined ? username : `${vhost}:${username}`;
      const found = control.principalFor(name, clientid, listener);
      if (found === undefined)
        throw new AdminError('notFound', `there is no listener ${JSON.stringify(listener)}`);
      if (vhost !== DEFAULT_VHOST && found.vhost !== vhost) {
        return { allowed: false, because: 'only stored users of permission groups can enter another vhost' };
      }
      const mountPoint =
        resolveListeners(config).find((each) => each.name === found.listener)?.mount_point ?? '';
      const principal = { ...found, mountPoint };
      const mounted = mountPoint + (access === 'subscribe' ? parseFilter(topic)?.filter : topic);
      const { allowed, because } = await control.explain(principal, ACTIONS[access], mounted);
      const { rules } = broker.services.runtime;
      if (access === 'write' && allowed && !(await rules.mayPublish(rules.subjectFor(principal), mounted))) {
        return { allowed: false, because: 'only the broker publishes to $SYS' };
      }
      return { allowed, because };
    },
  }),
};

import { z } from 'zod';
import type { Config } from '../../config/schema.js';
import type { AuthSettings } from '../../config/sections/auth.js';
import { query } from './define.js';
import { PAGE, pageOf, TOTAL } from './fields.js';

const plugin = z.object({
  name: z.string(),
  kind: z.enum(['builtin', 'wasm']),
  hooks: z.array(z.string()),
  interface: z.string().optional(),
  instances: z.int().optional(),
  failures: z.int().optional(),
  lastError: z.string().nullish(),
});

/** The providers in the order that they are asked, each with the option that turns on each hook. */
function providersOf(auth: AuthSettings): Record<string, Record<string, unknown>> {
  const { jwt, password_file, http, acl_file, dynamic_security: dynsec } = auth;
  const groups = auth.permission_groups?.enabled;
  return {
    'permission-groups': { authenticate: groups, authorize: groups },
    jwt: { authenticate: jwt },
    'password-file': { authenticate: password_file },
    'http-auth': { authenticate: http?.user_url, authorize: http?.acl_url ?? http?.superuser_url },
    'acl-file': { authorize: acl_file },
    'dynamic-security': { authenticate: dynsec, authorize: dynsec, 'on-control': dynsec },
  };
}

function builtIn({ auth, listeners }: Config): z.output<typeof plugin>[] {
  const tables = [auth, ...listeners.flatMap((listener) => listener.auth ?? [])].map(providersOf);
  return Object.entries(providersOf(auth)).flatMap(([name, options]) => {
    const hooks = Object.keys(options).filter((hook) => tables.some((table) => table[name]?.[hook]));
    return hooks.length === 0 ? [] : [{ name, kind: 'builtin', hooks }];
  });
}

export const PLUGIN_COMMANDS = {
  listPlugins: query({
    summary: 'Lists the access providers and plugins in use.',
    args: z.strictObject(PAGE),
    result: z.object({ ...TOTAL, plugins: z.array(plugin) }),
    run({ config, plugins }, page) {
      const all = [...builtIn(config), ...(plugins?.all ?? []).map((each) => each.describe())];
      return { totalCount: all.length, plugins: pageOf(all, page) };
    },
  }),
};

import { expect } from 'vitest';
import { ADMIN, definitionsFile } from '../access/support.js';
import {
  type Config,
  freePort,
  MERCURIOCTL,
  type RunOptions,
  run,
  type TestBroker,
} from '../support/index.js';

/** A socket in the broker's own directory. */
export const SOCKET = { socket: 'admin.sock', group: '' };

export const ADMIN_FILES = definitionsFile({
  users: [ADMIN],
  mqtt_permissions: [
    {
      name: 'open',
      vhost: '/',
      members: ['$anonymous'],
      rules: [{ identifier: 'all', pattern: '#', read: true, write: true }],
    },
  ],
});

/** The admin socket, the management port and permission groups, open to anonymous clients. Needs `ADMIN_FILES`. */
export async function adminConfig(rest: Config = {}): Promise<Config> {
  const permission_groups = { enabled: true, definitions_file: 'definitions.json' };
  return {
    auth: { enabled: true, allow_anonymous: true, permission_groups },
    admin: SOCKET,
    management: { port: await freePort() },
    ...rest,
  };
}

export function runCtl(args: string | string[], options?: RunOptions) {
  return run(
    process.execPath,
    [MERCURIOCTL, ...(typeof args === 'string' ? args.split(' ') : args)],
    options,
  );
}

/** Runs mercurioctl on the broker's admin socket, in its directory. */
export function ctlOf(broker: TestBroker) {
  const ctl = (args: string | string[], options: RunOptions = {}) =>
    runCtl(args, { cwd: broker.dir, env: { MERCURIOCTL_UNIX: SOCKET.socket }, ...options });
  const text = async (args: string | string[], options?: RunOptions) => {
    const { code, stdout, stderr } = await ctl(args, options);
    expect(code, `${args}: ${stderr}`).toBe(0);
    return stdout;
  };
  const json = async (line: string, options?: RunOptions) =>
    JSON.parse(await text(`--json ${line}`, options));
  return Object.assign(ctl, { text, json });
}

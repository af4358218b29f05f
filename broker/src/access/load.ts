import { Reason } from '../mqtt/reason.js';
import type { RegisterReloadable } from '../reload/reloadable.js';
import { type Access, DEFAULT_VHOST, type LoginStep } from '../session/access.js';
import type { Documents } from '../session/documents.js';
import type { Logs } from '../session/log.js';

export interface LoadOptions {
  readonly logs: Logs;
  readonly registerReloadable: RegisterReloadable;
  /** True under `--check`, which creates no file and fails on a key set that cannot be fetched. */
  readonly checking: boolean;
}

export interface StartOptions {
  readonly documents: Documents;
  rulesChanged(): void;
}

export type RunningAccess = Access & { stop(): void };

/** The access files, loaded once for the process. A standby starts and stops it at each change of role. */
export interface LoadedAccess {
  start(options: StartOptions): RunningAccess;
}

const ANONYMOUS: LoginStep = {
  kind: 'accepted',
  identity: { vhost: DEFAULT_VHOST, username: undefined, realm: '' },
};

export async function loadAccess(_config: object, _options: LoadOptions): Promise<LoadedAccess> {
  return {
    start: () => ({
      login: ({ method }) =>
        method === undefined
          ? ANONYMOUS
          : { kind: 'refused', reason: Reason.badAuthenticationMethod, cause: 'unknown method' },
      permissionsFor: () => undefined,
      control: () => false,
      stop: () => {},
    }),
  };
}

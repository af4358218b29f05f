import type { Config } from '../config/schema.js';
import type { RegisterReloadable } from '../reload/reloadable.js';
import type { Logs } from '../session/log.js';
import { AccessControl, type AccessFiles, type StartOptions } from './access-control.js';
import { loadEntrances } from './entrances.js';
import { type Current, type FileContext, loadReloadable } from './files.js';
import { Layer } from './groups/layer.js';

export interface LoadOptions {
  readonly logs: Logs;
  readonly registerReloadable: RegisterReloadable;
  /** True under `--check`, which creates no file and fails on a key set that cannot be fetched. */
  readonly checking: boolean;
}

/** The access files, loaded once for the process. A standby starts and stops it at each change of role. */
export interface LoadedAccess {
  start(options: StartOptions): AccessControl;
}

async function loadDefinitions(file: string | undefined, context: FileContext): Promise<Current<Layer>> {
  if (file === undefined) return { value: new Layer() };
  const { definitionFiles, readDefinitions } = await import('./groups/definitions-file.js');
  const paths = (): string[] => [...new Set([file, ...definitionFiles(file)])];
  return loadReloadable(context, 'definitions-file', paths, () => readDefinitions(file, context.log));
}

export async function loadAccess(config: Config, options: LoadOptions): Promise<LoadedAccess> {
  const { server } = config;
  const log = options.logs('access');
  let latest: AccessControl | undefined;
  const serving = (): AccessControl | undefined => (latest?.isServing ? latest : undefined);
  const context: FileContext = { ...options, log, reloaded: () => serving()?.filesReloaded() };
  const timing = { timeoutMs: server.plugin_timeout * 1000, tickMs: server.plugin_tick_interval * 1000 };
  const entrances = await loadEntrances(config, timing, context);
  const definitions = await loadDefinitions(config.auth.permission_groups?.definitions_file, context);
  const files: AccessFiles = { ...timing, server, entrances, log, definitions: () => definitions.value };
  return {
    start(startOptions: StartOptions): AccessControl {
      // The broker that served until now may have changed a state file that both share.
      const error = entrances.main.gate.dynsec?.tryToReread()?.message;
      if (error) log.error({ error }, 'cannot read dynamic security; the old contents stay in force');
      latest = new AccessControl(files, startOptions);
      return latest;
    },
  };
}

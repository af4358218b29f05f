import type { ConnectionOptions } from 'node:tls';
import { ConfigError } from '../config/error.js';
import { readText } from '../config/read-text.js';
import type { BridgeSettings } from '../config/sections/bridges.js';
import { loadClientTls } from '../dialing/tls.js';
import type { Reloadable } from '../reload/reloadable.js';

const MAX_PASSWORD_BYTES = 65_535;

function readPassword(file: string): string {
  const password = readText(file).replace(/[\r\n]+$/, '');
  if (password === '' || /[\r\n]/.test(password) || Buffer.byteLength(password) > MAX_PASSWORD_BYTES) {
    throw new ConfigError(
      { file },
      `must hold the password alone, on one line of 1 to ${MAX_PASSWORD_BYTES} bytes`,
    );
  }
  return password;
}

/** What a bridge logs in with. A change applies to its next connection and leaves the present one alone. */
export class Credentials implements Reloadable {
  readonly item = 'bridge-credentials';
  readonly paths: readonly string[];
  password: string | undefined;
  tls: ConnectionOptions | undefined;
  onReload: (() => void) | undefined;
  private readonly settings: BridgeSettings;

  constructor(settings: BridgeSettings) {
    const { password_file, tls } = settings;
    this.settings = settings;
    this.paths = [password_file, tls?.ca_path, tls?.cert_path, tls?.key_path].filter(
      (path) => path !== undefined,
    );
    this.reload();
  }

  reload(): void {
    const { password, password_file, tls } = this.settings;
    const usesTls =
      tls !== undefined && Boolean(tls.enabled || tls.ca_path || tls.cert_path || tls.server_name);
    [this.password, this.tls] = [
      password_file === undefined ? password : readPassword(password_file),
      usesTls ? { ...loadClientTls(tls), servername: tls.server_name } : undefined,
    ];
    this.onReload?.();
  }
}

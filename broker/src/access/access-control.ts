import { DYNSEC_TOPIC } from '../admin/names.js';
import type { Config } from '../config/schema.js';
import {
  type Access,
  type Awaitable,
  type ControlRequest,
  DEFAULT_VHOST,
  type LoginRequest,
  type LoginStep,
  type Permissions,
  type Principal,
} from '../session/access.js';
import type { Documents } from '../session/documents.js';
import { type Log, ThrottledLog } from '../session/log.js';
import { AUTOMATIC, Bans } from './bans.js';
import type { Entrance, Entrances } from './entrances.js';
import type { AccessExtension } from './extension.js';
import type { Gate, Timing } from './gate.js';
import { Catalog } from './groups/catalog.js';
import { GroupAuthority, STORED_REALM } from './groups/group-authority.js';
import type { Entry, Layer } from './groups/layer.js';
import { LoginFailures } from './login-failures.js';
import { Logins } from './logins.js';
import { PasswordChecker } from './passwords/directory.js';
import { storedScramSecret } from './passwords/scram-secret.js';
import type { Action, Decision, TopicAuthority } from './topics/authority.js';
import {
  AuthorityPermissions,
  failingClosed,
  LISTENER_GONE,
  NO_AUTHORITY,
  withSuperusers,
} from './topics/checks.js';

export interface StartOptions {
  readonly documents: Documents;
  readonly plugins?: AccessExtension | undefined;
  rulesChanged(): void;
  /** The vhost's sessions and retained messages must go, or a new vhost of its name would get them. */
  vhostRemoved(vhost: string): void;
}

/** What is loaded once for the process. */
export interface AccessFiles extends Timing {
  readonly server: Config['server'];
  readonly entrances: Entrances;
  readonly log: Log;
  definitions(): Layer;
}

/** The access layer of a serving broker. */
export class AccessControl implements Access {
  readonly bans: Bans;
  readonly catalog: Catalog;
  readonly passwords: PasswordChecker;
  readonly log: Log;
  isServing = false;
  private readonly files: AccessFiles;
  private readonly options: StartOptions;
  private readonly warnings: ThrottledLog;
  private readonly logins: Logins;
  private readonly failures: LoginFailures;
  private readonly authorities = new Map<Gate, TopicAuthority>();
  private readonly ticker: NodeJS.Timeout;
  /** Vhosts that left the definitions file while no broker served. Undefined once they are cleared. */
  private removedBeforeRestore: string[] | undefined = [];
  private scramSecret: Promise<Buffer> | undefined;

  constructor(files: AccessFiles, options: StartOptions) {
    const { server, log, timeoutMs } = files;
    this.files = files;
    this.options = options;
    this.log = log;
    this.warnings = new ThrottledLog(log);
    this.passwords = new PasswordChecker(timeoutMs);
    this.failures = new LoginFailures(server.login_failure_attempts, server.login_failure_window * 1000);
    this.bans = new Bans(options.documents, ({ reason }) => {
      if (!reason?.startsWith(AUTOMATIC)) this.logins.review();
    });
    this.catalog = new Catalog(options.documents, {
      changed: (kinds) => this.catalogChanged(kinds),
      vhostRemoved: (vhost) => this.vhostRemoved(vhost),
      storeFailed: this.storeFailed,
    });
    const { bans, catalog, passwords, warnings } = this;
    this.logins = new Logins({
      ...{ bans, catalog, passwords, warnings, timeoutMs },
      plugins: options.plugins,
      loginFailed: (address) => this.loginFailed(address),
      storedScramSecret: () => (this.scramSecret ??= storedScramSecret(options.documents)),
    });
    const groups = new GroupAuthority(catalog);
    for (const { gate } of files.entrances.byListener.values()) {
      this.authorities.set(
        gate,
        this.chain(gate, gate.usesGroups ? groups : (gate.authority ?? options.plugins ?? NO_AUTHORITY)),
      );
    }
    catalog.useFile(files.definitions());
    this.ticker = setInterval(() => this.tick(), files.tickMs).unref();
    this.isServing = true;
  }

  login(request: LoginRequest): Awaitable<LoginStep> {
    return this.logins.login(request, this.files.entrances.byListener.get(request.listener) as Entrance);
  }

  permissionsFor(principal: Principal): Permissions | undefined {
    const authority = this.authorityOver(principal);
    return authority === NO_AUTHORITY ? undefined : new AuthorityPermissions(authority, principal);
  }

  /** The same decision as the broker's, with the rule that made it. */
  explain(principal: Principal, action: Action, topic: string): Awaitable<Decision> {
    return this.authorityOver(principal).decide(principal, action, topic);
  }

  /** Who a user name and client id would be on a listener, or on the main one. Undefined for an unknown listener. */
  principalFor(
    name: string | undefined,
    clientId: string,
    listener: string | undefined,
  ): Principal | undefined {
    const { byListener } = this.files.entrances;
    const [first = ''] = byListener.keys();
    const entrance = byListener.get(listener ?? first);
    if (entrance === undefined) return undefined;
    const stored = name !== undefined && entrance.gate.usesGroups && this.catalog.resolve(name);
    const identity = stored
      ? { ...stored, realm: STORED_REALM }
      : { vhost: DEFAULT_VHOST, username: name, realm: entrance.realm };
    return { ...identity, clientId, listener: listener ?? first, mountPoint: '' };
  }

  async control(request: ControlRequest): Promise<boolean> {
    // Whoever is given `$CONTROL` within another vhost must not steer the whole broker.
    if (request.principal.vhost !== DEFAULT_VHOST) return false;
    const { dynsec } = this.files.entrances.main.gate;
    if (request.topic === DYNSEC_TOPIC && dynsec) {
      await dynsec.serve(request, (concerns) => {
        this.options.rulesChanged();
        this.logins.review((name, gate) =>
          gate.dynsec && concerns(name) ? 'its access was changed' : undefined,
        );
      });
      return true;
    }
    return this.options.plugins?.control(request) ?? false;
  }

  /** Counts toward the automatic ban. */
  loginFailed(address: string | undefined): void {
    const value = this.failures.record(address, performance.now());
    if (value === undefined) return;
    const { login_failure_attempts, login_failure_window, login_failure_ban } = this.files.server;
    const reason = `${AUTOMATIC}${login_failure_attempts} failed logins within ${login_failure_window} s`;
    this.warnings.warn({ address: value, seconds: login_failure_ban }, 'banned an address for failed logins');
    this.bans
      .add({ type: 'address', value, prefix: false }, login_failure_ban, reason)
      .catch(this.storeFailed);
  }

  filesReloaded(): void {
    const definitions = this.files.definitions();
    if (definitions !== this.catalog.file) this.catalog.useFile(definitions);
    this.options.rulesChanged();
    this.logins.review();
  }

  /** Call it once the broker has its stored sessions and retained messages back. */
  restored(): void {
    const removed = this.removedBeforeRestore ?? [];
    this.removedBeforeRestore = undefined;
    for (const vhost of removed) this.vhostRemoved(vhost);
  }

  stop(): void {
    this.isServing = false;
    clearInterval(this.ticker);
  }

  private chain({ http, settings }: Gate, authority: TopicAuthority): TopicAuthority {
    if (http === undefined) return authority;
    const { warnings } = this;
    const chained = settings.http?.superuser_url
      ? withSuperusers(authority, (username) => http.isSuperuser(username), warnings)
      : authority;
    return chained === NO_AUTHORITY ? chained : failingClosed(chained, this.files.timeoutMs, warnings);
  }

  /** A stored session, will or retained message may name a listener that has since been removed. */
  private authorityOver({ listener, realm, vhost }: Principal): TopicAuthority {
    const { main, byListener } = this.files.entrances;
    const isAtHomeOnMain =
      realm === STORED_REALM ? main.gate.usesGroups : realm === '' && vhost === DEFAULT_VHOST;
    const gate = byListener.get(listener)?.gate ?? (isAtHomeOnMain ? main.gate : undefined);
    return (gate && this.authorities.get(gate)) ?? LISTENER_GONE;
  }

  private vhostRemoved(vhost: string): void {
    if (this.removedBeforeRestore) this.removedBeforeRestore.push(vhost);
    else this.options.vhostRemoved(vhost);
  }

  private catalogChanged(kinds: ReadonlySet<Entry['kind']>): void {
    if (!this.isServing) return;
    this.options.rulesChanged();
    if (kinds.has('user') || kinds.has('vhost') || kinds.has('permission')) this.logins.review();
  }

  private tick(): void {
    this.logins.disconnectExpired(Date.now());
    this.bans.removeExpired().catch(this.storeFailed);
    const recalling = [...this.authorities.keys()].filter(({ http }) => http?.recallsAnswers());
    if (recalling.length > 0) this.options.rulesChanged();
  }

  private readonly storeFailed = (error: unknown): void =>
    this.warnings.warn({ error: (error as Error).message }, 'could not store a change of access');
}

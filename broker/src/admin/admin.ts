import { Reason } from '../mqtt/reason.js';
import {
  type Access,
  ADMIN_REALM,
  type ControlRequest,
  DEFAULT_VHOST,
  type LoginStep,
  type Permissions,
} from '../session/access.js';
import { Broker } from '../session/broker.js';
import { isControlTopic } from '../session/rules.js';
import { sessionKey } from '../session/session.js';
import { Stats } from '../session/stats.js';
import type { Transport, TransportEvents } from '../session/transport.js';
import { ADMIN_LISTENER, AdminPeer } from './admin-client.js';
import { AdminError } from './command.js';
import type { Caller, CommandContext, ProcessContext, ServingContext } from './context.js';
import type { ControlService } from './control.js';
import { BROKER_TOPIC } from './names.js';

function permitting(isAllowed: (topic: string) => boolean): Permissions {
  return {
    mayPublish: isAllowed,
    maySubscribe: isAllowed,
    mayReceive: (): boolean => true,
    mayUnsubscribe: (): boolean => true,
    refusesForbiddenWill: true,
  };
}

const EVERYTHING = permitting(() => true);
/** A broker that is not serving must acknowledge no message. */
const COMMANDS_ONLY = permitting(isControlTopic);

const NOBODY: Access = {
  login: (): LoginStep => ({ kind: 'refused', reason: Reason.notAuthorized, cause: 'not serving' }),
  permissionsFor: (): undefined => undefined,
  control: (): boolean => false,
};

function logIn({ administrator: username, vhost }: AdminPeer): LoginStep {
  return username === undefined
    ? { kind: 'refused', reason: Reason.notAuthorized, cause: 'its user is not in the [admin] group' }
    : { kind: 'accepted', identity: { vhost, username, realm: ADMIN_REALM } };
}

/** Joins the command table to whichever broker is serving. The table is loaded when it is first used. */
export class Admin {
  readonly process: ProcessContext;
  private current: ServingContext | undefined;
  /** Speaks MQTT to the admin socket's clients while no broker serves. */
  private standIn: Broker | undefined;
  private control: Promise<ControlService> | undefined;

  constructor(process: ProcessContext) {
    this.process = process;
  }

  /** Adds administrators and `$CONTROL/broker/v1` to an access layer. */
  around(access: Access, adminPermissions: Permissions = EVERYTHING): Access {
    return {
      login: (request) => (request.peer instanceof AdminPeer ? logIn(request.peer) : access.login(request)),
      permissionsFor: (principal) =>
        principal.realm === ADMIN_REALM ? adminPermissions : access.permissionsFor(principal),
      // Whoever is given `$CONTROL` within another vhost must not steer the whole broker.
      control: (request) =>
        request.topic === BROKER_TOPIC && request.principal.vhost === DEFAULT_VHOST
          ? this.serve(request, access)
          : access.control(request),
    };
  }

  /** Sends commands to this broker until the result is called. */
  attach(serving: Omit<ServingContext, 'stopped'>): () => void {
    const stopping = new AbortController();
    this.current = { ...serving, stopped: stopping.signal };
    void this.standIn?.close();
    this.standIn = undefined;
    return (): void => {
      this.current = undefined;
      stopping.abort(new AdminError('unavailable', 'the broker stopped serving'));
    };
  }

  readonly serving = (): ServingContext => {
    if (this.current !== undefined) return this.current;
    const { status, role } = this.process.health();
    throw new AdminError(
      'unavailable',
      `this broker is ${status === 'ok' ? `a ${role}` : status}, not serving`,
    );
  };

  contextFor(caller: Caller): CommandContext {
    return { ...this.process, caller, serving: this.serving };
  }

  /** Takes a client of the admin socket. */
  accept(transport: Transport, peer: AdminPeer): TransportEvents {
    return (this.current?.broker ?? this.startStandIn()).accept(transport, ADMIN_LISTENER, peer);
  }

  private startStandIn(): Broker {
    if (this.standIn !== undefined) return this.standIn;
    const { config, logging } = this.process;
    const access = this.around(NOBODY, COMMANDS_ONLY);
    this.standIn = new Broker({ settings: config.server, logs: logging.logs, stats: new Stats(), access });
    this.standIn.start();
    return this.standIn;
  }

  private async serve(request: ControlRequest, access: Access): Promise<boolean> {
    const { principal } = request;
    const caller: Caller = {
      name: principal.username ?? `anonymous client ${principal.clientId}`,
      sessionKey: sessionKey(principal),
      mayWrite: (topic) =>
        principal.realm === ADMIN_REALM || (access.permissionsFor(principal)?.mayPublish(topic) ?? false),
    };
    this.control ??= import('./control.js').then(({ ControlService }) => new ControlService());
    await (await this.control).serve(request, this.contextFor(caller));
    return true;
  }
}

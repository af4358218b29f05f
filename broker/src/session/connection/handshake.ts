import { type Connect, type Notice, PacketType } from '../../mqtt/packet.js';
import { NO_PROPERTIES, type Properties } from '../../mqtt/properties.js';
import { ProtocolError, Reason, violation } from '../../mqtt/reason.js';
import type { LoginAccepted, LoginRequest, Principal } from '../access.js';
import type { Subject } from '../rules.js';
import type { LoginTrace } from '../tracer.js';
import type { WillTerms } from '../wills.js';
import {
  askedExpirySeconds,
  checkConnect,
  clientIdFor,
  connackProperties,
  keepAliveSecondsFor,
  principalFor,
  willFor,
} from './admission.js';
import { Authentication } from './authentication.js';
import { Border, introducedId, introduction, stopId } from './border.js';
import type { Channel, Services } from './channel.js';
import { Client } from './client.js';
import { Link } from './link.js';

/** With memory full, a will is refused unless it is about as small as the connection itself. */
const SMALL_WILL_BYTES = 1024;

export interface HandshakeOwner extends Channel {
  /** The session is the client's. Its CONNACK may still wait for the store. */
  admitted(client: Client): void;
  acknowledged(): void;
}

function loginRequest(connect: Connect, clientId: string, channel: Channel): LoginRequest {
  return {
    listener: channel.listener.name,
    peer: channel.peer,
    version: connect.version,
    clientId,
    clientIdAssigned: connect.clientId === '',
    username: connect.username,
    password: connect.password,
    method: connect.properties.authenticationMethod,
    data: connect.properties.authenticationData,
    current: undefined,
    isAbandoned: (): boolean => channel.isClosed,
  };
}

/** Takes a connection from its CONNECT to its CONNACK. */
export class Handshake {
  readonly clientId: string;
  readonly connect: Connect;
  readonly trace: LoginTrace | undefined;
  private readonly owner: HandshakeOwner;
  private readonly services: Services;
  private readonly link: Link;
  private authentication: Authentication | undefined;

  constructor(connect: Connect, owner: HandshakeOwner, services: Services) {
    this.connect = connect;
    this.owner = owner;
    this.services = services;
    this.clientId = clientIdFor(connect, services.runtime.settings);
    this.trace = services.runtime.tracer?.login(connect, this.clientId, owner.listener.name, owner.peer);
    this.link = new Link(owner.outbox, connect, owner.listener, services.runtime);
  }

  start(): void {
    const { connect, owner } = this;
    const { runtime } = this.services;
    checkConnect(connect, owner.listener, runtime);
    const request = loginRequest(connect, this.clientId, owner);
    this.authentication = new Authentication(runtime.rules.access, request, this.link, owner.input);
    this.authentication.logIn(request, (login) => this.checkWill(login));
  }

  receive(packet: Notice): void {
    if (this.authentication === undefined) throw violation('AUTH is out of turn');
    this.authentication.receive(packet, undefined, (login) => this.checkWill(login));
  }

  private checkWill(login: LoginAccepted): void {
    const { connect, owner } = this;
    const { rules, settings, losses, memory } = this.services.runtime;
    const principal = principalFor(login.identity, this.clientId, owner.listener, settings);
    this.services.runtime.hooks?.arrived(principal, owner.peer, connect.version);
    const subject = rules.subjectFor(principal);
    const will = willFor(connect, principal, keepAliveSecondsFor(connect, owner.listener));
    if (will === undefined) {
      this.openSession(login, subject, undefined);
      return;
    }
    if (memory.isFull && will.message.size > SMALL_WILL_BYTES) {
      losses.refusedForMemory('refused a will: memory is short', principal);
      throw new ProtocolError(Reason.quotaExceeded, 'max_memory_bytes is reached');
    }
    owner.input.after(rules.mayPublish(subject, will.message.topic), (isAllowed) => {
      if (!isAllowed) losses.denied('publish', principal, will.message);
      if (!isAllowed && subject.permissions?.refusesForbiddenWill !== false) {
        throw new ProtocolError(Reason.notAuthorized, 'it may not publish to its will topic');
      }
      this.openSession(login, subject, isAllowed ? will : undefined);
    });
  }

  /** Marks the messages of a client that is another broker's bridge. Gives what CONNACK tells one of ours. */
  private meetBridge(principal: Principal): Properties | undefined {
    const { connect, link, services } = this;
    const peerId = introducedId(connect.properties);
    if (peerId === undefined && !connect.bridge) return undefined;
    const ownId = stopId(services.brokerId, principal.vhost);
    link.guard(new Border({ principal, ownId, peerId }, link.messages, services.runtime.losses));
    return introduction(ownId);
  }

  private openSession(login: LoginAccepted, subject: Subject, will: WillTerms | undefined): void {
    const { connect, owner, link, services } = this;
    const { sessions, wills, runtime } = services;
    const { commits, settings } = runtime;
    const keepAliveSeconds = keepAliveSecondsFor(connect, owner.listener);
    const expirySeconds = sessions.grantedExpiry(askedExpirySeconds(connect, settings));
    if (commits.isBacklogged && (expirySeconds > 0 || will !== undefined)) {
      owner.input.afterCommit(commits.nextTicket, () => this.openSession(login, subject, will));
      return;
    }
    const { clientId } = subject.principal;
    const granted = { clientId, expirySeconds, keepAliveSeconds, authenticationData: login.data };
    const greeting = this.meetBridge(subject.principal);
    const properties =
      link.version < 5
        ? NO_PROPERTIES
        : { ...connackProperties(connect, granted, owner.listener, settings), ...greeting };
    const connack = (sessionPresent: boolean): Buffer =>
      link.encode({ type: PacketType.connack, sessionPresent, code: Reason.success, properties });
    // Encoding can refuse the client, which must happen before it takes over a session.
    const freshConnack = connack(false);

    commits.required = 0;
    const { session, isResumed } = sessions.open(
      { subject, cleanStart: connect.cleanStart, expirySeconds },
      owner,
    );
    if (will !== undefined) wills.register(session, will);
    const authentication =
      connect.properties.authenticationMethod === undefined ? undefined : this.authentication;
    const terms = { session, link, keepAliveSeconds, authentication, isBridge: connect.bridge };
    const client = new Client(terms, owner, services);
    const ticket = commits.required;
    this.trace?.accepted(session.principal, commits);
    owner.admitted(client);
    client.watchedBy(login);
    if (owner.isClosed) return;
    session.mailbox.holdUntil(ticket);
    owner.input.afterCommit(ticket, () => {
      link.send(isResumed ? connack(true) : freshConnack);
      owner.acknowledged();
      session.mailbox.connect(link);
    });
  }
}

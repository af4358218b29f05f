import { type Notice, PacketType } from '../../mqtt/packet.js';
import { ProtocolError, Reason, violation } from '../../mqtt/reason.js';
import type { Access, Awaitable, Identity, LoginAccepted, LoginRequest, LoginStep } from '../access.js';
import { isSameIdentity } from '../session.js';
import type { Input } from './input.js';
import type { Link } from './link.js';

type Accept = (login: LoginAccepted) => void;

/** Runs a login, with the AUTH packets of enhanced authentication, at CONNECT and again later. */
export class Authentication {
  private readonly access: Access;
  private readonly request: LoginRequest;
  private readonly link: Link;
  private readonly input: Input;
  private respond: ((data: Buffer | undefined) => void) | undefined;

  constructor(access: Access, request: LoginRequest, link: Link, input: Input) {
    this.access = access;
    // Only a login in progress may hold the password, which also pins the buffer that it came in.
    this.request = { ...request, password: undefined, data: undefined };
    this.link = link;
    this.input = input;
  }

  logIn(request: LoginRequest, accept: Accept): void {
    this.follow(this.access.login(request), accept);
  }

  /** `current` is undefined until the first login has succeeded. */
  receive({ reason, properties }: Notice, current: Identity | undefined, accept: Accept): void {
    const { respond, request } = this;
    const data = properties.authenticationData;
    if (request.method === undefined || properties.authenticationMethod !== request.method) {
      throw violation('AUTH does not name the method that CONNECT did');
    }
    if (reason === Reason.continueAuthentication && respond !== undefined) {
      this.respond = undefined;
      respond(data);
    } else if (reason === Reason.reauthenticate && respond === undefined && current !== undefined) {
      this.logIn({ ...request, data, current }, (login) => {
        if (!isSameIdentity(login.identity, current)) {
          throw new ProtocolError(Reason.notAuthorized, 'it authenticated again as another user');
        }
        this.send(Reason.success, login.data);
        accept(login);
      });
    } else {
      throw violation('AUTH is out of turn');
    }
  }

  private follow(next: Awaitable<LoginStep>, accept: Accept): void {
    this.input.after(next, (step) => {
      if (step.kind === 'refused') throw new ProtocolError(step.reason, step.cause, step.reasonString);
      if (step.kind === 'accepted') {
        accept(step);
        return;
      }
      this.respond = (data): void => this.follow(step.next(data), accept);
      this.send(Reason.continueAuthentication, step.data);
    });
  }

  private send(reason: number, authenticationData: Buffer | undefined): void {
    const properties = { authenticationMethod: this.request.method, authenticationData };
    this.link.send(this.link.encode({ type: PacketType.auth, reason, properties }));
  }
}

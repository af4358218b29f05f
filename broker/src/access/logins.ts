import { Reason } from '../mqtt/reason.js';
import {
  type Awaitable,
  DEFAULT_VHOST,
  type Identity,
  type LoggedInClient,
  type LoginRequest,
  type LoginStep,
} from '../session/access.js';
import type { ThrottledLog } from '../session/log.js';
import type { Peer } from '../session/transport.js';
import type { Bans } from './bans.js';
import { objectionTo, prove, type Verifiers } from './credentials.js';
import type { Entrance } from './entrances.js';
import type { Gate } from './gate.js';
import { STORED_REALM } from './groups/group-authority.js';
import { type Outcome, type Proof, type Refusal, refusal } from './outcome.js';
import { Overloaded, withDeadline } from './waiting.js';

const BANNED = refusal(Reason.banned, 'banned');

export interface LoginContext extends Verifiers {
  readonly bans: Bans;
  readonly timeoutMs: number;
  readonly warnings: ThrottledLog;
  loginFailed(address: string | undefined): void;
}

interface Visit {
  readonly client: LoggedInClient;
  readonly proof: Proof;
  readonly gate: Gate;
}

function identityOf(proof: Proof, entrance: Entrance): Identity {
  const { source, username, vhost = DEFAULT_VHOST, realm = entrance.realm } = proof;
  return { vhost, username, realm: source === 'stored' ? STORED_REALM : source === 'anonymous' ? '' : realm };
}

/** Lets clients in, and puts them out again when what let them in no longer holds. */
export class Logins {
  private readonly context: LoginContext;
  private readonly visits = new Set<Visit>();
  private readonly expiring = new Set<Visit>();

  constructor(context: LoginContext) {
    this.context = context;
  }

  login(request: LoginRequest, entrance: Entrance): Awaitable<LoginStep> {
    if (this.isBanned(request, request.username)) return BANNED;
    return this.settle(prove(request, entrance.gate, this.context), request, entrance);
  }

  /** Disconnects those who could not log in now, and any others for whom `objection` gives a cause. */
  review(objection?: (username: string | undefined, gate: Gate) => string | undefined): void {
    for (const visit of this.visits) {
      const cause = this.objectionTo(visit) ?? objection?.(visit.proof.username, visit.gate);
      if (cause !== undefined) visit.client.disconnect(Reason.administrativeAction, cause, false);
    }
  }

  disconnectExpired(nowMs: number): void {
    for (const { client, proof } of this.expiring) {
      if (nowMs >= (proof.expiresAtMs ?? 0))
        client.disconnect(Reason.notAuthorized, 'its token expired', true);
    }
  }

  private isBanned({ clientId, peer, current }: LoginRequest, username: string | undefined): boolean {
    const suspect = { clientid: clientId, username, address: peer.address };
    return this.context.bans.find(suspect, current !== undefined) !== undefined;
  }

  /** A stored user is banned under either of its names, `user` and `vhost:user`, whichever it logged in with. */
  private isProvenBanned(
    { username, vhost }: Proof,
    clientid: string,
    peer: Peer,
    isLoggedIn: boolean,
  ): boolean {
    const names = vhost === undefined ? [username] : [username, `${vhost}:${username}`];
    return names.some((name) =>
      this.context.bans.find({ clientid, username: name, address: peer.address }, isLoggedIn),
    );
  }

  private settle(
    outcome: Awaitable<Outcome>,
    request: LoginRequest,
    entrance: Entrance,
  ): Awaitable<LoginStep> {
    if (outcome instanceof Promise) {
      return withDeadline(outcome, this.context.timeoutMs).then(
        (settled) => this.settle(settled, request, entrance),
        (error) => this.undecided(error, request),
      );
    }
    if (outcome.kind === 'challenge') {
      return { ...outcome, next: (data) => this.settle(outcome.next(data), request, entrance) };
    }
    if (outcome.kind === 'proof') return this.admit(outcome, request, entrance);
    // Guesses that were under way when the ban began must all get one answer, right or wrong.
    if (this.isBanned(request, undefined)) return BANNED;
    if (outcome.isClientsFault) this.context.loginFailed(request.peer.address);
    return outcome;
  }

  private undecided(error: Error, request: LoginRequest): Refusal {
    const isBusy = error instanceof Overloaded;
    if (!request.isAbandoned())
      this.context.warnings.warn({ error: error.message }, 'could not check a login');
    return refusal(
      isBusy ? Reason.serverBusy : Reason.serverUnavailable,
      `could not check it: ${error.message}`,
    );
  }

  private admit(proof: Proof, request: LoginRequest, entrance: Entrance): LoginStep {
    const { gate, usernameIsClientId } = entrance;
    const clientId = (usernameIsClientId ? proof.username : undefined) ?? request.clientId;
    if (this.isProvenBanned(proof, clientId, request.peer, request.current !== undefined)) return BANNED;
    const objection = objectionTo(proof, clientId, gate, this.context.catalog);
    if (objection !== undefined) return refusal(Reason.notAuthorized, objection);
    const identity = identityOf(proof, entrance);
    return {
      kind: 'accepted',
      identity,
      data: proof.data,
      watch: (client) => this.watch({ client, proof, gate }),
    };
  }

  private watch(visit: Visit): () => void {
    this.visits.add(visit);
    if (visit.proof.expiresAtMs !== undefined) this.expiring.add(visit);
    // A review misses a client that is still waiting for the check of its will.
    const cause = this.objectionTo(visit);
    if (cause !== undefined) visit.client.disconnect(Reason.notAuthorized, cause, false);
    return this.forget.bind(this, visit);
  }

  private forget(visit: Visit): void {
    this.visits.delete(visit);
    this.expiring.delete(visit);
  }

  private objectionTo({ client, proof, gate }: Visit): string | undefined {
    const { clientId } = client.principal;
    if (this.isProvenBanned(proof, clientId, client.peer, true)) return 'banned';
    return objectionTo(proof, clientId, gate, this.context.catalog);
  }
}

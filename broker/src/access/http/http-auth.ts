import { isUtf8 } from 'node:buffer';
import { LRUCache } from 'lru-cache';
import type { HttpSettings } from '../../config/sections/auth-services.js';
import type { Awaitable, LoginRequest, Principal } from '../../session/access.js';
import { type Current, type FileContext, loadReloadable } from '../files.js';
import { type Outcome, WRONG_CREDENTIALS } from '../outcome.js';
import { type Action, allow, deny, isControlPublish, type TopicAuthority } from '../topics/authority.js';
import { andThen, Overloaded, WorkQueue } from '../waiting.js';
import { type HttpAnswer, HttpClient, tlsPaths } from './client.js';

const MAX_REQUESTS_AT_ONCE = 32;
const MAX_WAITING_REQUESTS = 10_000;
/** Logins, and the filters of one client, get only some of the requests, so that neither stops the traffic. */
const MAX_LOGINS_AT_ONCE = 24;
const MAX_FILTERS_AT_ONCE = 4;
const MAX_WAITING_FILTERS = 1000;
const MAX_CACHE_BYTES = 32 * 1_048_576;
const BYTES_PER_ENTRY = 150;

/** Request Timeout and Too Many Requests say nothing about the client. */
const BUSY_STATUSES = [408, 429];

const ACCESS_CODES = { receive: 1, publish: 2, subscribe: 4, control: 8 } as const;

const ALLOWED = allow('acl_url allowed it');
const DENIED = deny('acl_url denied it');
const UNSUBSCRIBE = allow('acl_url is not asked about unsubscribing');

interface Answer {
  readonly allowed: boolean;
  readonly expiresAtMs: number;
}

/** The endpoints of `[auth.http]`. A check rejects when the service gives neither a 2xx nor a 4xx. */
export class HttpAuth {
  private readonly settings: HttpSettings;
  private readonly tickMs: number;
  private readonly client: Current<HttpClient>;
  private readonly queue = new WorkQueue(MAX_REQUESTS_AT_ONCE, MAX_WAITING_REQUESTS);
  private readonly logins = new WorkQueue(MAX_LOGINS_AT_ONCE, MAX_WAITING_REQUESTS);
  private readonly filters = new WeakMap<Principal, WorkQueue>();
  // Keyed by request body alone: no two endpoints get the same fields.
  private readonly pending = new Map<string, Promise<boolean>>();
  private readonly answers = new LRUCache<string, Answer>({
    maxSize: MAX_CACHE_BYTES,
    sizeCalculation: (_answer, body) => body.length + BYTES_PER_ENTRY,
  });
  /** When the first of the answers that the core may be reusing runs out. */
  private lentUntilMs = Number.POSITIVE_INFINITY;

  constructor(settings: HttpSettings, tickMs: number, context: FileContext) {
    this.settings = settings;
    this.tickMs = tickMs;
    this.client = loadReloadable(context, 'http-auth', tlsPaths(settings), () => new HttpClient(settings));
  }

  /** Undefined without `user_url`. */
  login(
    { password = Buffer.alloc(0), clientId }: LoginRequest,
    username: string,
  ): Awaitable<Outcome> | undefined {
    const url = this.settings.user_url;
    if (url === undefined) return undefined;
    // JSON would turn all bytes that are not UTF-8 into one character, and different passwords into one.
    if (!isUtf8(password)) return WRONG_CREDENTIALS;
    const body = JSON.stringify({ username, password: password.toString(), clientid: clientId });
    return this.ask(url, body, 0, this.logins).then(
      (allowed): Outcome => (allowed ? { kind: 'proof', source: 'http', username } : WRONG_CREDENTIALS),
    );
  }

  isSuperuser(username: string): Awaitable<boolean> {
    const url = this.settings.superuser_url;
    return url !== undefined && this.askOrRecall(url, JSON.stringify({ username }));
  }

  /** Undefined without `acl_url`. */
  authority(): TopicAuthority | undefined {
    const url = this.settings.acl_url;
    if (url === undefined) return undefined;
    return {
      refusesForbiddenWill: true,
      decide: (principal: Principal, action: Action, topic: string) => {
        if (action === 'unsubscribe') return UNSUBSCRIBE;
        const { username = null, clientId } = principal;
        const lane = action === 'subscribe' ? this.filtersOf(principal) : undefined;
        const acc = ACCESS_CODES[isControlPublish(action, topic) ? 'control' : action];
        const body = JSON.stringify({ username, clientid: clientId, topic, acc });
        return andThen(this.askOrRecall(url, body, lane), (allowed) => (allowed ? ALLOWED : DENIED));
      },
    };
  }

  /** Whether the core must forget its decisions now, because one would run out before the next tick. */
  recallsAnswers(): boolean {
    if (this.lentUntilMs > performance.now() + this.tickMs) return false;
    this.lentUntilMs = Number.POSITIVE_INFINITY;
    return true;
  }

  private filtersOf(principal: Principal): WorkQueue {
    const lane = this.filters.get(principal) ?? new WorkQueue(MAX_FILTERS_AT_ONCE, MAX_WAITING_FILTERS);
    this.filters.set(principal, lane);
    return lane;
  }

  private askOrRecall(url: string, body: string, lane?: WorkQueue): Awaitable<boolean> {
    const answer = this.answers.get(body);
    const leftMs = (answer?.expiresAtMs ?? 0) - performance.now();
    if (answer === undefined || leftMs <= 0)
      return this.ask(url, body, this.settings.cache_seconds * 1000, lane);
    // The core reuses an answer given at once until a tick recalls it, but never a promised one.
    if (leftMs <= this.tickMs) return Promise.resolve(answer.allowed);
    this.lentUntilMs = Math.min(this.lentUntilMs, answer.expiresAtMs);
    return answer.allowed;
  }

  private ask(url: string, body: string, keepMs: number, lane: WorkQueue | undefined): Promise<boolean> {
    let answer = this.pending.get(body);
    if (answer === undefined) {
      answer = this.post(url, body, keepMs, lane).finally(() => this.pending.delete(body));
      this.pending.set(body, answer);
    }
    return answer;
  }

  private async post(
    url: string,
    body: string,
    keepMs: number,
    lane: WorkQueue | undefined,
  ): Promise<boolean> {
    const signal = AbortSignal.timeout(this.settings.timeout_seconds * 1000);
    const send = (): Promise<HttpAnswer> =>
      this.queue.run(
        () => this.client.value.send(url, signal, body),
        () => signal.aborted,
      );
    const { status } = await (lane ? lane.run(send) : send());
    if (BUSY_STATUSES.includes(status))
      throw new Overloaded(`${new URL(url).host} is busy: status ${status}`);
    const allowed = status >= 200 && status < 300;
    if (!allowed && (status < 400 || status >= 500)) {
      throw new Error(`${new URL(url).host} answered with status ${status}`);
    }
    if (keepMs > 0) this.answers.set(body, { allowed, expiresAtMs: performance.now() + keepMs });
    return allowed;
  }
}

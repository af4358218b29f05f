import { LRUCache } from 'lru-cache';
import { digestOf } from '../build/digest.js';
import { isOurs, MANAGER } from '../build/names.js';
import { asProblem, Problem } from '../build/problem.js';
import { type Api, ApiError, ignoring } from './api.js';
import type { Cache } from './cache.js';
import { contains } from './contains.js';
import { slim } from './informer.js';
import { type Desired, EVENTS, type Kind, pathOf, SECRETS, type Stored, typeOf } from './objects.js';
import type { Secrets } from './secrets.js';
import type { View } from './view.js';

/** Shows that a field was taken out of the wanted object, which comparing the rest cannot. */
const APPLIED_ANNOTATION = 'mercurio.dev/applied';
const APPLY = 'application/apply-patch+yaml';
const REFUSAL_MS = 30_000;
const MAX_EVENT_LENGTH = 1000;

export function notOurs({ kind, metadata }: Desired): Problem {
  return new Problem('Conflict', `${kind} ${metadata.name} exists and belongs to something else`);
}

function versionOf({ metadata }: Stored): string {
  return String(metadata.generation ?? metadata.resourceVersion);
}

/** Every write to the cluster. */
export class Writer {
  private readonly api: Api;
  private readonly cache: Cache;
  private readonly secrets: Secrets;
  /** By uid. The server may store a value in other words, as `500m` for `0.5`, which is no drift. */
  private readonly appliedVersions = new Map<string, string>();
  /** What was refused is not sent again at every pass. */
  private readonly refusals = new LRUCache<string, Problem>({ max: 1000, ttl: REFUSAL_MS });

  constructor(api: Api, cache: Cache, secrets: Secrets) {
    this.api = api;
    this.cache = cache;
    this.secrets = secrets;
    cache.onChange(({ object, isDeleted }) => isDeleted && this.appliedVersions.delete(object.metadata.uid));
  }

  /** Writes those that differ, in order, and none if the name of any is taken. */
  async apply(objects: readonly Desired[], view: View): Promise<void> {
    const lives = await Promise.all(objects.map((object) => this.findOwn(object, view)));
    for (const [index, object] of objects.entries()) await this.applyOne(object, lives[index]);
  }

  tryToApply(object: Desired, view: View): Promise<Problem | undefined> {
    return this.apply([object], view).then(() => undefined, asProblem);
  }

  /** Undefined if the name is taken, so a generated secret is never replaced. */
  create<T extends Stored>(kind: Kind<T>, object: Desired): Promise<T | undefined> {
    const path = `${pathOf(kind, object.metadata.namespace)}?fieldManager=${MANAGER}`;
    return this.api
      .call<T>('POST', path, { body: object })
      .then((made) => this.wrote(kind, made), ignoring(409));
  }

  async patch<T extends Stored>(kind: Kind<T>, { metadata }: Stored, body: object): Promise<void> {
    const path = `${pathOf(kind, metadata.namespace, metadata.name)}?fieldManager=${MANAGER}`;
    const call = { body, contentType: 'application/merge-patch+json' };
    await this.api.call<T>('PATCH', path, call).then((patched) => this.wrote(kind, patched), ignoring(404));
  }

  /** Only that very object, and not a successor of its name. */
  async delete<T extends Stored>(kind: Kind<T>, { metadata }: Stored): Promise<void> {
    const body = { preconditions: { uid: metadata.uid } };
    const left = await this.api
      .call<T>('DELETE', pathOf(kind, metadata.namespace, metadata.name), { body })
      .catch(ignoring(404, 409));
    if (left?.metadata.deletionTimestamp) this.wrote(kind, left);
  }

  async setStatus<T extends Stored>(kind: Kind<T>, { metadata }: T, status: object): Promise<void> {
    const { namespace, name, uid } = metadata;
    const path = `${pathOf(kind, namespace, name)}/status?fieldManager=${MANAGER}&force=true`;
    const body = { ...typeOf(kind), metadata: { namespace, name, uid }, status };
    await this.api
      .call<T>('PATCH', path, { body, contentType: APPLY })
      .then((resource) => this.wrote(kind, resource), ignoring(404, 409));
  }

  async record(
    kind: Kind<unknown>,
    { metadata: { namespace, name, uid } }: Stored,
    event: { type: 'Normal' | 'Warning'; reason: string; message: string },
  ): Promise<void> {
    const now = new Date().toISOString();
    const body = {
      ...typeOf(EVENTS),
      metadata: { namespace, generateName: `${name}-` },
      involvedObject: { ...typeOf(kind), namespace, name, uid },
      ...event,
      message: event.message.slice(0, MAX_EVENT_LENGTH),
      source: { component: MANAGER },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    // A namespace that is being deleted takes no events.
    await this.api.call('POST', pathOf(EVENTS, namespace), { body }).catch(ignoring(403, 404));
  }

  private async findOwn(object: Desired, view: View): Promise<Stored | undefined> {
    const kind = this.cache.kindOf(object);
    const { namespace, name } = object.metadata;
    const cached = view.get(kind, object.metadata);
    // Of most kinds, the cache has only the objects with the operator's label.
    const live =
      kind === SECRETS
        ? await this.secrets.read(cached)
        : (cached ??
          (await this.api.call<Stored>('GET', pathOf(kind, namespace, name)).catch(ignoring(404))));
    if (live && !isOurs(live, object)) throw notOurs(object);
    return live;
  }

  private async applyOne(object: Desired, live: Stored | undefined): Promise<void> {
    const { apiVersion, kind: kindName, ...fields } = object;
    const kind = this.cache.kindOf(object);
    const digest = digestOf(object);
    if (live?.metadata.annotations?.[APPLIED_ANNOTATION] === digest) {
      const isUntouched =
        'immutable' in object || this.appliedVersions.get(live.metadata.uid) === versionOf(live);
      if (isUntouched || contains(live, fields)) return;
    }
    const attempt = `${digest} ${live && versionOf(live)}`;
    const refusal = this.refusals.get(attempt);
    if (refusal) throw refusal;
    const { namespace, name, annotations } = object.metadata;
    const metadata = {
      ...object.metadata,
      annotations: { ...annotations, [APPLIED_ANNOTATION]: digest },
      uid: live?.metadata.uid,
    };
    const path = `${pathOf(kind, namespace, name)}?fieldManager=${MANAGER}&force=${live !== undefined}`;
    try {
      const applied = await this.api.call<Stored>('PATCH', path, {
        body: { ...object, metadata },
        contentType: APPLY,
      });
      this.appliedVersions.set(applied.metadata.uid, versionOf(applied));
      this.wrote(kind, applied);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      const problem = new Problem('Refused', `Kubernetes refused ${kindName} ${name}: ${error.message}`);
      this.refusals.set(attempt, problem);
      throw problem;
    }
  }

  private wrote<T extends Stored>(kind: Kind<unknown>, object: T): T {
    slim(object);
    if (kind === SECRETS && object.metadata.annotations?.[APPLIED_ANNOTATION]) this.secrets.keep(object);
    this.cache.wrote(kind, kind === SECRETS ? { metadata: object.metadata } : object);
    return object;
  }
}

/** Validation, admission or a quota said no. An apply with an unknown field or a malformed value gets a 500. */
export function isRefusal(error: unknown): error is ApiError {
  if (!(error instanceof ApiError)) return false;
  return (
    [400, 403, 413, 422].includes(error.code) || /failed to (create typed|convert new)/.test(error.message)
  );
}

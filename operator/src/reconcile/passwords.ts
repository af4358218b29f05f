import { randomBytes } from 'node:crypto';
import { hashPassword, matchesHash, quickHash } from '../../../broker/src/access/passwords/hash.js';
import type { Password } from '../build/access-plan.js';
import type { Credential } from '../build/definitions.js';
import { digestOf } from '../build/digest.js';
import { encodeFiles, isOurs } from '../build/names.js';
import { Problem } from '../build/problem.js';
import { type Desired, SECRETS, type Stored } from '../kube/objects.js';
import { bytesIn, type Secret } from '../kube/secrets.js';
import type { View } from '../kube/view.js';
import type { WorkQueue } from '../kube/work-queue.js';
import { isRefusal, notOurs } from '../kube/writer.js';
import type { SecretKey } from '../resources/schema.js';
import type { Context } from './context.js';
import { missingKey, missingSecret } from './secret-values.js';

/** Where the password of a MercurioUser, or of a broker's administrator, comes from. */
export interface Login {
  readonly owner: Stored;
  readonly username: string;
  readonly secret: SecretKey;
  /** The head of the Secret, if the operator is to generate it. */
  readonly generated: Desired | undefined;
}

interface Job {
  readonly login: Login;
  readonly known: Credential | undefined;
  readonly done: () => void;
}

const GENERATED_BYTES = 32;
const GENERATED_FORM = /^[\w-]{43}$/;
const MAX_PASSWORD_BYTES = 65_535;
const NO_SOURCE = '';

/** Changes with the Secret, and tells nothing of its contents. */
function sourceOf({ username, secret }: Login, { metadata }: Stored): string {
  return digestOf([metadata.uid, metadata.resourceVersion, secret.key, username]);
}

async function hashOf({ login, known }: Job, password: string): Promise<string> {
  // 256 random bits need no slow hash, so a whole fleet can log in at once.
  if (login.generated && GENERATED_FORM.test(password)) return quickHash(login.username, password);
  const isSame = known && (await matchesHash(known.hash, Buffer.from(password), (compare) => compare()));
  return isSame ? known.hash : hashPassword(password);
}

/** Generates, reads and hashes passwords in the background, so that no other change waits for that. */
export class Passwords {
  private readonly context: Context;
  /** These two are by the owner's uid. */
  private readonly jobs = new Map<string, Job>();
  private readonly results = new Map<string, { source: string; password: Password }>();
  /** A changed password revokes the old one, so it never waits behind a crowd of new users. */
  private readonly urgent: WorkQueue;
  private readonly ordinary: WorkQueue;

  constructor(context: Context) {
    this.context = context;
    this.urgent = context.queue('changed-password', { concurrency: 2 }, (uid) => this.run(uid));
    this.ordinary = context.queue('new-password', { concurrency: 3 }, (uid) => this.run(uid));
    context.cache.onChange(({ object, isDeleted }) => {
      if (isDeleted) for (const each of [this.jobs, this.results]) each.delete(object.metadata.uid);
    });
  }

  /** Answers at once. `known` is what the definitions hold now; `done` is called when a pending answer is there. */
  look(
    login: Login,
    known: Credential | undefined,
    view: View,
    done: () => void,
    isUrgent = false,
  ): Password {
    const { uid, namespace } = login.owner.metadata;
    const secret = view.get(SECRETS, { namespace, name: login.secret.name });
    if (!secret && !login.generated) return { problem: missingSecret(login.secret) };
    if (secret && login.generated && !isOurs(secret, login.generated))
      return { problem: notOurs(login.generated) };
    const source = secret ? sourceOf(login, secret) : NO_SOURCE;
    if (secret && known?.source === source) return { credential: known };
    const result = this.results.get(uid);
    if (result?.source === source) return result.password;
    const isQueued = this.jobs.has(uid);
    this.jobs.set(uid, { login, known, done });
    if (!isQueued) (known || isUrgent ? this.urgent : this.ordinary).add(uid);
    return { credential: secret && known, isPending: true };
  }

  private async run(uid: string): Promise<undefined> {
    const job = this.jobs.get(uid);
    if (job === undefined) return;
    try {
      const secret = await this.secretOf(job.login);
      if (secret) {
        const source = sourceOf(job.login, secret);
        this.results.set(uid, { source, password: await this.passwordIn(secret, source, job) });
      }
      this.jobs.delete(uid);
    } catch (error) {
      if (isRefusal(error)) {
        const problem = new Problem(
          'Refused',
          `Kubernetes refused Secret ${job.login.secret.name}: ${error.message}`,
        );
        this.results.set(uid, { source: NO_SOURCE, password: { problem } });
      }
      throw error;
    } finally {
      job.done();
    }
  }

  private async secretOf({
    owner,
    username,
    secret: { name },
    generated,
  }: Login): Promise<Secret | undefined> {
    const { cache, secrets, writer } = this.context;
    const named = { namespace: owner.metadata.namespace, name };
    if (generated && cache.get(SECRETS, named) === undefined) {
      const data = encodeFiles({ username, password: randomBytes(GENERATED_BYTES).toString('base64url') });
      const made = await writer.create(SECRETS, {
        ...generated,
        type: 'kubernetes.io/basic-auth',
        data,
      } as Desired);
      if (made) return made;
    }
    const secret = await secrets.fetch(named);
    if (
      secret &&
      generated &&
      isOurs(secret, generated) &&
      String(bytesIn(secret, 'username')) !== username
    ) {
      await writer.patch(SECRETS, secret, { data: encodeFiles({ username }) });
    }
    return secret;
  }

  private async passwordIn(secret: Secret, source: string, job: Job): Promise<Password> {
    const { name, key } = job.login.secret;
    const bytes = bytesIn(secret, key);
    if (bytes === undefined) return { problem: missingKey(job.login.secret) };
    // An editor or `echo` adds these, and no one means them.
    const password = bytes.toString().replace(/^\uFEFF|\r?\n$/g, '');
    if (password === '' || bytes.length > MAX_PASSWORD_BYTES || password.includes('\uFFFD')) {
      const cause = `${key} in Secret ${name} must be UTF-8 text of 1 to ${MAX_PASSWORD_BYTES} bytes`;
      return { problem: new Problem('InvalidSecret', cause) };
    }
    return { credential: { source, hash: await hashOf(job, password) } };
  }
}

import { sha256 } from '../../../broker/src/reload/fingerprint.js';
import { judgeGroups, judgeUsers, type Password } from '../build/access-plan.js';
import { ADMIN_USERNAME, adminItem, anonymousItem, type Item, usernameOf } from '../build/definitions.js';
import { digestOf } from '../build/digest.js';
import { vhostsOf } from '../build/links.js';
import { encodeFiles, nameFor, ownedBy, partOf } from '../build/names.js';
import { PART_FILE, PART_NUMBERS, type PartFiles, type Placed, pack, readParts } from '../build/parts.js';
import { asProblem, Problem } from '../build/problem.js';
import { Ledger } from '../decide/ledger.js';
import { canCarryOn, isServing, type Observed } from '../decide/pods.js';
import { type Desired, keyOf, type Named, SECRETS } from '../kube/objects.js';
import type { View } from '../kube/view.js';
import { BROKERS, type Broker, GROUPS, type Group, USERS, type User } from '../resources/kinds.js';
import type { Context } from './context.js';
import { Controller, type Outcome } from './controller.js';
import { incomingItems } from './links.js';
import { type Member, MemberStatuses } from './members.js';
import { type Login, Passwords } from './passwords.js';
import { SecretValues } from './secret-values.js';

/** How a broker's definitions stand. */
export interface Published {
  /** The broker that they were made for. */
  readonly uid: string;
  readonly generation: number | undefined;
  readonly ledger: Ledger;
  readonly members: readonly Member[];
  /** Whether a pod that started now would have an administrator, or never could. */
  readonly isComplete: boolean;
  readonly problems: readonly Problem[];
}

const PACE = { concurrency: 8, restMs: 500 };
const RETRY_MS = 10_000;

function loginOf(user: User): Login {
  const { passwordSecretRef } = user.spec;
  const name = `${user.metadata.name}-credentials`;
  return {
    owner: user,
    username: usernameOf(user),
    secret: passwordSecretRef ?? { name, key: 'password' },
    generated: passwordSecretRef ? undefined : ownedBy(USERS, user, SECRETS, name),
  };
}

function adminLogin(broker: Broker): Login {
  const generated = partOf(broker, SECRETS, nameFor(broker, 'admin'));
  const secret = { name: generated.metadata.name, key: 'password' };
  return { owner: broker, username: ADMIN_USERNAME, secret, generated };
}

/**
 * Keeps each broker's definitions: its users, its groups and the logins of bridges that lead to it.
 * It is apart from the rest of the broker, so that neither a bad spec nor a rollout delays a revocation.
 */
export class AccessReconciler {
  readonly controller: Controller;
  private readonly context: Context;
  private readonly passwords: Passwords;
  private readonly statuses: MemberStatuses;
  private readonly published = new Map<string, Published>();
  private readonly onPublished: (key: string) => void;

  constructor(context: Context, onPublished: (key: string) => void) {
    this.context = context;
    this.onPublished = onPublished;
    this.passwords = new Passwords(context);
    this.statuses = new MemberStatuses(context);
    this.controller = new Controller(context, 'access', PACE, (named, view) => this.reconcile(named, view));
  }

  stateOf({ metadata }: Broker): Published | undefined {
    const published = this.published.get(keyOf(metadata));
    return published?.uid === metadata.uid ? published : undefined;
  }

  /** Reports the members that a broker's pods have loaded by now. */
  observe(broker: Broker, pods: readonly Observed[]): void {
    const published = this.stateOf(broker);
    const files = pods.some(isServing)
      ? pods.filter(canCarryOn).map(({ health }) => health?.files ?? {})
      : [];
    if (published?.ledger.observe(files)) this.statuses.update(published.members, published.ledger);
  }

  private async reconcile(named: Named, view: View): Promise<Outcome> {
    const isMember = ({ metadata, spec }: User | Group): boolean =>
      spec.brokerRef.name === named.name && metadata.deletionTimestamp === undefined;
    const users = view.list(USERS, named.namespace, isMember);
    const groups = view.list(GROUPS, named.namespace, isMember);
    const broker = view.get(BROKERS, named);
    if (broker && !broker.metadata.deletionTimestamp) return this.publish(broker, users, groups, view);
    this.published.delete(keyOf(named));
    const problem = new Problem('BrokerNotFound', `there is no MercurioBroker ${named.name}`);
    const members = [
      ...users.map((resource) => ({ kind: USERS, resource, problem })),
      ...groups.map((resource) => ({ kind: GROUPS, resource, problem })),
    ];
    this.statuses.update(members, undefined);
    return broker || members.length > 0 ? undefined : 'gone';
  }

  private async publish(broker: Broker, users: User[], groups: Group[], view: View): Promise<Outcome> {
    const { uid, generation } = broker.metadata;
    const key = keyOf(broker.metadata);
    const existing = await this.readParts(broker, view);
    const placed = readParts(existing);
    const look = (login: Login): Password => {
      const known = placed.credentials.get(login.username);
      return this.passwords.look(
        login,
        known,
        view,
        () => this.controller.queue.add(key),
        login.owner === broker,
      );
    };
    const admin = look(adminLogin(broker));
    const groupVerdicts = judgeGroups(broker, groups);
    const members: Member[] = [
      ...groupVerdicts.map((verdict) => ({ ...verdict, kind: GROUPS })),
      ...judgeUsers(broker, users, groupVerdicts, (user) => look(loginOf(user))).map((verdict) => ({
        ...verdict,
        kind: USERS,
        secret: loginOf(verdict.resource).secret.name,
      })),
    ];
    const problems = admin.problem ? [admin.problem] : [];
    const items = [
      ...(admin.credential ? [adminItem(broker, admin.credential)] : []),
      ...anonymousItems(broker, problems),
      ...(await incomingItems(this.context, broker, view)),
      ...members.flatMap(({ item }) => item ?? []),
    ];
    const ledger = this.stateOf(broker)?.ledger ?? new Ledger();
    const refusal = await this.writeParts(broker, items, placed, [...existing.keys()], ledger, view);
    if (refusal) problems.push(refusal);
    const isComplete = admin.credential !== undefined || admin.problem !== undefined;
    this.published.set(key, { uid, generation, ledger, members, isComplete, problems });
    this.statuses.update(members, ledger);
    this.onPublished(key);
    return refusal && RETRY_MS;
  }

  private async readParts(broker: Broker, view: View): Promise<Map<number, PartFiles>> {
    const values = new SecretValues(this.context.secrets, view, broker.metadata.namespace);
    const parts = new Map<number, PartFiles>();
    for (const part of PART_NUMBERS) {
      const name = nameFor(broker, `access-${part}`);
      if (await values.secret(name)) parts.set(part, await values.texts(name));
    }
    return parts;
  }

  /** One part that cannot be written does not hold back the others. Gives the first problem. */
  private async writeParts(
    broker: Broker,
    items: readonly Item[],
    placed: Placed,
    existing: readonly number[],
    ledger: Ledger,
    view: View,
  ): Promise<Problem | undefined> {
    const packed = pack(items, vhostsOf(broker), placed.partOf, existing);
    const digests = new Map<number, string>();
    let problem: Problem | undefined;
    for (const [part, files] of packed.parts) {
      const secret = {
        ...partOf(broker, SECRETS, nameFor(broker, `access-${part}`)),
        data: encodeFiles(files),
      };
      const refusal = await this.context.writer.tryToApply(secret as Desired, view);
      problem ??= refusal;
      digests.set(part, sha256(files[PART_FILE] as string));
    }
    const entries = items.flatMap(({ source, ...item }) => {
      const part = packed.partOf.get(item.key);
      return part === undefined
        ? []
        : [[item.key, { part, revision: digestOf([broker.metadata.uid, item]) }] as const];
    });
    ledger.publish(digests, new Map(entries));
    return problem;
  }
}

function anonymousItems({ spec }: Broker, problems: Problem[]): Item[] {
  try {
    return spec.anonymous?.rules ? [anonymousItem(spec.anonymous.rules)] : [];
  } catch (error) {
    problems.push(new Problem('InvalidSpec', `spec.anonymous.${asProblem(error).message}`));
    return [];
  }
}

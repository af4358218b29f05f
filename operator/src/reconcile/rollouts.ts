import { digestOf } from '../build/digest.js';
import { isOurs, nameFor } from '../build/names.js';
import { CHECKED_ANNOTATION, desiredCheckPod } from '../build/pod.js';
import type { Workload } from '../build/workload.js';
import type { Cause } from '../decide/conditions.js';
import { brokerState, isUp, startTrouble } from '../decide/pods.js';
import type { Step } from '../decide/rollout.js';
import { keyOf, PODS, type Pod, SECRETS } from '../kube/objects.js';
import type { View } from '../kube/view.js';
import { isRefusal } from '../kube/writer.js';
import { BROKERS, type Broker } from '../resources/kinds.js';
import type { Context } from './context.js';

/** The step that was really taken, and what is wrong if the rollout is stuck. */
export interface Progress {
  readonly step: Step;
  readonly fault?: Cause;
}

/** A broker that is stuck gives up its turn after this long. */
const MAX_TURN_MS = 600_000;
/** A check can fail for a passing reason, such as a key set that cannot be fetched. */
const RECHECK_MS = 60_000;

function waiting(message: string, fault?: Cause): Progress {
  return { step: { kind: 'wait', message }, fault };
}

/** Carries out the steps of rollouts. */
export class Rollouts {
  private readonly context: Context;
  private turn: { key: string; untilMs: number } | undefined;

  constructor(context: Context) {
    this.context = context;
  }

  async advance(broker: Broker, workload: Workload, step: Step, view: View): Promise<Progress> {
    const { writer } = this.context;
    const check = view.get(PODS, { namespace: broker.metadata.namespace, name: nameFor(broker, 'check') });
    if (step.kind === 'done' && check && !check.metadata.deletionTimestamp) await writer.delete(PODS, check);
    if (step.kind !== 'replace') return { step };
    const { pod } = step.target;
    if (isUp(step.target) && !this.takeTurn(broker)) return { step: { kind: 'queue' } };
    const objection = step.needsCheck && (await this.tryOut(broker, workload, pod, check, view));
    if (objection) return objection;
    await writer.delete(PODS, pod);
    const message = `replacing pod ${pod.metadata.name} (${step.target.health?.role ?? 'not running'})`;
    await writer.record(BROKERS, broker, { type: 'Normal', reason: 'ReplacingPod', message });
    return { step };
  }

  endTurn(key: string): void {
    if (this.turn?.key === key) this.turn = undefined;
  }

  /** Pods that fall behind while the spec stands still do so through a new operator, as all brokers' do at once. */
  private takeTurn({ metadata, status }: Broker): boolean {
    if (status?.rolledOutGeneration !== metadata.generation) return true;
    const key = keyOf(metadata);
    if (this.turn === undefined || (this.turn.key !== key && Date.now() > this.turn.untilMs)) {
      this.turn = { key, untilMs: Date.now() + MAX_TURN_MS };
    }
    return this.turn.key === key;
  }

  /** Undefined once a pod with the new image and configuration has passed `mercuriod --check`. */
  private async tryOut(
    broker: Broker,
    { template, secretKeys }: Workload,
    old: Pod,
    check: Pod | undefined,
    view: View,
  ): Promise<Progress | undefined> {
    const { writer } = this.context;
    const { namespace } = broker.metadata;
    const versions = secretKeys.map(
      ({ name }) => view.get(SECRETS, { namespace, name })?.metadata.resourceVersion,
    );
    const subject = digestOf([template, versions]);
    const wanted = desiredCheckPod(broker, template, old.spec?.nodeName, subject);
    const message = `trying the new spec in pod ${wanted.metadata.name}`;
    const failed = ({ reason, message: cause }: Cause): Progress =>
      waiting(message, { reason, message: `the new spec failed in pod ${wanted.metadata.name}: ${cause}` });
    if (check === undefined) {
      try {
        const made = await writer.create(PODS, wanted);
        return made ? waiting(message) : failed({ reason: 'Conflict', message: 'its name is taken' });
      } catch (error) {
        if (!isRefusal(error)) throw error;
        return failed({ reason: 'Refused', message: error.message });
      }
    }
    if (check.metadata.deletionTimestamp || !isOurs(check, wanted)) return waiting(message);
    const isOverdue =
      check.status?.phase === 'Failed' &&
      Date.now() - Date.parse(check.metadata.creationTimestamp) > RECHECK_MS;
    if (check.metadata.annotations?.[CHECKED_ANNOTATION] !== subject || isOverdue) {
      await writer.delete(PODS, check);
      return waiting(message);
    }
    if (brokerState(check)?.state?.terminated?.exitCode === 0) return undefined;
    const trouble = startTrouble(check);
    return trouble ? failed(trouble) : waiting(message);
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { KubernetesSettings } from '../config/sections/kubernetes.js';
import { type Log, ThrottledLog } from '../session/log.js';
import type { StorageStatus } from '../storage/status.js';
import type { Figure } from '../telemetry/figures.js';
import { PodApi, type Pods } from './pods.js';

/** `pending`: the role has changed, and the labels may not show it yet. */
export type LabelState = 'pending' | 'ok' | 'failing';

/** The pauses double. A late request from the former active is likeliest just after a change of role. */
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 10_000;
const LONGEST_RETRY_MS = 1000;

/** Whether a pod should have the label. Undefined when that is not for this broker to say. */
type Wish = boolean | undefined;

/** Keeps one pod's label as wished. Each pod has its own, so a stalled request for one never delays the other. */
class LabelKeeper {
  state: LabelState = 'pending';
  private readonly name: string;
  private readonly pods: Pods;
  private readonly log: Log;
  private readonly warnings: ThrottledLog;
  private wish: Wish;
  private isStopped = false;
  private change = new AbortController();

  constructor(name: string, pods: Pods, log: Log) {
    this.name = name;
    this.pods = pods;
    this.log = log;
    this.warnings = new ThrottledLog(log);
  }

  get isIdle(): boolean {
    return this.wish === undefined;
  }

  want(wish: Wish): void {
    if (wish === this.wish) return;
    this.wish = wish;
    this.state = 'pending';
    this.change.abort();
  }

  stop(): void {
    this.isStopped = true;
    this.change.abort();
  }

  async run(): Promise<void> {
    while (!this.isStopped) {
      this.change = new AbortController();
      const { signal } = this.change;
      for (let pauseMs = FIRST_PAUSE_MS; !signal.aborted; ) {
        const state = this.isIdle ? 'pending' : await this.attempt(signal);
        if (signal.aborted) break;
        this.state = state;
        pauseMs = Math.min(pauseMs, state === 'ok' || this.isIdle ? LONGEST_PAUSE_MS : LONGEST_RETRY_MS);
        await sleep(pauseMs, undefined, { signal }).catch(() => {});
        pauseMs *= 2;
      }
    }
  }

  private async attempt(changed: AbortSignal): Promise<LabelState> {
    const isActive = this.wish === true;
    try {
      const pod = await this.pods.read(this.name);
      if (pod === undefined && isActive) throw new Error('there is no such pod');
      if (pod === undefined || pod.isLabelled === isActive) return 'ok';
      // After a freeze the answer can be handled before the overdue timer that ends the lease. This lets it run.
      await sleep(0);
      if (changed.aborted || !(await this.pods.label(pod, isActive))) return 'pending';
      this.log.info({ pod: this.name }, isActive ? 'set the role label' : 'cleared the role label');
      return 'ok';
    } catch (error) {
      this.warnings.warn({ pod: this.name, cause: (error as Error).message }, 'cannot keep the role label');
      return 'failing';
    }
  }
}

/** Points a pair's Service at the broker that holds the database, with no help from the operator. */
export class RoleLabeller {
  private readonly own: LabelKeeper;
  private readonly peer: LabelKeeper;
  private readonly storage: StorageStatus;

  constructor(names: Pick<KubernetesSettings, 'pod' | 'peer'>, pods: Pods, storage: StorageStatus, log: Log) {
    this.own = new LabelKeeper(names.pod, pods, log);
    this.peer = new LabelKeeper(names.peer, pods, log);
    this.storage = storage;
  }

  get state(): LabelState {
    return this.peer.isIdle || this.own.state !== 'ok' ? this.own.state : this.peer.state;
  }

  /** The result stops it, and leaves the labels to the successor. */
  start(): () => void {
    const unsubscribe = this.storage.onChange(() => this.follow());
    const keepers = [this.own, this.peer];
    this.follow();
    for (const keeper of keepers) void keeper.run();
    return (): void => {
      unsubscribe();
      for (const keeper of keepers) keeper.stop();
    };
  }

  figures(): Figure[] {
    const read = (): number => Number(this.state === 'failing');
    return [{ metric: 'role_label_failing', help: '1 while the role label cannot be read or written', read }];
  }

  /** An active broker in doubt of its lock writes nothing: it may yet keep the lock, or have lost it already. */
  private follow(): void {
    const { role, lease } = this.storage;
    const isConfirmed = role === 'active' && lease === 'confirmed';
    this.own.want(role === 'standby' ? false : isConfirmed || undefined);
    this.peer.want(isConfirmed ? false : undefined);
  }
}

/** Reads the service account's files and contacts nothing: its part of `--check`. */
export function prepareLabeller(
  settings: KubernetesSettings,
  storage: StorageStatus,
  log: Log,
): RoleLabeller {
  return new RoleLabeller(settings, new PodApi(settings.service_account_dir, process.env), storage, log);
}

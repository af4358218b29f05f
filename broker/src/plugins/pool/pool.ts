import { type Log, ThrottledLog } from '../../session/log.js';
import { type Blueprint, type HostServices, Result } from '../exchange.js';
import { HOOK_NAMES, HOOKS, type Hook, LEVELS, type Registration } from '../world.js';
import { type Call, FAILED } from './call.js';
import { type Breakdown, Instance, type InstanceOwner } from './instance.js';
import { Lanes } from './lanes.js';
import { type FailureCause, Tally } from './tally.js';

/** With two, one that hangs holds up nobody else. More start when calls have to wait. */
const FIRST_INSTANCES = 2;
const RETRY_MS = 1000;
/** A batch that should take less is waited for on the spot, which is quicker than hearing back from it. */
const BRIEF_MS = 0.1;

export interface PoolOptions {
  readonly name: string;
  readonly maxInstances: number;
  readonly timeoutMs: number;
  readonly services: HostServices;
  readonly log: Log;
}

/** Runs one plugin's calls on its instances, in batches, and replaces the instances that break. */
export class Pool implements InstanceOwner {
  readonly services: HostServices;
  readonly timeoutMs: number;
  readonly tally = new Tally();
  readonly lanes = new Lanes();
  private readonly options: PoolOptions;
  private readonly warnings: ThrottledLog;
  private blueprint: Blueprint | undefined;
  /** Of the present blueprint. One of an earlier blueprint only finishes its batch. */
  private live = new Set<Instance>();
  private idlers: Instance[] = [];
  /** Each broke an instance. Its lane waits for the replacement, so one client cannot break them all. */
  private readonly culprits: Call[] = [];
  private isStarting = false;
  /** From a start that failed until one succeeds. */
  private isAiling = false;
  private isDispatchDue = false;

  constructor(options: PoolOptions) {
    this.options = options;
    this.services = options.services;
    this.timeoutMs = options.timeoutMs;
    this.warnings = new ThrottledLog(options.log);
  }

  get instances(): number {
    return this.live.size;
  }

  /** Puts new instances in the place of the present ones. If one cannot start, nothing changes. */
  async adopt(blueprint: Blueprint): Promise<Registration> {
    const instances = Array.from({ length: this.fewest }, () => new Instance(blueprint, this));
    try {
      const [registration] = await Promise.all(instances.map(({ started }) => started));
      for (const instance of this.idlers) instance.stop();
      this.blueprint = blueprint;
      this.live = new Set(instances);
      this.idlers = instances;
      this.isAiling = false;
      this.dispatchSoon();
      return registration as Registration;
    } catch (error) {
      for (const instance of instances) instance.stop();
      throw error;
    }
  }

  /** The call never settles before this returns. */
  submit(call: Call): void {
    this.lanes.add(call);
    this.dispatchSoon();
  }

  countFailure(cause: FailureCause, error: string, call?: Call): void {
    const hook = call && HOOK_NAMES[HOOKS[call.hook] as Hook];
    this.tally.failures[cause]++;
    this.tally.lastError = error;
    const client = call?.caller.client.clientId || undefined;
    this.warnings.warn({ plugin: this.options.name, hook, client, error }, `a plugin failed: ${cause}`);
  }

  logLevel(): number {
    const { log } = this.options;
    return log.isLevelEnabled('debug') ? 0 : LEVELS.indexOf('info');
  }

  finished(call: Call, result: number, output: Buffer | undefined, durationMs: number): void {
    this.tally.record(call.hook, durationMs);
    if (result === Result.invalid) this.fail(call, 'invalid', `cannot use its replacement: ${output}`);
    else this.settle(call, result, output);
  }

  returned(calls: readonly Call[]): void {
    this.lanes.putBack(calls);
    this.dispatchSoon();
  }

  idle(instance: Instance): void {
    if (this.live.has(instance)) this.idlers.push(instance);
    else instance.stop();
    if (this.lanes.hasReady) this.dispatchSoon();
  }

  broke(instance: Instance, { cause, error, call }: Breakdown): void {
    this.live.delete(instance);
    this.idlers = this.idlers.filter((other) => other !== instance);
    this.countFailure(cause, error, call);
    if (call !== undefined) this.culprits.push(call);
    call?.settle(FAILED, undefined);
    this.dispatchSoon();
  }

  private get fewest(): number {
    return Math.min(FIRST_INSTANCES, this.options.maxInstances);
  }

  private settle(call: Call, result: number, output?: Buffer): void {
    this.lanes.finish(call);
    call.settle(result, output);
  }

  private fail(call: Call, cause: FailureCause, error: string): void {
    this.countFailure(cause, error, call);
    this.settle(call, FAILED);
  }

  /** Waits for the end of the turn, so that all which arrived in it shares a batch. */
  private dispatchSoon(): void {
    if (this.isDispatchDue) return;
    this.isDispatchDue = true;
    setImmediate(this.dispatch);
  }

  private readonly dispatch = (): void => {
    const { lanes } = this;
    this.isDispatchDue = false;
    if (this.isAiling || this.live.size === this.options.maxInstances) this.pardon(this.culprits.length);
    while (lanes.hasReady && this.idlers.length > 0) {
      const batch = this.takeBatch();
      const costMs = batch.reduce((sum, { hook }) => sum + (this.tally.costsMs[hook] as number), 0);
      if (batch.length > 0) this.idlers.pop()?.run(batch, costMs < BRIEF_MS);
    }
    while (lanes.hasReady && this.isAiling && this.live.size === 0) {
      for (const call of this.takeBatch()) this.fail(call, 'unavailable', this.tally.lastError as string);
    }
    const wanted = lanes.hasReady || this.culprits.length > 0 ? this.options.maxInstances : this.fewest;
    if (this.live.size < wanted && !this.isStarting) void this.addInstance();
  };

  private pardon(count: number): void {
    if (count > 0) for (const call of this.culprits.splice(0, count)) this.lanes.finish(call);
  }

  private takeBatch(): Call[] {
    const batch = this.lanes.takeBatch(this.tally.costsMs);
    if (!batch.some(({ isAbandoned }) => isAbandoned)) return batch;
    const wanted: Call[] = [];
    for (const call of batch) {
      if (call.isAbandoned) this.settle(call, FAILED);
      else wanted.push(call);
    }
    return wanted;
  }

  private async addInstance(): Promise<void> {
    const { live } = this;
    this.isStarting = true;
    try {
      const instance = new Instance(this.blueprint as Blueprint, this);
      await instance.started;
      live.add(instance);
      this.isAiling = false;
      this.pardon(1);
      this.idle(instance);
    } catch (error) {
      this.countFailure('unavailable', `cannot start an instance: ${(error as Error).message}`);
      this.isAiling = live === this.live;
      this.dispatchSoon();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.isStarting = false;
    this.dispatchSoon();
  }
}

import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { DEFAULT_VHOST } from '../../session/access.js';
import { type Exchange, type FromWorker, type HostServices, Slot } from '../exchange.js';
import { type MessageLimits, packGuestMessage } from '../packed-message.js';
import { type GuestMessage, LEVELS, type Level } from '../world.js';

const MAX_LOG_BYTES = 4096;
const MAX_PUBLISHED_BYTES = 64 * 1024;

const logBytes = new Uint8Array(MAX_LOG_BYTES);

/** The `host` interface. Each call waits for the broker's thread, so a plugin cannot flood it. */
export class Host {
  /** Of the client whose call is running. What the plugin publishes stays there. */
  vhost = DEFAULT_VHOST;
  private readonly port: MessagePort;
  private readonly exchange: Exchange;
  private readonly limits: MessageLimits;

  constructor(port: MessagePort, exchange: Exchange, limits: MessageLimits) {
    this.port = port;
    this.exchange = exchange;
    this.limits = { ...limits, maxBytes: MAX_PUBLISHED_BYTES };
  }

  readonly imports = {
    log: (level: Level, text: string): void => {
      if (LEVELS.indexOf(level) < Atomics.load(this.exchange.control, Slot.logLevel)) return;
      this.ask('log', level, text.slice(0, new TextEncoder().encodeInto(text, logBytes).read));
    },
    kvGet: (key: string): Uint8Array | undefined => this.ask('kvGet', key),
    kvSet: (key: string, value: Uint8Array): void => fail(this.ask('kvSet', key, value)),
    kvDelete: (key: string): void => this.ask('kvDelete', key),
    kvList: (prefix: string): string[] => this.ask('kvList', prefix),
    publish: (message: GuestMessage): void => fail(this.ask('publish', this.vhost, this.pack(message))),
  };

  private pack(message: GuestMessage): Uint8Array {
    try {
      return packGuestMessage(message, this.limits);
    } catch (error) {
      throw `cannot publish the message: ${(error as Error).message}`;
    }
  }

  private ask<Service extends keyof HostServices>(
    service: Service,
    ...args: Parameters<HostServices[Service]>
  ): ReturnType<HostServices[Service]> {
    const { port } = this;
    const { control, ended } = this.exchange;
    Atomics.store(control, Slot.answered, 0);
    port.postMessage({ kind: 'host', service, args } satisfies FromWorker);
    ended.give(0);
    // The wake-up for the last answer may come late, during this wait.
    while (Atomics.load(control, Slot.answered) === 0) Atomics.wait(control, Slot.answered, 0);
    return receiveMessageOnPort(port)?.message;
  }
}

/** The bindings turn a thrown string into the error of a `result`. */
function fail(refusal: string | undefined): void {
  if (refusal !== undefined) throw refusal;
}

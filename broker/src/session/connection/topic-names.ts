import { Bytes, copyBytes } from '../../mqtt/bytes.js';
import type { PublishFrame } from '../../mqtt/publish-frame.js';
import { ProtocolError, Reason, violation } from '../../mqtt/reason.js';
import type { Runtime } from '../runtime.js';

const MIN_ROOM_BYTES = 128;

/** Gives each of a client's messages its full topic: aliases resolved, mount point in front. */
export class TopicNames {
  private readonly runtime: Runtime;
  private readonly mountPoint: string;
  private readonly prefixBytes: number;
  /** By alias. Entry 0 is for messages without one. */
  private readonly names = new Map<number, { readonly bytes: Bytes; length: number }>();
  private chargedBytes = 0;

  constructor(runtime: Runtime, mountPoint: string) {
    this.runtime = runtime;
    this.mountPoint = mountPoint;
    this.prefixBytes = Buffer.byteLength(mountPoint);
  }

  complete(frame: PublishFrame): void {
    const alias = frame.topicAlias;
    if (alias === 0 || (alias ?? 0) > this.runtime.settings.max_topic_alias) {
      throw new ProtocolError(Reason.topicAliasInvalid, `topic alias ${alias} is 0 or over max_topic_alias`);
    }
    if (frame.topicLength > 0) this.remember(alias ?? 0, frame);
    else if (alias === undefined) throw violation('the message has neither a topic nor an alias');
    const name = this.names.get(alias ?? 0);
    if (name === undefined) throw violation(`topic alias ${alias} was never given a topic`);
    frame.setTopic(name.bytes, 0, name.length);
  }

  close(): void {
    this.runtime.memory.charge(-this.chargedBytes);
  }

  private remember(alias: number, frame: PublishFrame): void {
    const size = this.prefixBytes + frame.topicLength;
    let name = this.names.get(alias);
    if (name === undefined || name.bytes.buffer.length < size) {
      const room = Math.max(size, MIN_ROOM_BYTES);
      this.charge(room - (name?.bytes.buffer.length ?? 0));
      name = { bytes: Bytes.allocate(room), length: 0 };
      name.bytes.buffer.write(this.mountPoint);
      this.names.set(alias, name);
    }
    name.length = copyBytes(
      frame.topicSource,
      frame.topicStart,
      frame.topicEnd,
      name.bytes,
      this.prefixBytes,
    );
  }

  private charge(bytes: number): void {
    const { memory, losses } = this.runtime;
    if (memory.isFull && this.chargedBytes + bytes > 16 * MIN_ROOM_BYTES) {
      losses.refusedForMemory('refused a topic alias: memory is short', undefined);
      throw new ProtocolError(Reason.quotaExceeded, 'topic aliases are over max_memory_bytes');
    }
    this.chargedBytes += bytes;
    memory.charge(bytes);
  }
}

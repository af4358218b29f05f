import { type Bytes, isMqttText } from './bytes.js';
import { malformed, ProtocolError, Reason } from './reason.js';

export const MAX_TOPIC_LEVELS = 200;
export const MAX_TOPIC_BYTES = 65_535;

export const SLASH = 0x2f;
export const DOLLAR = 0x24;
const PLUS = 0x2b;
const HASH = 0x23;
const SHARE_PREFIX = '$share/';

export function hasTooManyLevels(topic: string): boolean {
  return topic.length >= MAX_TOPIC_LEVELS && topic.split('/').length > MAX_TOPIC_LEVELS;
}

/** Whether a message may be published to this topic. */
export function isValidTopic(topic: string): boolean {
  return topic !== '' && !/[+#\0]/.test(topic) && !hasTooManyLevels(topic);
}

export function hasWildcard({ view }: Bytes, start: number, end: number): boolean {
  for (let offset = start; offset < end; offset++) {
    const byte = view.getUint8(offset);
    if (byte === PLUS || byte === HASH) return true;
  }
  return false;
}

/** Whether all bytes are ASCII above the wildcards, as in most topics: one pass then settles it. */
function isPlain({ view }: Bytes, start: number, end: number): boolean {
  let offset = start;
  let flags = 0;
  for (; offset + 4 <= end; offset += 4) {
    const word = view.getInt32(offset, true);
    flags |= word | (word - 0x2c2c2c2c);
  }
  for (; offset < end; offset++) flags |= view.getInt8(offset) - 0x2c;
  return (flags & 0x80808080) === 0;
}

/** Throws unless a message may be published to the topic in this range, which is not empty. */
export function checkTopicBytes(bytes: Bytes, start: number, end: number): void {
  if (end - start < MAX_TOPIC_LEVELS && isPlain(bytes, start, end)) return;
  if (!isMqttText(bytes, start, end)) throw malformed('the topic is not valid UTF-8 or holds U+0000');
  if (end - start > MAX_TOPIC_BYTES || !isValidTopic(bytes.buffer.toString('latin1', start, end))) {
    throw new ProtocolError(
      Reason.topicNameInvalid,
      `the topic has a wildcard, over ${MAX_TOPIC_LEVELS} levels or over ${MAX_TOPIC_BYTES} bytes`,
    );
  }
}

/** Wildcards fill a whole level, and `#` is the last [MQTT-4.7.1-1, MQTT-4.7.1-2]. */
function isWellFormedFilter(filter: string): boolean {
  return filter !== '' && !/\0|[^/][+#]|\+[^/]|#./s.test(filter);
}

export function isValidFilter(filter: string): boolean {
  return isWellFormedFilter(filter) && !hasTooManyLevels(filter);
}

export interface ParsedFilter {
  /** The share name of `$share/<name>/<filter>`. */
  readonly share: string | undefined;
  readonly filter: string;
}

/** Splits what a SUBSCRIBE names; undefined when it is ill-formed. Levels are not counted. */
export function parseFilter(text: string): ParsedFilter | undefined {
  if (!text.startsWith(SHARE_PREFIX)) {
    return isWellFormedFilter(text) ? { share: undefined, filter: text } : undefined;
  }
  const [, share, filter] = /^([^/+#]+)\/(.*)$/s.exec(text.slice(SHARE_PREFIX.length)) ?? [];
  return filter !== undefined && isWellFormedFilter(filter) ? { share, filter } : undefined;
}

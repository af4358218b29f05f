export const MAX_TOPIC_LEVELS = 200;
export const MAX_TOPIC_BYTES = 65_535;

const SHARE_PREFIX = '$share/';

/** Whether a message may be published to this topic. */
export function isValidTopic(topic: string): boolean {
  return topic !== '' && !/[+#\0]/.test(topic) && topic.split('/').length <= MAX_TOPIC_LEVELS;
}

export function isValidFilter(filter: string): boolean {
  const levels = filter.split('/');
  const isValidLevel = (level: string, index: number): boolean =>
    level === '+' || (level === '#' && index === levels.length - 1) || !/[+#\0]/.test(level);
  return filter !== '' && levels.length <= MAX_TOPIC_LEVELS && levels.every(isValidLevel);
}

export interface ParsedFilter {
  /** The share name of `$share/<name>/<filter>`. */
  readonly share: string | undefined;
  readonly filter: string;
}

/** Splits what a SUBSCRIBE names; undefined when it is not a valid filter. */
export function parseFilter(text: string): ParsedFilter | undefined {
  if (!text.startsWith(SHARE_PREFIX)) {
    return isValidFilter(text) ? { share: undefined, filter: text } : undefined;
  }
  const [, share, filter] = /^([^/+#]+)\/(.*)$/s.exec(text.slice(SHARE_PREFIX.length)) ?? [];
  return filter !== undefined && isValidFilter(filter) ? { share, filter } : undefined;
}

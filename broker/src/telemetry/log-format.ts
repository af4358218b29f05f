/** What JSON leaves as it is, but terminals obey or some readers take for the end of a line. */
const UNSAFE_CHARACTERS = /[\u007f-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** Turns one of pino's JSON lines into the line to write. */
export type LogFormat = (line: string) => string;

export function asJson(line: string): string {
  return line.replace(
    UNSAFE_CHARACTERS,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Values keep their JSON quoting, so a client's text cannot pass for another field or line. */
export function asText(line: string): string {
  const { time, level, module, msg, ...fields } = JSON.parse(line) as Record<string, unknown>;
  const pairs = Object.entries(fields).map(([name, value]) => ` ${name}=${JSON.stringify(value)}`);
  const message = JSON.stringify(msg ?? '').slice(1, -1);
  return asJson(`${time} ${String(level).toUpperCase().padEnd(5)} ${module}: ${message}${pairs.join('')}\n`);
}

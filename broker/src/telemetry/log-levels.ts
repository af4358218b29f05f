const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'off'] as const;
export type Level = (typeof LEVELS)[number];

export const LOG_MODULES: readonly string[] = [
  'broker',
  'session',
  'connections',
  'listeners',
  'tls',
  'access',
  'admin',
  'storage',
  'bridges',
  'plugins',
  'reload',
  'tracing',
  'kubernetes',
];

/** What the Rust broker's configurations call our modules. `server` is that broker as a whole. */
const RUST_NAMES: ReadonlyMap<string, string> = new Map([
  ['server', ''],
  ['bridge', 'bridges'],
  ['listener', 'listeners'],
  ['auth', 'access'],
  ['acl', 'access'],
  ['wasm', 'plugins'],
]);

export interface LogLevels {
  readonly general: Level;
  readonly modules: ReadonlyMap<string, Level>;
  /** Targets that name none of our modules. */
  readonly unknown: readonly string[];
}

export function isLevelBelow(level: Level, other: Level): boolean {
  return LEVELS.indexOf(level) < LEVELS.indexOf(other);
}

function asLevel(word: string): Level | undefined {
  return LEVELS.find((level) => level === word);
}

/** `mercurio_server::session`, `mercurio::session` and `session` are one module. Empty means all. */
function moduleOf(target: string): string {
  const [name = ''] = target.replace(/^mercuriod?(_server)?(::|_|$)/, '').split('::');
  return RUST_NAMES.get(name) ?? name;
}

/** Reads a list such as `info,session=debug`, or throws an error that says what is wrong with it. */
export function parseLevels(list: string): LogLevels {
  let general: Level = 'info';
  const modules = new Map<string, Level>();
  const unknown: string[] = [];
  const entries = list.split(',').filter((entry) => entry.trim() !== '');
  if (entries.length === 0) throw new Error('the level is empty');
  for (const entry of entries) {
    const words = entry.split('=').map((word) => word.trim().toLowerCase());
    // A module named alone logs everything.
    if (words.length === 1 && LOG_MODULES.includes(moduleOf(words.join()))) words.push('trace');
    const level = asLevel(words.pop() ?? '');
    if (level === undefined || words.length > 1) {
      throw new Error(`"${entry.trim()}" is not LEVEL or MODULE=LEVEL; the levels are ${LEVELS.join(', ')}`);
    }
    const module = moduleOf(words.join());
    if (module === '') general = level;
    else if (LOG_MODULES.includes(module)) modules.set(module, level);
    else unknown.push(words.join());
  }
  return { general, modules, unknown };
}

import type { Commits } from './commits.js';
import type { Hooks } from './hooks.js';
import type { Losses } from './losses.js';
import type { MemoryBudget } from './memory.js';
import type { Rules } from './rules.js';
import type { Settings } from './settings.js';
import type { Stats } from './stats.js';
import type { Timers } from './timers.js';
import type { Tracer } from './tracer.js';

/** The limits, clocks and ledgers that all sessions of one broker share. None knows about sessions. */
export interface Runtime {
  readonly settings: Settings;
  readonly stats: Stats;
  readonly memory: MemoryBudget;
  readonly timers: Timers;
  readonly commits: Commits;
  readonly rules: Rules;
  readonly losses: Losses;
  /** Set before the first session, if there are plugins. */
  hooks?: Hooks;
  readonly tracer: Tracer | undefined;
}

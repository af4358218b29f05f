#!/usr/bin/env node
import { catchSignals } from './signals.js';

// This comes before the slow imports, during which a SIGHUP would end the process.
const signals = catchSignals();

try {
  const { buildProgram } = await import('./program.js');
  await buildProgram(signals).parseAsync();
} catch (error) {
  for (const each of error instanceof AggregateError ? error.errors : [error]) {
    console.error(`Error: ${each instanceof Error ? each.message : each}`);
  }
  process.exit(1);
}

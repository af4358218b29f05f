#!/usr/bin/env node
import { runProgram } from '../ctl/program.js';

process.exitCode = await runProgram();
// Standard input may still be open, and output to a pipe may still be on its way.
process.stdout.write('', () => process.exit());

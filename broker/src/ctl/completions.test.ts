import { expect, test } from 'vitest';
import { completionsOf } from './completions.js';
import { buildProgram } from './program.js';

const program = buildProgram();

test.for([
  ['b', 'broker ban bridge backup'],
  ['_', ''],
  ['--host client cl', 'client'],
  ['client list --so', '--sort'],
  ['client list --sort ', 'clientid queued dropped'],
  ['ban add --prefix ', 'clientid username address'],
  ['ban add clientid ', ''],
  ['dynsec add-role-acl r subscribeLiteral t ', 'allow deny'],
] as const)('"%s" completes to "%s"', ([line, words]) => {
  expect(completionsOf(program, line.split(' ')).join(' ')).toBe(words);
});

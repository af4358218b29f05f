import { Exit, Failure, reading } from '../failure.js';
import { escapeControls } from '../terminal.js';
import type { Fields, Parameter } from './define.js';

export const YES: Parameter<never> = { usage: '-y, --yes', field: '_yes', help: 'do not ask first' };

export const PASSWORD: readonly Parameter<'password'>[] = [
  { usage: '--password <password>', field: 'password', help: 'the new password; it shows in ps' },
  {
    usage: '--password-file <file>',
    field: '_passwordFile',
    help: 'take it from a file',
    conflicts: ['password'],
  },
  {
    usage: '--password-stdin',
    field: '_passwordStdin',
    help: 'take it from standard input',
    conflicts: ['password', 'passwordFile'],
  },
];

export async function confirm({ _yes }: Fields, question: string): Promise<undefined> {
  if (_yes) return;
  if (!process.stdin.isTTY) throw new Failure(Exit.usage, `to ${question}, add --yes`);
  const { read } = await import('read');
  const prompt = `Really ${escapeControls(question)}? [y/N]`;
  const answer = await reading(() => read<string>({ prompt, output: process.stderr }));
  if (!/^y(es)?$/i.test(answer.trim())) throw new Failure(Exit.usage, 'not confirmed');
}

export async function readInput(file: string): Promise<string> {
  const { readText } = await import('../../config/read-text.js');
  const { text } = await import('node:stream/consumers');
  return reading(() => (file === '-' ? text(process.stdin) : readText(file)));
}

async function passwordIn(file: string): Promise<string> {
  const [password = '', ...others] = (await readInput(file)).split(/\r?\n/);
  if (password === '' || others.some(Boolean))
    throw new Failure(Exit.usage, 'the password must be one line, not empty');
  return password;
}

/** The `password` field from whichever of `PASSWORD` was given. */
export async function givenPassword({ password, _passwordFile, _passwordStdin }: Fields): Promise<Fields> {
  const file = _passwordStdin ? '-' : (_passwordFile as string | undefined);
  return { password: file === undefined ? password : await passwordIn(file) };
}

/** The same, and on a terminal it asks if none was. */
export async function requiredPassword(fields: Fields): Promise<Fields> {
  const given = await givenPassword(fields);
  if (given.password !== undefined) return given;
  if (!process.stdin.isTTY)
    throw new Failure(Exit.usage, 'give --password-stdin, --password-file or --password');
  const { askNewPassword } = await import('../../cli/password-prompt.js');
  return { password: await reading(askNewPassword) };
}

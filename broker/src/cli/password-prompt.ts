import { createInterface } from 'node:readline';
import { read } from 'read';

async function askTwice(): Promise<string[]> {
  const ask = (prompt: string): Promise<string> => read({ prompt, silent: true, output: process.stderr });
  const password = await ask('Password:');
  return password === '' ? [password] : [password, await ask('Password again:')];
}

async function pipedLines(): Promise<string[]> {
  const lines: string[] = [];
  for await (const line of createInterface(process.stdin)) if (lines.push(line) === 2) break;
  return lines;
}

/** Asks twice on a terminal. From a pipe, it takes one line, or the same line twice. */
export async function askNewPassword(): Promise<string> {
  const [password = '', again = password] = await (process.stdin.isTTY ? askTwice() : pipedLines());
  if (password === '') throw new Error('the password is empty');
  if (password !== again) throw new Error('the passwords differ');
  return password;
}

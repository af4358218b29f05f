import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { componentEmbed, componentNew, parse } from '@bytecodealliance/jco-transpile/wasm-tools';

const ROOT = dirname(createRequire(import.meta.url).resolve('mercurio/package.json'));
const FIRST_TEXT_AT = 1024;

/** The bits of the `hooks` flags. */
export const HOOK = {
  authenticate: 1,
  authorize: 2,
  onMessage: 4,
  onEvent: 8,
  onTick: 16,
  onControl: 32,
  authorizeControl: 64,
} as const;

export const PLUGIN_WIT = readFileSync(join(ROOT, 'wit/plugin.wit'), 'utf8');

export function guestFile(name: string): string {
  return readFileSync(join(ROOT, 'e2e/plugins/guests', name), 'utf8');
}

/**
 * Builds a component from the fields of a core module, with two shorthands: `(text "abc")` is the
 * address and length of those bytes, and `(guest "name")` exports a function of the `guest` interface.
 */
export async function buildComponent(fields: string, wit: string = PLUGIN_WIT): Promise<Buffer> {
  const [, version] = /mercurio:plugin@([\d.]+)/.exec(wit) ?? [];
  let texts = '';
  const expanded = fields
    .replace(/\(guest "(.*?)"\)/g, `(export "mercurio:plugin/guest@${version}#$1")`)
    .replace(/\(text "(.*?)"\)/g, (_, text: string) => {
      texts += text;
      return `(i32.const ${FIRST_TEXT_AT + texts.length - text.length}) (i32.const ${text.length})`;
    });
  const binary = await parse(`(module ${expanded} (data (i32.const ${FIRST_TEXT_AT}) "${texts}"))`);
  return Buffer.from(await componentNew(await componentEmbed({ binary, witSource: wit, world: 'plugin' })));
}

/** Keeps every message, and does nothing else. */
export function passThroughPlugin(hooks: number = HOOK.onMessage): Promise<Buffer> {
  return buildComponent(guestFile('pass-through.wat').replace('HOOKS', String(hooks)));
}

export interface ScriptedOptions {
  /** What it registers, unless its config has `hooks`. */
  hooks?: number;
  /** Adds the commands of guests/probes.wat, which try the sandbox. */
  wasi?: boolean;
}

/** A few kilobytes that do what each message, topic or password says: see guests/scripted.wat. */
export function scriptedPlugin({
  hooks = HOOK.onMessage,
  wasi = false,
}: ScriptedOptions = {}): Promise<Buffer> {
  const script = guestFile('scripted.wat').replace('HOOKS', String(hooks));
  if (!wasi) return buildComponent(`${script} (func $probe (param i32))`);
  const [imports, probes] = guestFile('probes.wat').split(';; Functions');
  const wit = PLUGIN_WIT.replace('import host;', 'import host; include test:probes/imports;');
  return buildComponent(`${imports} ${script} ${probes}`, wit + guestFile('probes.wit'));
}

import { readFileSync } from 'node:fs';
import { stringify } from 'smol-toml';
import { listTables, type OptionSchema, type Table } from '../broker/src/config/options.js';
import { chartFiles } from './chart-files.js';
import { crdFiles } from './crd-files.js';
import { resourceReference } from './resource-reference.js';

const REFERENCE_FILE = 'docs/configuration.md';
const MARKER = '<!-- `npm run generate` writes the rest of this page from the schema. -->';
const SAMPLE_HEAD = `## Every option of mercuriod, commented out. Each shows its default, or an example if it has none.
## To set one, remove the "#" before it and before the header of its table.`;

/** The contents that each generated file should have, by its path from the package's root. */
export function generatedFiles(): Record<string, string> {
  const tables = listTables();
  const [handWritten] = readFileSync(REFERENCE_FILE, 'utf8').split(MARKER);
  const crds = crdFiles();
  return {
    [REFERENCE_FILE]: `${handWritten}${[MARKER, ...tables.map((table) => reference(table, tables))].join('\n\n')}\n`,
    'examples/config.toml': `${[SAMPLE_HEAD, ...tables.map((table) => sample(table, tables))].join('\n\n')}\n`,
    ...crds,
    ...chartFiles(crds),
    'docs/kubernetes-reference.md': resourceReference(),
  };
}

/** An earlier table with the very same options, such as `[server.tls]` for `[listeners.tls]`. */
function twinOf(table: Table, tables: readonly Table[]): Table | undefined {
  const shape = ({ options }: Table): string => JSON.stringify([...options]);
  const first = tables.find((other) => shape(other) === shape(table));
  return first === table ? undefined : first;
}

function assignment(name: string, value: unknown): string {
  // The library would start a new table for an empty one.
  return JSON.stringify(value) === '{}' ? `${name} = {}` : stringify({ [name]: value }).trim();
}

function meaning({ description = '', enum: choices }: OptionSchema): string {
  if (choices === undefined) return description;
  return `${choices.map((choice) => `\`"${choice}"\``).join(', ')}. ${description}`;
}

function reference(table: Table, tables: readonly Table[]): string {
  const head = table.name === '' ? '## Top level' : `## \`${table.header}\`\n\n${table.description}`;
  const twin = twinOf(table, tables);
  if (twin !== undefined) return `${head} It has the options of \`${twin.header}\`.`;
  const rows = [...table.options].map(([name, option]) => {
    const unset = table.required.includes(name) ? 'required' : '';
    const byDefault = option.default === undefined ? unset : `\`${JSON.stringify(option.default)}\``;
    return `| \`${name}\` | ${byDefault} | ${meaning(option).replaceAll('|', '\\|')} |`;
  });
  return [head, '', '| Option | Default | Meaning |', '|---|---|---|', ...rows].join('\n');
}

function comment(text: string): string {
  return text.replaceAll('`', '').replace(/(.{1,100})(?: |$)/g, '## $1\n');
}

function sample(table: Table, tables: readonly Table[]): string {
  const head = table.name === '' ? [] : [`\n${comment(table.description)}#${table.header}`];
  const twin = twinOf(table, tables);
  if (twin !== undefined) return `${head.join()}\n## It has the options of ${twin.header}.`;
  const entries = [...table.options].map(([name, option]) => {
    const placeholder = option.type === 'array' ? ['...'] : '...';
    const value = option.default ?? option.examples?.[0] ?? option.enum?.[0] ?? placeholder;
    const unset = table.required.includes(name) ? ' # required' : ' # example';
    return `${comment(meaning(option))}#${assignment(name, value)}${option.default === undefined ? unset : ''}`;
  });
  return [...head, ...entries].join('\n\n');
}

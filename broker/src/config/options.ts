import { z } from 'zod';
import { configSchema } from './schema.js';

export type OptionSchema = z.core.JSONSchema.JSONSchema;

/** One TOML table of the configuration, as the schema describes it. */
export interface Table {
  /** Such as `server.tls`; empty for the top level. */
  readonly name: string;
  /** Such as `[server.tls]` or `[[listeners]]`. */
  readonly header: string;
  readonly description: string;
  /** The names of its options and of the tables in it. */
  readonly keys: readonly string[];
  readonly options: ReadonlyMap<string, OptionSchema>;
  readonly required: readonly string[];
}

/** Every table, each before the tables inside it. */
export function listTables(): Table[] {
  return tablesOf([], z.toJSONSchema(configSchema, { io: 'input', unrepresentable: 'any' }));
}

function bodyOf(schema: OptionSchema): OptionSchema {
  return schema.type === 'array' ? (schema.items as OptionSchema) : schema;
}

function tablesOf(path: readonly string[], schema: OptionSchema): Table[] {
  const { properties = {}, required = [] } = bodyOf(schema);
  const members = Object.entries(properties as Record<string, OptionSchema>);
  const inner = members.filter(([, member]) => bodyOf(member).properties !== undefined);
  const name = path.join('.');
  const table: Table = {
    name,
    header: schema.type === 'array' ? `[[${name}]]` : `[${name}]`,
    description: schema.description ?? '',
    keys: Object.keys(properties),
    options: new Map(members.filter((member) => !inner.includes(member))),
    required,
  };
  return [table, ...inner.flatMap(([key, member]) => tablesOf([...path, key], member))];
}

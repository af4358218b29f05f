import { z } from 'zod';
import { type Config, configSchema } from '../../../broker/src/config/schema.js';

// The broker's options become fields of a resource here, so that each is declared and described once.

type Unwrapped<T> = NonNullable<T> extends readonly (infer Entry)[] ? Entry : NonNullable<T>;
type Camel<Name> = Name extends `${infer Head}_${infer Rest}` ? `${Head}${Capitalize<Camel<Rest>>}` : Name;
type Shape<Table> = { [Name in keyof Table]-?: z.ZodOptional<z.ZodType<Table[Name]>> };

/** Such options name places in the pod, which are the operator's to choose. */
const PATH_OPTION = /(^|_)(file|path|dir)$/;
type PathOption = `${string}_${'file' | 'path' | 'dir'}` | 'file' | 'path';

function camelCase(name: string): string {
  return name.replace(/(?<=[a-z])_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}

function bare(schema: z.ZodType): z.ZodType {
  const isWrapper =
    schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return isWrapper ? bare(schema.unwrap() as z.ZodType) : schema;
}

/** The broker's default is told, not stored, so that it can change with the broker. */
function withoutDefault(option: z.ZodType, reword: (text: string) => string): z.ZodType {
  const byDefault =
    option instanceof z.ZodDefault ? ` Default: \`${JSON.stringify(option.def.defaultValue)}\`.` : '';
  return bare(option)
    .optional()
    .describe(reword(option.description ?? '') + byDefault);
}

/** Some of the options of one table of the broker's configuration. */
export class Options<Table> {
  private readonly shape: Readonly<Record<string, z.ZodType>>;

  private constructor(shape: Readonly<Record<string, z.ZodType>>) {
    this.shape = shape;
  }

  static readonly all = new Options<Config>(configSchema.shape);

  table<Name extends keyof Table & string>(name: Name): Options<Unwrapped<Table[Name]>> {
    const schema = bare(this.shape[name] as z.ZodType);
    const table = schema instanceof z.ZodArray ? schema.element : schema;
    return new Options((table as z.ZodObject).shape);
  }

  /** All but these, and but those that are paths. */
  except<Name extends keyof Table & string = never>(
    ...names: Name[]
  ): Options<Omit<Table, NoInfer<Name> | PathOption>> {
    const isKept = (name: string): boolean => !names.includes(name as Name) && !PATH_OPTION.test(name);
    return new Options(Object.fromEntries(Object.entries(this.shape).filter(([name]) => isKept(name))));
  }

  /** Under the names that they have in TOML. */
  fields(): Shape<Table> {
    return this.renamed((name) => name) as Shape<Table>;
  }

  camelFields(): Shape<{ [Name in keyof Table as Camel<Name>]: Table[Name] }> {
    return this.renamed(camelCase) as never;
  }

  /** The TOML options that an object with `camelFields` sets. */
  toToml(fields: object): Record<string, unknown> {
    const values = Object.keys(this.shape).map((name) => [name, Reflect.get(fields, camelCase(name))]);
    return Object.fromEntries(values.filter(([, value]) => value !== undefined));
  }

  private renamed(rename: (name: string) => string): object {
    const reword = (text: string): string =>
      text.replace(/`(\w+)`/g, (quoted, name: string) =>
        name in this.shape ? `\`${rename(name)}\`` : quoted,
      );
    return Object.fromEntries(
      Object.entries(this.shape).map(([name, option]) => [rename(name), withoutDefault(option, reword)]),
    );
  }
}

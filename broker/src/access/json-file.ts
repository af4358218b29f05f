import { findNodeAtLocation, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { z } from 'zod';
import { ConfigError } from '../config/error.js';

/** A JSON file's text, able to say on which line a fault lies. It never quotes the text, which holds secrets. */
export class JsonFile {
  readonly file: string;
  private readonly text: string;

  constructor(file: string, text: string) {
    this.file = file;
    this.text = text;
  }

  parse<T>(schema: z.ZodType<T>): T {
    const result = schema.safeParse(this.value());
    if (result.success) return result.data;
    const issue = result.error.issues[0] as z.core.$ZodIssue;
    const key = issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : [];
    throw this.fault([...issue.path, ...key], issue.message);
  }

  fault(path: readonly PropertyKey[], problem: string): ConfigError {
    const tree = parseTree(this.text);
    let offset = 0;
    for (let depth = 1; tree !== undefined && depth <= path.length; depth++) {
      offset = findNodeAtLocation(tree, path.slice(0, depth) as (string | number)[])?.offset ?? offset;
    }
    return this.faultAt(offset, path.length === 0 ? problem : `${z.core.toDotPath(path)}: ${problem}`);
  }

  private value(): unknown {
    try {
      return JSON.parse(this.text);
    } catch {
      const errors: ParseError[] = [];
      parseTree(this.text, errors, { disallowComments: true });
      const name = errors[0] === undefined ? 'Syntax' : printParseErrorCode(errors[0].error);
      const words = name.replace(/\B[A-Z]/g, ' $&').toLowerCase();
      throw this.faultAt(errors[0]?.offset ?? 0, `not valid JSON: ${words}`);
    }
  }

  private faultAt(offset: number, problem: string): ConfigError {
    const line = this.text.slice(0, offset).split('\n').length;
    return new ConfigError({ file: this.file, option: `line ${line}` }, problem);
  }
}

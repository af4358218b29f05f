import {
  findNodeAtLocation,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
  visit,
} from 'jsonc-parser';
import { z } from 'zod';
import type { ConfigError } from '../config/error.js';
import { faultInLine } from './files.js';

const MAX_DEPTH = 100;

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
    const tree = this.tree();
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
      this.tree(errors);
      const name = errors[0] === undefined ? 'Syntax' : printParseErrorCode(errors[0].error);
      const words = name.replace(/\B[A-Z]/g, ' $&').toLowerCase();
      throw this.faultAt(errors[0]?.offset ?? 0, `not valid JSON: ${words}`);
    }
  }

  /** The parser recurses, so the depth is checked first. */
  private tree(errors: ParseError[] = []): Node | undefined {
    let depth = 0;
    const enter = (offset: number): void => {
      if (++depth > MAX_DEPTH) throw this.faultAt(offset, `nested more than ${MAX_DEPTH} deep`);
    };
    const leave = (): void => void depth--;
    visit(this.text, { onArrayBegin: enter, onObjectBegin: enter, onArrayEnd: leave, onObjectEnd: leave });
    return parseTree(this.text, errors, { disallowComments: true });
  }

  private faultAt(offset: number, problem: string): ConfigError {
    return faultInLine(this.file, this.text.slice(0, offset).split(/\r\n|\r|\n/).length, problem);
  }
}

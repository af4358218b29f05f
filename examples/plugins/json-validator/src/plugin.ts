import type * as Guest from 'mercurio:plugin/guest@0.2.0';
import { log, publish } from 'mercurio:plugin/host@0.2.0';
import type { ClientInfo, Message, MessageAction, Registration } from 'mercurio:plugin/types@0.2.0';
import { Validator } from '@cfworker/json-schema';

interface Rule {
  readonly levels: readonly string[];
  readonly validator: Validator;
}

const decoder = new TextDecoder('utf-8', { fatal: true });
let rules: Rule[] = [];

function matches({ levels }: Rule, topic: readonly string[]): boolean {
  const isOpenEnded = levels.at(-1) === '#';
  const fixed = isOpenEnded ? levels.slice(0, -1) : levels;
  if (isOpenEnded ? topic.length < fixed.length : topic.length !== fixed.length) return false;
  return fixed.every((level, index) => level === '+' || level === topic[index]);
}

function findProblem({ topic, payload, retain }: Message): string | undefined {
  const levels = topic.split('/');
  const applicable = rules.filter((rule) => matches(rule, levels));
  // An empty retained message deletes the one before it.
  if (applicable.length === 0 || (retain && payload.length === 0)) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(decoder.decode(payload));
  } catch {
    return 'The payload is not JSON.';
  }
  const error = applicable.map(({ validator }) => validator.validate(value).errors.at(-1)).find(Boolean);
  return error && `${error.instanceLocation}: ${error.error}`;
}

function report({ clientId }: ClientInfo, { topic }: Message, problem: string): void {
  try {
    publish({
      topic: `rejected/${topic}`,
      payload: new TextEncoder().encode(JSON.stringify({ clientId, problem })),
      qos: 'at-most-once',
      retain: false,
      payloadIsUtf8: true,
      contentType: 'application/json',
      userProperties: [],
    });
  } catch (error) {
    // Uncaught, a refusal would trap, and the broker would rebuild the instance.
    log('debug', `could not report a message on ${topic}: ${error}`);
  }
}

function unregistered(): never {
  throw new Error('the broker calls only the hooks that init names');
}

export const guest: typeof Guest = {
  /** Each key of the config is a topic filter, and its value a JSON Schema. A thrown string is the error. */
  init(config: [string, string][]): Registration {
    if (config.length === 0) throw 'config must map at least one topic filter to a JSON Schema';
    rules = config.map(([filter, schema]) => {
      try {
        return {
          levels: filter.split('/'),
          validator: new Validator(JSON.parse(schema), { defaultDraft: '2020-12' }),
        };
      } catch (error) {
        throw `the schema for ${filter} is not valid: ${error}`;
      }
    });
    return { hooks: { onMessage: true }, authMethods: [] };
  },

  onMessage(client: ClientInfo, message: Message): MessageAction {
    const problem = findProblem(message);
    if (problem === undefined) return { tag: 'keep' };
    report(client, message, problem);
    return { tag: 'drop' };
  },

  authenticate: unregistered,
  authStep: unregistered,
  authorize: unregistered,
  authorizeControl: unregistered,
  onEvent: unregistered,
  onTick: unregistered,
  onControl: unregistered,
};

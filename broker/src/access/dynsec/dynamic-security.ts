import { isDeepStrictEqual } from 'node:util';
import writeFileAtomic from 'write-file-atomic';
import type { z } from 'zod';
import { AdminError, type CommandTable } from '../../admin/command.js';
import { formatResponses, type Response, runEnvelope } from '../../admin/envelope.js';
import { readText } from '../../config/read-text.js';
import type { ControlRequest, Principal } from '../../session/access.js';
import { type FileContext, warnOfCombiningAccents } from '../files.js';
import { JsonFile } from '../json-file.js';
import { type Account, type Directory, hashesOf } from '../passwords/directory.js';
import type { Action, Decision, TopicAuthority } from '../topics/authority.js';
import { WorkQueue } from '../waiting.js';
import { CHANGES } from './changes.js';
import { Decider } from './decide.js';
import { formatState, parseState } from './file-format.js';
import { QUERIES } from './queries.js';
import { draftOf, roleNamesOf, type State } from './state.js';

const COMMANDS: CommandTable<State> = new Map(Object.entries({ ...QUERIES, ...CHANGES }));
const MAX_WAITING_REQUESTS = 1000;

/** Tells whose login or rights a request has changed. */
export type Concerns = (username: string | undefined) => boolean;

function describeError(error: AdminError): Pick<Response, 'error'> {
  const field = (error.cause as z.core.$ZodIssue | undefined)?.path.findLast(
    (key) => typeof key === 'string',
  );
  return { error: field === undefined || field === 'commands' ? error.message : `Invalid/missing ${field}` };
}

function accessOf(state: State, username: string | undefined): unknown[] {
  const client = username === undefined ? undefined : state.clients.get(username);
  const roles = roleNamesOf(state, username)?.map((name) => state.roles.get(name));
  return [client?.hash, client?.clientid, roles?.map((role) => [role?.acls, role?.allowwildcardsubs])];
}

/** Users, roles and groups kept in one file, and changed through `$CONTROL/dynamic-security/v1`. */
export class DynamicSecurity implements Directory, TopicAuthority {
  readonly refusesForbiddenWill = true;
  private readonly file: string;
  private readonly context: FileContext;
  private readonly turns = new WorkQueue(1, MAX_WAITING_REQUESTS);
  private state: State;
  /** The file's text as last read or written. */
  private text: string;
  private decider: Decider | undefined;
  private knownHashes: { of: State; list: string[] } | undefined;

  constructor(file: string, context: FileContext) {
    this.file = file;
    this.context = context;
    const reload = (): Promise<void> => this.turns.run(() => this.reread());
    context.registerReloadable({ item: 'dynamic-security', paths: [file], reload });
    this.text = readText(file);
    this.state = this.parse(this.text);
  }

  find(username: string): Account | undefined {
    return this.state.clients.get(username);
  }

  hashes(): readonly string[] {
    if (this.knownHashes?.of !== this.state) {
      this.knownHashes = { of: this.state, list: hashesOf(this.state.clients.values()) };
    }
    return this.knownHashes.list;
  }

  decide(principal: Principal, action: Action, topic: string): Decision {
    if (this.decider?.state !== this.state) this.decider = new Decider(this.state);
    return this.decider.decide(principal, action, topic);
  }

  /** Takes in what someone else has written: an editor, or the other broker of a pair. */
  private reread(): void {
    const text = readText(this.file);
    if (text === this.text) return;
    this.state = this.parse(text);
    this.text = text;
    this.context.reloaded();
  }

  /** Runs a request, saves it as a whole and replies. `changed` follows the reply, which its sender would miss. */
  serve(request: ControlRequest, changed: (concerns: Concerns) => void): Promise<void> {
    return this.turns.run(async () => {
      const unreadable = this.tryToReread();
      const before = this.state;
      const responses = await this.transact(request, unreadable);
      const after = this.state;
      request.reply(formatResponses(responses));
      if (after !== before)
        changed((name) => !isDeepStrictEqual(accessOf(before, name), accessOf(after, name)));
    });
  }

  tryToReread(): Error | undefined {
    try {
      this.reread();
      return undefined;
    } catch (error) {
      return error as Error;
    }
  }

  private async transact(
    { payload, principal }: ControlRequest,
    unreadable: Error | undefined,
  ): Promise<Response[]> {
    const draft = draftOf(this.state);
    const changes: string[] = [];
    const run = async (name: string, args: object): Promise<unknown> => {
      const command = COMMANDS.get(name);
      if (command === undefined) throw new AdminError('invalidArgument', 'Unknown command');
      const data = await command.run(draft, args);
      if (command.changes) changes.push(name);
      return data;
    };
    const responses = await runEnvelope(payload, run, describeError);
    if (changes.length === 0) return responses;
    try {
      // Saving over a file that has a fault in it would destroy the edit that someone is making.
      if (unreadable) throw unreadable;
      draft.changeIndex++;
      const text = formatState(draft);
      await writeFileAtomic(this.file, text);
      this.text = text;
      this.state = draft;
    } catch (cause) {
      this.context.log.error({ error: (cause as Error).message }, 'cannot save dynamic security');
      const error = 'Unable to save the state file, so nothing was changed';
      return responses.map(({ command, correlationData }) => ({ command, error, correlationData }));
    }
    this.context.log.info({ by: principal.username, commands: changes }, 'dynamic security changed');
    return responses;
  }

  private parse(text: string): State {
    return parseState(new JsonFile(this.file, warnOfCombiningAccents(this.file, text, this.context.log)), {
      danglingName: (what) =>
        this.context.log.warn({ file: this.file, what }, 'ignoring a name that is not defined'),
      unknownHash: (_username, fault) => {
        throw fault();
      },
    });
  }
}

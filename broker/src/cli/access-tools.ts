import { chownSync, existsSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { formatState, parseState } from '../access/dynsec/file-format.js';
import { type Acl, DEFAULT_PRIORITY, INITIAL_DEFAULTS, type State } from '../access/dynsec/state.js';
import { blaming } from '../access/files.js';
import { JsonFile } from '../access/json-file.js';
import { fitsPasswordFile, PasswordFile, withAccount } from '../access/passwords/password-file.js';
import { makeCredentials } from '../access/passwords/scram-keys.js';
import { ConfigError } from '../config/error.js';
import { readText } from '../config/read-text.js';
import { askNewPassword } from './password-prompt.js';

const PRIVATE_MODE = 0o600;
const WIDEST_MODE = 0o640;

function checkName(username: string): void {
  if (!fitsPasswordFile(username)) {
    throw new Error(
      'a user name cannot be empty, start with #, or have control characters or spaces at its ends',
    );
  }
}

export async function passwd(file: string, username: string, deleting: boolean): Promise<void> {
  checkName(username);
  const read = (): string => (deleting || existsSync(file) ? readText(file) : '');
  const isKnown = new PasswordFile(file, read()).find(username) !== undefined;
  if (deleting && !isKnown) throw new ConfigError({ file }, `there is no user ${JSON.stringify(username)}`);
  const account = deleting ? undefined : await makeCredentials(await askNewPassword());
  // It is read again because it may have changed while the prompt waited.
  const text = withAccount(file, read(), username, account);
  const mode = (statSync(file, { throwIfNoEntry: false })?.mode ?? PRIVATE_MODE) & WIDEST_MODE;
  blaming(file, 'cannot write it', () => writeFileAtomic.sync(file, text, { mode }));
}

function refuseExisting(file: string): void {
  if (existsSync(file)) throw new ConfigError({ file }, 'already exists, and is never overwritten');
}

/** The broker must be able to replace the file, so root gives it to the owner of its directory. */
function createStateFile(file: string, state: State): void {
  blaming(file, 'cannot create it', () => {
    writeFileSync(file, formatState(state), { flag: 'wx', mode: PRIVATE_MODE, flush: true });
    const { uid, gid } = statSync(dirname(file));
    if (process.getuid?.() === 0) chownSync(file, uid, gid);
  });
}

function administratorAcls(): Acl[] {
  const grant = (topic: string, types: readonly Acl['acltype'][]): Acl[] =>
    types.map((acltype) => ({ acltype, topic, priority: 0, allow: true }));
  const reading = ['subscribePattern', 'publishClientReceive'] as const;
  return [
    ...grant('$CONTROL/dynamic-security/#', ['publishClientSend', ...reading]),
    ...grant('$CONTROL/broker/v1/#', ['publishClientSend', ...reading]),
    ...grant('$SYS/#', reading),
  ];
}

export async function dynsecInit(file: string, username: string): Promise<void> {
  checkName(username);
  refuseExisting(file);
  const credentials = await makeCredentials(await askNewPassword());
  const roles = [{ name: 'admin', priority: DEFAULT_PRIORITY }];
  createStateFile(file, {
    defaults: INITIAL_DEFAULTS,
    clients: new Map([[username, { ...credentials, roles, groups: [] }]]),
    groups: new Map(),
    roles: new Map([['admin', { allowwildcardsubs: true, acls: administratorAcls() }]]),
    anonymousGroup: undefined,
    mosquittoOrder: false,
    changeIndex: 0,
  });
}

export function dynsecImport(source: string, file: string): void {
  refuseExisting(file);
  const report = (what: string): void => console.log(`Not imported: ${what}`);
  const state = parseState(new JsonFile(source, readText(source)), {
    danglingName: report,
    unknownHash: (username) =>
      report(`the password of client ${username}, which is not a known kind of hash`),
  });
  createStateFile(file, state);
}

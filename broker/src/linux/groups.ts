import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export interface Group {
  readonly gid: number;
  readonly members: readonly string[];
}

const GETENT_NOT_FOUND = 2;

/** The fields of each entry that exists, from whatever sources the system is set up to use. */
async function getent(database: 'group' | 'passwd', names: readonly string[]): Promise<string[][]> {
  const { stdout } = await promisify(execFile)('getent', [database, '--', ...names]).catch(
    (error: { code?: unknown; stdout: string }) => {
      if (error.code === GETENT_NOT_FOUND) return error;
      throw error;
    },
  );
  return stdout.split('\n').flatMap((line) => (line === '' ? [] : [line.split(':')]));
}

/** Finds a group by name or number. */
export async function lookUpGroup(name: string): Promise<Group | undefined> {
  const [, , gid, members] = (await getent('group', [name]))[0] ?? [];
  return gid === undefined ? undefined : { gid: Number(gid), members: members ? members.split(',') : [] };
}

export async function userIdsOf({ members }: Group): Promise<number[]> {
  // With no name, getent would list every user.
  return members.length === 0 ? [] : (await getent('passwd', members)).map(([, , uid]) => Number(uid));
}

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export interface Group {
  readonly gid: number;
  readonly members: readonly string[];
}

const GETENT_NOT_FOUND = 2;

/** Finds a group by name or number, in whatever sources the system is set up to use. */
export async function lookUpGroup(name: string): Promise<Group | undefined> {
  try {
    const { stdout } = await promisify(execFile)('getent', ['group', '--', name]);
    const [, , gid, members] = stdout.trim().split(':');
    return { gid: Number(gid), members: members ? members.split(',') : [] };
  } catch (error) {
    if ((error as { code?: unknown }).code === GETENT_NOT_FOUND) return undefined;
    throw error;
  }
}

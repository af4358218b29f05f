import { join } from 'node:path';
import type { TomlTable } from 'smol-toml';
import { Postgres } from '../support/postgres.js';
import { freePort, type Site } from './site.js';

export const backends = ['sqlite', 'postgres'] as const;
export type Backend = (typeof backends)[number];

/** Starts a server with its default settings, on the broker's core. */
export async function postgresAt(site: Site): Promise<Postgres> {
  const server = new Postgres(await freePort());
  site.cleanUps.push(() => server.remove());
  await server.create();
  await server.start({}, ['taskset', '-c', String(site.core)]);
  return server;
}

/** The `[storage]` table of a new database. */
export async function storageAt(site: Site, backend: Backend): Promise<TomlTable> {
  if (backend === 'sqlite') return { backend, path: join(site.directory, 'mercurio.db') };
  const server = await postgresAt(site);
  return { backend, url: server.url(await server.createDatabase()) };
}

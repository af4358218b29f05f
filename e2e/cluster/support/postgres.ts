import { expect } from 'vitest';
import { Authority } from '../../support/certificates.js';
import { eventually } from './eventually.js';
import { type Namespace, podOf, secret } from './namespace.js';

export const DATABASE_PASSWORD = 'the-database-password';

/** PostgreSQL with TLS, under the names and with the Secrets that CloudNativePG gives a cluster. Gives its URL. */
export async function startPostgres(namespace: Namespace, name: string): Promise<string> {
  const host = `${name}-rw.${namespace.name}`;
  const authority = new Authority();
  const { cert, key } = authority.issue(host, { extensions: [`subjectAltName=DNS:${host},DNS:${host}.svc`] });
  const uri = `postgresql://app:${DATABASE_PASSWORD}@${host}:5432/app`;
  const variables = { POSTGRES_USER: 'app', POSTGRES_PASSWORD: DATABASE_PASSWORD, PGDATA: '/data/pgdata' };
  const mounts = { data: '/data', run: '/run/postgresql', tmp: '/tmp', tls: '/tls' };
  const container = {
    image: 'postgres:15',
    args: ['postgres', '--ssl=on', '--ssl_cert_file=/tls/tls.crt', '--ssl_key_file=/tls/tls.key'],
    env: Object.entries(variables).map(([name, value]) => ({ name, value })),
    volumeMounts: Object.entries(mounts).map(([name, mountPath]) => ({ name, mountPath })),
    readinessProbe: { tcpSocket: { port: 5432 }, periodSeconds: 1 },
  };
  const volumes = [
    ...['data', 'run', 'tmp'].map((name) => ({ name, emptyDir: {} })),
    { name: 'tls', secret: { secretName: `${name}-server`, defaultMode: 0o440 } },
  ];
  const labels = { database: name };
  await namespace.apply(
    secret(`${name}-server`, { 'tls.crt': cert, 'tls.key': key }),
    secret(`${name}-ca`, { 'ca.crt': authority.cert, 'ca.key': authority.key }),
    secret(`${name}-app`, { uri, username: 'app', password: DATABASE_PASSWORD }),
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: `${name}-rw` },
      spec: { selector: labels, ports: [{ port: 5432 }] },
    },
    podOf({ name, labels }, container, { volumes, securityContext: { runAsUser: 999, fsGroup: 999 } }),
  );
  await eventually(async () =>
    expect((await namespace.get('Pod', name)).status.containerStatuses[0].ready).toBe(true),
  );
  return uri;
}

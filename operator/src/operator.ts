import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { KubeConfig } from '@kubernetes/client-node';
import { fastify } from 'fastify';
import { pino } from 'pino';
import { startTracing } from '../../broker/src/telemetry/tracing/start.js';
import { VERSION } from '../../broker/src/version.js';
import { startControllers } from './controllers.js';
import { Api } from './kube/api.js';
import { Election } from './kube/leader.js';
import { Metrics } from './metrics.js';

export interface Settings {
  readonly brokerImage: string;
  readonly brokerImagePullPolicy?: string;
  readonly brokerImagePullSecrets: readonly string[];
  readonly namespaces: readonly string[];
  readonly leaseNamespace: string;
  readonly leaseName: string;
  readonly logLevel: string;
  readonly port: number;
}

/** Leads when it can, until it is told to stop or loses the lease. Gives the exit code. */
export async function runOperator(settings: Settings, stopRequested: Promise<unknown>): Promise<number> {
  const {
    brokerImage,
    brokerImagePullPolicy,
    brokerImagePullSecrets,
    namespaces,
    leaseNamespace,
    leaseName,
  } = settings;
  const log = pino({
    level: settings.logLevel,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const config = new KubeConfig();
  config.loadFromDefault();
  const metrics = new Metrics();
  const api = new Api(config, (method, code) => metrics.requests.inc({ method, code }));
  const tracing = await startTracing({ serviceName: 'mercurio-operator', log });
  const isIpv6 = process.env.KUBERNETES_SERVICE_HOST?.includes(':') ?? false;

  let role = 'follower';
  const http = fastify({ forceCloseConnections: true });
  http.get('/healthz', () => ({ status: 'ok', role, version: VERSION }));
  http.get('/metrics', async (_request, reply) =>
    reply.type(metrics.registry.contentType).send(await metrics.render()),
  );
  await http.listen({ host: isIpv6 ? '::' : '0.0.0.0', port: settings.port });
  log.info({ version: VERSION, port: (http.server.address() as AddressInfo).port }, 'waiting for the lease');

  const election = new Election(api, { namespace: leaseNamespace, name: leaseName }, hostname(), log);
  const lead = async (): Promise<number> => {
    await election.won();
    role = 'leader';
    metrics.leader.set(1);
    const defaults = {
      image: brokerImage,
      imagePullPolicy: brokerImagePullPolicy,
      imagePullSecrets: brokerImagePullSecrets,
      isIpv6,
    };
    void startControllers({ api, namespaces, defaults, log, metrics, tracer: tracing?.tracer }).then(() =>
      log.info({ namespaces }, 'leading'),
    );
    await election.lost();
    log.error({}, 'lost the lease');
    return 1;
  };
  const exitCode = await Promise.race([lead(), stopRequested.then(() => 0)]);
  for (const queue of metrics.queues.values()) queue.stop();
  await tracing?.shutdown();
  if (exitCode === 0) await election.resign();
  return exitCode;
}

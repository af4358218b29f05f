import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { bothWays, bridgeTo } from '../bridges/support.js';
import { Authority, DAY_MS, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { freePort, startBroker, type TestBroker, tempDir, until } from '../support/index.js';
import { needProgram, startServer } from '../support/programs.js';
import { ALERTS, ALERTS_FILE, metricsIn } from './alerts.js';
import { MockApiServer } from './api-server.js';

type Panel = { title: string; targets?: { expr: string; legendFormat: string }[] };
type Series = { metric: Record<string, string>; value: [number, string] };

const dashboard = JSON.parse(readFileSync('charts/mercurio-operator/files/dashboard.json', 'utf8'));

function promtool(args: string[], input = ''): void {
  const { status, stdout, stderr, error } = spawnSync(needProgram('promtool', 'prometheus'), args, {
    input,
    encoding: 'utf8',
  });
  expect(status, `${error ?? ''}${stdout}${stderr}`).toBe(0);
}

/** Scrapes the brokers with the labels that the PodMonitor gives. The result asks its API. */
async function startPrometheus(brokers: Record<string, TestBroker>) {
  const static_configs = Object.entries(brokers).map(([broker, { monitoringPort }]) => ({
    targets: [`127.0.0.1:${monitoringPort}`],
    labels: { namespace: 'fleet', broker, pod: `${broker}-0` },
  }));
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [resolve(ALERTS_FILE)],
    scrape_configs: [{ job_name: 'mercurio', static_configs }],
  };
  const address = `127.0.0.1:${await freePort()}`;
  const args = ['--config.file=config.yaml', '--storage.tsdb.path=data', `--web.listen-address=${address}`];
  const cwd = tempDir({ 'config.yaml': stringify(config) });
  startServer('prometheus', [...args, '--scrape.discovery-reload-interval=100ms'], cwd);
  return async (query: string): Promise<Series[]> => {
    const response = await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`);
    const { error, data } = (await response.json()) as { error?: string; data: { result: Series[] } };
    expect(error, query).toBeUndefined();
    return data.result;
  };
}

/** A broker in memory with TLS, one on SQLite with a bridge, and a standby whose database is away. */
async function startBrokers() {
  const api = await new MockApiServer().start({ onTestFinished });
  const certificate = new Authority().issue('localhost', { lifetimeMs: DAY_MS });
  const [hub, standby] = await Promise.all([
    startBroker(
      { listeners: [{ port: await freePort(), tls: SERVER_TLS }] },
      { files: serverFiles(certificate) },
    ),
    startBroker(
      {
        storage: { backend: 'postgres', url: `postgres://127.0.0.1:${await freePort()}/away`, standby: true },
        kubernetes: { pod: 'a', peer: 'b', service_account_dir: 'account' },
      },
      { files: api.files('a'), env: api.env, waitForReady: false },
    ),
  ]);
  const spoke = await startBroker({
    storage: { backend: 'sqlite', path: 'spoke.db' },
    bridges: [bridgeTo(hub.port, bothWays('t/#'))],
  });
  await standby.waitForLog('cannot reach the database');
  return { hub, spoke, standby };
}

const fill = (expression: string, broker: string) =>
  expression
    .replaceAll('$__rate_interval', '1m')
    .replaceAll('$namespace', '.*')
    .replaceAll('$broker', broker);

describe('with a real Prometheus', () => {
  test('the metrics pass its lint, every dashboard query has data, and every alert has its metrics', async () => {
    const brokers = await startBrokers();
    const query = await startPrometheus(brokers);
    const client = await brokers.spoke.connect();
    await until(async () => {
      await client.publish('t/1', 'reading', { qos: 1, retain: true });
      const isCommitting = (await query('rate(mercurio_storage_batches_total[1m]) > 0')).length > 0;
      return isCommitting && (await query('rate(mercurio_uptime_seconds[1m])')).length === 3;
    });

    for (const broker of Object.values(brokers)) {
      promtool(['check', 'metrics'], await (await broker.get('/metrics')).text());
    }

    const targets = (dashboard.panels as Panel[]).flatMap(({ targets = [] }) => targets);
    expect(targets.length).toBeGreaterThan(20);
    for (const { expr, legendFormat } of targets) {
      const series = await until(async () => (await query(fill(expr, '.*')))[0], expr);
      expect(Number(series.value[1]), expr).not.toBeNaN();
      for (const [, label = ''] of legendFormat.matchAll(/\{\{(\w+)\}\}/g)) {
        expect(series.metric, expr).toHaveProperty(label);
      }
      expect(await query(fill(expr, 'another')), expr).toEqual([]);
    }
    for (const { query: definition } of dashboard.templating.list.slice(1)) {
      const [, selector = '', label] = /^label_values\((.*), (\w+)\)$/.exec(definition) ?? [];
      expect(
        await query(
          `${fill(selector, '')} * on (${label}) group_left count by (${label}) (up{${label}!=""})`,
        ),
      ).toHaveLength(3);
    }

    for (const metric of metricsIn('mercurio')) expect(await query(metric), metric).not.toEqual([]);
    const raised = async () =>
      (await query('ALERTS')).map(({ metric }) => `${metric.alertname} ${metric.broker ?? ''}`);
    await until(
      async () =>
        expect((await raised()).filter((alert) => !/Slow/.test(alert)).sort()).toEqual([
          'MercurioCertificateExpiring hub',
          'MercurioNoActiveBroker standby',
          'MercurioOperatorDown ',
          'MercurioStandbyMissing standby',
          'MercurioStandbyUnfit standby',
        ]) ?? true,
    );
  });

  test('each alert fires on its fault, and not on a healthy broker', () => {
    // biome-ignore format: a table reads best with one row to a line
    const cases: Record<string, [series: string, healthy: string, faulty: string][]> = {
      MercurioBrokerDown: [['up{pod="a"}', '1x40', '0x40'], ['up{pod="b"}', '0x40', '0x40']],
      MercurioNoActiveBroker: [['mercurio_active{pod="a"}', '1x40', '0x40'], ['mercurio_active{pod="b"}', '0x40', '0x40']],
      MercurioStandbyMissing: [['mercurio_role_label_failing{pod="a"}', '0x40', '0x40'], ['mercurio_role_label_failing{pod="b"}', '0x40', '0x5']],
      MercurioRoleLabelFailing: [['mercurio_role_label_failing{}', '0x40', '1x40']],
      MercurioFrequentTakeovers: [['mercurio_storage_epoch{}', '1x20 2x20', '1+1x40']],
      MercurioStorageFailing: [['mercurio_storage_up{}', '0x40', '0x40'], ['mercurio_active{}', '0x40', '1x40']],
      MercurioStandbyUnfit: [['mercurio_storage_up{}', '1x40', '0x40'], ['mercurio_active{}', '0x40', '0x40']],
      MercurioCommitsSlow: [['mercurio_storage_commit_seconds_total{}', '0+1x40', '0+50x40'], ['mercurio_storage_batches_total{}', '0+100x40', '0+100x40']],
      MercurioStoredRowsSetAside: [['mercurio_storage_rows_set_aside{}', '0x40', '2x40']],
      MercurioMessagesDropped: [['mercurio_messages_dropped_total{cause="queue_full"}', '9x40', '0+1x40'], ['mercurio_messages_dropped_total{cause="expired"}', '0+1x40', '0x40']],
      MercurioMemoryTight: [['mercurio_memory_used_bytes{}', '60x40', '80x40'], ['mercurio_memory_limit_bytes{}', '100x40', '100x40']],
      MercurioEventLoopSlow: [['nodejs_eventloop_lag_p99_seconds{}', '0.02x40', '0.5x40']],
      MercurioBridgeDown: [['mercurio_bridge_connected{bridge="hub"}', '1x27 0x12', '0x40']],
      MercurioCertificateExpiring: [['mercurio_tls_expiry_seconds{kind="certificate"}', '900000x40', '9000x40'], ['mercurio_tls_expiry_seconds{kind="crl"}', '9000x40', '9000x40']],
      MercurioCertificateExpired: [['mercurio_tls_expiry_seconds{kind="ca"}', '9000x40', '-1x40']],
      MercurioRevocationListOverdue: [['mercurio_tls_expiry_seconds{kind="crl"}', '9000x40', '-1x40']],
      MercurioReloadFailed: [['mercurio_reload_failed_items{}', '0x40', '1x40']],
      MercurioOperatorDown: [['mercurio_operator_leader{}', '1x40', '0x40']],
      MercurioBrokerNotReady: [['mercurio_operator_broker_condition{condition="Ready"}', '1x40', '0x40']],
      MercurioBrokerDegraded: [['mercurio_operator_broker_condition{condition="Degraded"}', '0x40', '1x40']],
    };
    const tests = Object.entries(cases).flatMap(([name, rows]) =>
      [0, 1].map((isFaulty) => ({
        interval: '1m',
        input_series: rows.map(([series, ...values]) => ({
          series: series.replace('{', '{job="mercurio", broker="fleet", '),
          values: values[isFaulty],
        })),
        promql_expr_test: [
          {
            expr: `count(ALERTS{alertname="${name}", alertstate="firing"}) or vector(0)`,
            eval_time: '30m',
            exp_samples: [{ labels: '{}', value: isFaulty }],
          },
        ],
      })),
    );
    const directory = tempDir({ 'tests.yaml': stringify({ rule_files: [resolve(ALERTS_FILE)], tests }) });

    expect(Object.keys(cases)).toEqual(ALERTS.flatMap(({ rules }) => rules.map(({ alert }) => alert)));
    promtool(['check', 'rules', '--lint-fatal', ALERTS_FILE]);
    promtool(['test', 'rules', `${directory}/tests.yaml`]);
  });
});

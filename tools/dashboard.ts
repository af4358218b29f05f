/** In a query, `{}` stands for the brokers that the viewer has chosen, and `[]` for Grafana's rate window. */
type Query = readonly [legend: string, expression: string];

interface Panel {
  readonly title: string;
  readonly description: string;
  readonly unit: string;
  readonly queries: readonly Query[];
  /** Makes it a timeline of the states 0 and 1, with these names and colours. */
  readonly states?: readonly (readonly [text: string, color: string])[];
}

const CHOSEN = '{job="mercurio", namespace=~"$namespace", broker=~"$broker"}';
const DATASOURCE = { type: 'prometheus', uid: '$datasource' };
const GRID_COLUMNS = 24;
const PANEL_HEIGHT = 8;

const level = (metric: string): string => `sum(mercurio_${metric}{})`;
const rate = (metric: string): string => `sum(rate(mercurio_${metric}_total{}[]))`;
const byPod = (series: string): string => `max by (namespace, pod) (${series})`;
const byBridge = (series: string): string => `sum by (namespace, broker, bridge) (${series})`;
const POD = '{{namespace}}/{{pod}}';
const BRIDGE = '{{namespace}}/{{broker}} {{bridge}}';

function panel(title: string, unit: string, description: string, ...queries: Query[]): Panel {
  return { title, unit, description, queries };
}

// biome-ignore format: a table reads best with one query to a line
const ROWS: Readonly<Record<string, readonly Panel[]>> = {
  Brokers: [
    {
      ...panel('Role', 'none', 'A broker without storage is always active.',
        [POD, byPod('mercurio_active{} or clamp(mercurio_uptime_seconds{}, 1, 1)')]),
      states: [['standby', 'blue'], ['active', 'green']],
    },
    panel('Clients', 'short', 'Clients that are connected, and sessions that wait for their client.',
      ['connected', level('clients_connected')],
      ['away', level('sessions_disconnected')]),
    panel('New connections', 'cps', 'A lasting rise means that devices are reconnecting in a loop.',
      ['accepted', rate('connections')]),
  ],
  Traffic: [
    panel('Messages', 'cps', 'PUBLISH packets.',
      ['received', rate('messages_received')],
      ['sent', rate('messages_sent')]),
    panel('Bytes', 'Bps', 'MQTT bytes, without TLS and WebSocket framing.',
      ['received', rate('bytes_received')],
      ['sent', rate('bytes_sent')]),
    panel('Drops by cause', 'cps', 'Every message that was accepted and not delivered.',
      ['{{cause}}', 'sum by (cause) (rate(mercurio_messages_dropped_total{}[]))']),
  ],
  Backlog: [
    panel('Held messages and subscriptions', 'short', 'Queued messages wait for a slow or absent client.',
      ['queued', level('messages_queued')],
      ['retained', level('retained_messages')],
      ['subscriptions', level('subscriptions')]),
    panel('Back pressure', 'cps', 'These rise before anything is dropped.',
      ['in-flight window full', rate('inflight_window_full')],
      ['waited for storage', rate('storage_pauses')],
      ['short of memory', rate('memory_refusals')]),
    panel('Memory budget', 'percentunit', 'Use of max_memory_bytes. From 90%, backlogs stop growing.',
      [POD, byPod('mercurio_memory_used_bytes{} / mercurio_memory_limit_bytes{}')]),
  ],
  Storage: [
    panel('Commit latency', 's', 'The mean time of a commit, and how long the one in flight has taken.',
      [`${POD} mean`, byPod('rate(mercurio_storage_commit_seconds_total{}[]) / (rate(mercurio_storage_batches_total{}[]) > 0)')],
      [`${POD} in flight`, byPod('mercurio_storage_backlog_seconds{}')]),
    panel('Commits', 'cps', 'Each commit is one transaction.',
      ['commits', rate('storage_batches')],
      ['rows', rate('storage_rows')],
      ['failed attempts', rate('storage_batches_retried')]),
    {
      ...panel('Database', 'none', 'Whether it answers promptly. For a standby, whether it could take over.',
        [POD, byPod('mercurio_storage_up{}')]),
      states: [['failing', 'red'], ['ok', 'green']],
    },
  ],
  Bridges: [
    {
      ...panel('Bridge state', 'none', 'Only an active broker runs its bridges.',
        [BRIDGE, 'max by (namespace, broker, bridge) (mercurio_bridge_connected{})']),
      states: [['down', 'red'], ['connected', 'green']],
    },
    panel('Bridge traffic', 'cps', 'Messages across each bridge.',
      [`${BRIDGE} sent`, byBridge('rate(mercurio_bridge_messages_sent_total{}[])')],
      [`${BRIDGE} received`, byBridge('rate(mercurio_bridge_messages_received_total{}[])')]),
    panel('Bridge backlog', 'short', 'Messages that the remote broker has yet to acknowledge.',
      [BRIDGE, byBridge('mercurio_bridge_messages_queued{}')]),
  ],
  Process: [
    panel('Certificate expiry', 'dtdurations', 'Time left for certificates, CAs and revocation lists.',
      ['{{broker}} {{kind}} {{subject}}', 'min by (namespace, broker, kind, subject) (mercurio_tls_expiry_seconds{})']),
    panel('Event-loop lag', 's', 'The 99th percentile. It includes the 10 ms between samples.',
      [POD, byPod('nodejs_eventloop_lag_p99_seconds{}')]),
    panel('CPU', 'percentunit', 'Messages are routed on one core.',
      [POD, byPod('rate(process_cpu_seconds_total{}[])')]),
    panel('Resident memory', 'bytes', "Compare it with the pod's limit.",
      [POD, byPod('process_resident_memory_bytes{}')]),
  ],
};

function render({ title, description, unit, queries, states }: Panel, gridPos: object): object {
  const options = Object.fromEntries((states ?? []).map(([text, color], value) => [value, { text, color }]));
  const defaults = states ? { mappings: [{ type: 'value', options }] } : { unit, custom: { axisSoftMin: 0 } };
  return {
    type: states ? 'state-timeline' : 'timeseries',
    title,
    description,
    gridPos,
    datasource: DATASOURCE,
    fieldConfig: { defaults, overrides: [] },
    targets: queries.map(([legendFormat, expression], index) => ({
      refId: String.fromCharCode('A'.charCodeAt(0) + index),
      expr: expression.replaceAll('{}', CHOSEN).replaceAll('[]', '[$__rate_interval]'),
      legendFormat,
    })),
  };
}

function labelVariable(name: string, matchers: string): object {
  return {
    type: 'query',
    name,
    datasource: DATASOURCE,
    query: `label_values(mercurio_build_info{${matchers}}, ${name})`,
    refresh: 2,
    sort: 1,
    multi: true,
    includeAll: true,
    // This also matches brokers outside Kubernetes, which lack the label.
    allValue: '.*',
    current: { text: 'All', value: '$__all' },
  };
}

/** The Grafana dashboard, as JSON. */
export function dashboard(): string {
  const panels = Object.entries(ROWS).flatMap(([title, row], rowIndex) => {
    const [y, w] = [rowIndex * (PANEL_HEIGHT + 1), GRID_COLUMNS / row.length];
    return [
      { type: 'row', title, collapsed: false, gridPos: { x: 0, y, w: GRID_COLUMNS, h: 1 } },
      ...row.map((each, column) => render(each, { x: column * w, y: y + 1, w, h: PANEL_HEIGHT })),
    ];
  });
  const variables = [
    { type: 'datasource', name: 'datasource', query: 'prometheus' },
    labelVariable('namespace', 'job="mercurio"'),
    labelVariable('broker', 'job="mercurio", namespace=~"$namespace"'),
  ];
  const model = {
    uid: 'mercurio',
    title: 'Mercurio',
    tags: ['mqtt'],
    schemaVersion: 39,
    graphTooltip: 1,
    refresh: '30s',
    time: { from: 'now-3h', to: 'now' },
    templating: { list: variables },
    panels: panels.map((each, index) => ({ id: index + 1, ...each })),
  };
  return `${JSON.stringify(model, undefined, 2)}\n`;
}

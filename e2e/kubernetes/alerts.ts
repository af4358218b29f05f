import { readFileSync } from 'node:fs';
import { parse } from 'yaml';

export const ALERTS_FILE = 'charts/mercurio-operator/files/alerts.yaml';

type Group = { name: string; rules: { alert: string; expr: string }[] };

export const ALERTS: Group[] = parse(readFileSync(ALERTS_FILE, 'utf8')).groups;

/** The names of the metrics that a group's alerts read. */
export function metricsIn(group: 'mercurio' | 'mercurio-operator'): Set<string> {
  const rules = ALERTS.find(({ name }) => name === group)?.rules ?? [];
  return new Set(rules.flatMap(({ expr }) => expr.match(/\b(mercurio|nodejs)_\w+/g) ?? []));
}

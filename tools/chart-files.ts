import { dashboard } from './dashboard.js';

const CHART = 'charts/mercurio-operator';
const KEPT_METADATA = `metadata:
  labels: {{- include "mercurio.labels" . | nindent 4 }}
  annotations:
    # Deleting a CRD would delete every resource of its kind.
    helm.sh/resource-policy: keep`;

/** Helm never upgrades what is in a chart's crds/, so ours are templates. */
function asTemplate(crd: string): string {
  const literal = crd.replaceAll('{{', '{{ "{{" }}');
  return `{{- if .Values.crds.enabled }}\n${literal.replace(/^metadata:$/m, KEPT_METADATA)}{{- end }}\n`;
}

/** The generated files of the chart. Both they and `crds` go by their paths from the package's root. */
export function chartFiles(crds: Readonly<Record<string, string>>): Record<string, string> {
  const templates = Object.entries(crds).map(([path, crd]) => [
    `${CHART}/templates/${path}`,
    asTemplate(crd),
  ]);
  return { ...Object.fromEntries(templates), [`${CHART}/files/dashboard.json`]: dashboard() };
}

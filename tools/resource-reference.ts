import { fieldsOf, type JsonSchema, schemaOf } from '../operator/src/resources/crd.js';
import { CUSTOM_KINDS, type CustomKind, GROUP, VERSION } from '../operator/src/resources/kinds.js';

const HEAD = `# Kubernetes resources

<!-- \`npm run generate\` writes this page from operator/src/resources. -->

The fields of \`${GROUP}/${VERSION}\`. \`kubectl explain\` shows the same, and [the manual](kubernetes.md) tells how they
work together. The options under \`spec.config\` are in [the configuration reference](configuration.md).`;

/** What lies within these is told elsewhere, or is the same as under another field. */
const CLOSED =
  /^(metadata|spec\.config\.\w+\.|spec\.listeners\[\]\.auth\.|spec\.podTemplate\.spec\.\w+\W|status\.conditions\W)/;
const SECRET_KEY_PART = /SecretRef\.(name|key)$/;

function rowOf([path, field]: [string, JsonSchema], isRequired: boolean): string {
  const key = (field.properties?.key as JsonSchema | undefined)?.default;
  const meaning = [
    field.enum && `${field.enum.map((choice) => `\`${choice}\``).join(', ')}.`,
    field.description,
    path.endsWith('SecretRef') && `It has \`name\` and \`key\`, by default \`${key}\`.`,
  ];
  const hasDefault = field.default !== undefined && field.type !== 'object';
  const byDefault = hasDefault ? `\`${JSON.stringify(field.default)}\`` : isRequired ? 'required' : '';
  return `| \`${path}\` | ${byDefault} | ${meaning.filter(Boolean).join(' ').replaceAll('|', '\\|')} |`;
}

function sectionOf(kind: CustomKind<unknown>): string {
  const fields = fieldsOf(schemaOf(kind));
  const required = fields.flatMap(([path, { required = [], items }]) => [
    ...required.map((name) => `${path}.${name}`),
    ...((items as JsonSchema | undefined)?.required ?? []).map((name) => `${path}[].${name}`),
  ]);
  const rows = fields
    .filter(([path]) => path.includes('.') && !CLOSED.test(path) && !SECRET_KEY_PART.test(path))
    .map((field) => rowOf(field, field[0].startsWith('spec') && required.includes(field[0])));
  const head = `## ${kind.kind}\n\n${kind.description} Its short name is \`${kind.shortName}\`.\n`;
  return [head, '| Field | Default | Meaning |', '|---|---|---|', ...rows].join('\n');
}

export function resourceReference(): string {
  return `${[HEAD, ...CUSTOM_KINDS.map(sectionOf)].join('\n\n')}\n`;
}

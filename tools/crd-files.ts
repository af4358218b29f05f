import { stringify } from 'yaml';
import { crdOf } from '../operator/src/resources/crd.js';
import { CUSTOM_KINDS } from '../operator/src/resources/kinds.js';

const HEAD = '# `npm run generate` writes this file from operator/src/resources.\n';

/** The CustomResourceDefinitions as YAML, by their paths from the package's root. */
export function crdFiles(): Record<string, string> {
  // Kubernetes reads YAML 1.1, in which a bare `off` is a boolean.
  const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const;
  return Object.fromEntries(
    CUSTOM_KINDS.map((kind) => [`crds/${kind.plural}.yaml`, HEAD + stringify(crdOf(kind), options)]),
  );
}

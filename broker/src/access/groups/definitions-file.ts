import { DEFAULT_VHOST } from '../../session/access.js';
import { JsonFile } from '../json-file.js';
import { quickHash } from '../passwords/hash.js';
import { entriesOf } from './definition-entries.js';
import { definitionsSchema } from './definitions.js';
import { Layer } from './layer.js';

export function parseDefinitionsFile(file: string, text: string): Layer {
  const json = new JsonFile(file, text);
  const definitions = json.parse(definitionsSchema);
  const layer = new Layer(
    entriesOf(definitions, {
      hasUser: () => false,
      hasVhost: (vhost) => vhost === DEFAULT_VHOST,
      hashOfPassword: quickHash,
      fault: (path, problem) => json.fault(path, problem),
    }),
  );
  // `/` exists whether or not it is listed, and a file that sets groups must not leave it open.
  if (definitions.mqtt_permissions) layer.withoutDefaultGroup.add(DEFAULT_VHOST);
  return layer;
}

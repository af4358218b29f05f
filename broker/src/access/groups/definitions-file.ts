import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { ConfigError } from '../../config/error.js';
import { decodeText } from '../../config/read-text.js';
import { DEFAULT_VHOST } from '../../session/access.js';
import type { Log } from '../../session/log.js';
import { blaming, readBytes, warnOfCombiningAccents } from '../files.js';
import { JsonFile } from '../json-file.js';
import { quickHash } from '../passwords/hash.js';
import { entriesOf } from './definition-entries.js';
import { definitionsSchema } from './definitions.js';
import { type Entry, Layer } from './layer.js';

const MAX_JSON_BYTES = 256 * 1_048_576;

/** The file itself, or the JSON files of a directory. Dot files are an editor's or Kubernetes' own. */
export function definitionFiles(path: string): string[] {
  try {
    if (!statSync(path).isDirectory()) return [path];
    const names = readdirSync(path).filter((name) => /^[^.].*\.json(\.gz)?$/.test(name));
    return names.sort().map((name) => join(path, name));
  } catch {
    // Reading it will name the cause.
    return [path];
  }
}

export function readDefinitions(path: string, log: Log): Layer {
  // All are read before any is parsed, so that a swap of the directory is not seen half done.
  const contents = definitionFiles(path).map((file) => ({ file, bytes: readBytes(file) }));
  if (contents.length === 0) throw new ConfigError({ file: path }, 'holds no .json or .json.gz file');
  let room = MAX_JSON_BYTES;
  return parseDefinitions(
    contents.map(({ file, bytes }) => {
      const unpack = (): Buffer => gunzipSync(bytes, { maxOutputLength: room + 1 });
      const json = file.endsWith('.gz') ? blaming(file, 'cannot unpack it', unpack) : bytes;
      room -= json.length;
      if (room < 0) throw new ConfigError({ file }, `the definitions are over ${MAX_JSON_BYTES} bytes`);
      return new JsonFile(file, warnOfCombiningAccents(file, decodeText(file, json), log));
    }),
  );
}

/** The files make one set of definitions. A group that several of them define adds up. */
export function parseDefinitions(files: readonly JsonFile[]): Layer {
  const parts = files.map((json) => ({ json, ...json.parse(definitionsSchema) }));
  const userFiles = new Map<string, string>();
  for (const { json, users } of parts) {
    for (const [index, { name }] of users.entries()) {
      const other = userFiles.get(name);
      if (other) throw json.fault(['users', index], `${JSON.stringify(name)} is also defined in ${other}`);
      userFiles.set(name, json.file);
    }
  }
  const vhosts = new Set([DEFAULT_VHOST, ...parts.flatMap((part) => part.vhosts.map(({ name }) => name))]);
  const layer = new Layer();
  for (const vhost of vhosts) {
    if (vhost !== DEFAULT_VHOST) layer.vhosts.add(vhost);
    // `/` exists whether or not it is listed, and a file that sets groups must not leave it open.
    if (parts.some(({ mqtt_permissions }) => mqtt_permissions)) layer.withoutDefaultGroup.add(vhost);
  }
  for (const { json, ...definitions } of parts) {
    const entries = entriesOf(definitions, {
      hasUser: (name) => userFiles.has(name),
      hasVhost: (vhost) => vhosts.has(vhost),
      hashOfPassword: quickHash,
      fault: (path, problem) => json.fault(path, problem),
    });
    for (const entry of entries) addUp(layer, entry, json.file);
  }
  return layer;
}

function addUp(layer: Layer, entry: Entry, file: string): void {
  if (entry.kind === 'rule') {
    const [vhost, group, identifier] = entry.key;
    if (layer.group(vhost, group)?.rules.has(identifier)) {
      throw new ConfigError({ file }, `rule ${identifier} of group ${group} is also defined in another file`);
    }
  }
  if (entry.kind !== 'group' || !layer.defines(entry)) layer.apply(entry);
}

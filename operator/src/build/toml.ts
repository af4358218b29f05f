import { parse, stringify } from 'smol-toml';
import { z } from 'zod';
import { describeIssue } from '../../../broker/src/config/explain.js';
import { configSchema } from '../../../broker/src/config/schema.js';
import { Problem } from './problem.js';

const MAX_FAULTS_SHOWN = 5;

/** Writes a configuration as TOML, and throws unless the broker's schema takes that very text. */
export function checkedToml(config: object): string {
  const text = stringify(config);
  const { error } = configSchema.safeParse(parse(text), { error: describeIssue });
  if (error === undefined) return text;
  const faults = error.issues
    .slice(0, MAX_FAULTS_SHOWN)
    .map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}`);
  throw new Problem('InvalidSpec', `the broker would refuse this configuration: ${faults.join('; ')}`);
}

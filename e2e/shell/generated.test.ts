import { readFileSync } from 'node:fs';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { listTables } from '../../broker/src/config/options.js';
import { configSchema } from '../../broker/src/config/schema.js';
import { Stats } from '../../broker/src/session/stats.js';
import { statsFigures } from '../../broker/src/telemetry/figures.js';
import { generatedFiles } from '../../tools/generated-files.js';

test.each(Object.entries(generatedFiles()))('%s is up to date', (file, contents) => {
  expect(readFileSync(file, 'utf8'), 'run `npm run generate`').toBe(contents);
});

test('every table and option is described', () => {
  const undescribed = listTables().flatMap(({ name, description, options }) => [
    ...(name === '' || description !== '' ? [] : [name]),
    ...[...options].filter(([, option]) => !option.description).map(([key]) => `${name}.${key}`),
  ]);

  expect(undescribed).toEqual([]);
});

test('each line of the sample, once uncommented, has a known name and a value of the right kind', () => {
  const sample = readFileSync('examples/config.toml', 'utf8');
  const uncommented = parse(sample.replace(/^#(?!#)/gm, ''));

  const issues = configSchema.safeParse(uncommented).error?.issues ?? [];

  expect(parse(sample)).toEqual({});
  expect(uncommented).toMatchObject({ server: { port: 1883, redirect: { permanent: false } } });
  // Some options exclude each other, and tables that share their options list them only once.
  const unexpected = issues.filter(({ code, path }) => code !== 'custom' && !path.includes('auth', 1));
  expect(unexpected).toEqual([]);
});

test('the monitoring page names every metric of the core', () => {
  const page = readFileSync('docs/monitoring.md', 'utf8');

  const missing = statsFigures(new Stats()).filter(
    ({ metric, labels }) => metric && !page.includes(`\`${labels?.cause ?? metric}\``),
  );

  expect(missing).toEqual([]);
});

import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';

const read = (file: string) => parse(readFileSync(file, 'utf8'));

test("the chart and its default image have the package's version", () => {
  const { version } = read('package.json');

  expect(read('charts/mercurio-operator/Chart.yaml')).toMatchObject({ version, appVersion: version });
  expect(read('charts/mercurio-operator/values.yaml').image).toBe(`mercurio:${version}`);
});

import { expect, test } from 'vitest';
import { listTables } from '../../../broker/src/config/options.js';
import { crdOf, fieldsOf, schemaOf } from './crd.js';
import { BROKERS, CUSTOM_KINDS } from './kinds.js';

test.each(CUSTOM_KINDS)(
  '$kind describes every field, and fits the annotation of a client-side apply',
  (kind) => {
    const undescribed = fieldsOf(schemaOf(kind)).filter(
      ([path, { description }]) => !description && !path.startsWith('metadata'),
    );

    expect(undescribed.map(([path]) => path)).toEqual([]);
    expect(JSON.stringify(crdOf(kind)).length).toBeLessThan(200 * 1024);
  },
);

test("every table of the broker's configuration has a place in the spec, or is the operator's to write", () => {
  const places = {
    server: 'config.server',
    storage: 'config.storage',
    logging: 'config.logging',
    auth: 'auth',
    listeners: 'listeners',
    bridges: 'bridges',
    plugins: 'plugins',
  };
  const paths = fieldsOf(schemaOf(BROKERS)).map(([path]) => path);

  expect(listTables()[0]?.keys.toSorted()).toEqual(
    [...Object.keys(places), 'admin', 'include_dir', 'kubernetes', 'management', 'monitoring'].sort(),
  );
  expect(paths).toEqual(expect.arrayContaining(Object.values(places).map((place) => `spec.${place}`)));
});

test("the broker's options become fields that tell their defaults without storing them, and name no file", () => {
  const fields = new Map(fieldsOf(schemaOf(BROKERS)));

  expect(fields.get('spec.config.server.max_qos')).toEqual({
    type: 'integer',
    minimum: 0,
    maximum: 2,
    description: expect.stringContaining('Default: `2`.'),
  });
  expect(fields.get('spec.listeners[].connectionRateBurst')?.description).toContain('`maxConnectionRate`');
  expect(
    [...fields.keys()].filter(
      (path) => /(_file|_path|_dir|File|Dir|Path)$/.test(path) && !path.includes('podTemplate'),
    ),
  ).toEqual([]);
});

import { expect, test } from 'vitest';
import { storageSection } from '../../config/sections/storage.js';
import { readTarget } from './target.js';

const target = (url: string) => readTarget(storageSection.parse({ backend: 'postgres', url }));

test.for([
  ['db.example/m', 'required'],
  ['192.0.2.1/m', 'required'],
  ['127.0.0.1.example/m', 'required'],
  ['localhost/m?host=db.example', 'required'],
  ['localhost/m', 'optional'],
  ['127.8.0.1:6000/m', 'optional'],
  ['[::1]/m', 'optional'],
  ['/m?host=/run/postgresql', 'optional'],
  ['localhost/m?sslmode=require', 'required'],
  ['localhost/m?sslmode=verify-ca', 'required'],
  ['localhost/m?sslmode=verify-full', 'required'],
  ['db.example/m?sslmode=prefer', 'optional'],
  ['db.example/m?sslmode=disable', 'off'],
])('encryption to %s is %s', ([rest, expected]) => {
  const { tls, allowsPlaintext, client } = target(`postgres://u:p@${rest}`);

  expect(tls === undefined ? 'off' : allowsPlaintext ? 'optional' : 'required').toBe(expected);
  if (tls !== undefined) expect(tls).toMatchObject({ rejectUnauthorized: true, host: client.host });
});

test('a URL is decoded, and its address holds no secret', () => {
  const { client, address } = target(' postgresql://r%C3%A9:a%2Fb%40c@db.example:6000/m\r\n');

  expect(client).toMatchObject({
    user: 'ré',
    password: 'a/b@c',
    host: 'db.example',
    port: 6000,
    database: 'm',
  });
  expect(address).toBe('db.example:6000/m');
});

test.for([
  ['host=db password=s3cr3t', 'must start with postgres://'],
  ['postgres://u:1/s3cr3t@db/m', '%2F'],
  ['postgres://u:s3cr3t#@db/m', '%23'],
  ['postgres://u:s3cr3t@db:port/m', 'Invalid URL'],
  ['postgres://u:s3cr3t@db/m\npostgres://other/m', 'one line'],
  ['postgres://u:s3cr3t@db/m?sslmode=allow', 'sslmode must be one of'],
  ['postgres://u:s3cr3t@db/m?ssl=false', 'no parameters but'],
])('%j is refused without its password', ([url, problem]) => {
  expect(() => target(url as string)).toThrow(problem);
  expect(() => target(url as string)).not.toThrow('s3cr3t');
});

test.for([
  [{ backend: 'sqlite' }, 'needs path'],
  [{ path: 'm.db' }, 'needs backend'],
  [{ backend: 'sqlite', path: 'm.db', standby: true }, 'needs backend'],
  [{ backend: 'postgres' }, 'either url or url_file'],
  [{ backend: 'postgres', url: 'postgres://db', url_file: 'url' }, 'either url or url_file'],
])('[storage] %j is refused', ([table, problem]) => {
  expect(() => storageSection.parse(table)).toThrow(problem as string);
});

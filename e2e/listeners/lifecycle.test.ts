import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { configSchema } from '../../broker/src/config/schema.js';
import { prepareListeners } from '../../broker/src/listeners/listeners.js';
import type { Peer } from '../../broker/src/session/transport.js';
import { Authority, serverFiles } from '../support/certificates.js';
import { freePort, tempDir, until } from '../support/index.js';
import { closing, openSocket, openTls, openWebSocket } from './clients.js';

const ignore = () => {};
const log = {
  trace: ignore,
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
  isLevelEnabled: () => false,
};

/** Listeners in this process, before a core that only notes who arrives. */
async function prepare(config: object) {
  const peers: Peer[] = [];
  const listeners = await prepareListeners(configSchema.parse(config), {
    logs: () => log,
    registerReloadable: () => ignore,
  });
  const open = async () => {
    const opened = await listeners.open({
      renderMetrics: () => '',
      accept: (_transport, _settings, peer) => {
        peers.push(peer);
        return {
          received: ignore,
          drained: ignore,
          holding: ignore,
          closed: ignore,
          disconnect: ignore,
          loggedIn: true,
        };
      },
    });
    onTestFinished(() => opened.close());
    return opened;
  };
  return { peers, open };
}

test('listeners close and open again in one process, as on a standby', async () => {
  const [port, websocket_port, path] = [await freePort(), await freePort(), join(tempDir(), 's')];
  const { peers, open } = await prepare({ server: { port, websocket_port }, listeners: [{ path }] });
  await expect(openSocket(port)).rejects.toThrow('ECONNREFUSED');
  for (const round of [1, 2]) {
    const opened = await open();
    const unfinished = await openSocket(websocket_port);
    const streams = [await openSocket(port), await openWebSocket(websocket_port), await openSocket(path)];
    await until(() => peers.length === 3 * round);
    expect(opened.status().map(({ connections }) => connections)).toEqual([1, 2, 1]);

    opened.stopAccepting();
    await closing(unfinished);
    await expect(openSocket(port)).rejects.toThrow('ECONNREFUSED');
    expect(streams.map(({ destroyed }) => destroyed)).toEqual([false, false, false]);
    // In the last round nobody leaves, so closing has to cut them off.
    if (round === 1) for (const stream of streams) stream.destroy();
    await opened.close();
    await Promise.all(streams.map(closing));
    expect(existsSync(path)).toBe(false);
  }
});

test('when one listener cannot bind, the others are closed again', async () => {
  const [port, taken] = [await freePort(), await freePort()];
  await (await prepare({ server: { port: taken } })).open();
  const { open } = await prepare({ server: { port }, listeners: [{ port: taken }] });
  await expect(open()).rejects.toThrow(/listeners\[0\]: cannot listen on tcp:\d+: .*EADDRINUSE/);
  await expect(openSocket(port)).rejects.toThrow('ECONNREFUSED');
});

test('both ends agree on the channel binding of TLS 1.3, and TLS 1.2 has none', async () => {
  const root = new Authority();
  const dir = tempDir(serverFiles(root.issue()));
  const tls = { enabled: true, cert_path: join(dir, 'server.crt'), key_path: join(dir, 'server.key') };
  const port = await freePort();
  const { peers, open } = await prepare({ server: { port, tls } });
  await open();
  const modern = await openTls(port, { ca: root.cert });
  const expected = modern.exportKeyingMaterial(32, 'EXPORTER-Channel-Binding', Buffer.alloc(0));
  expect((await until(() => peers[0])).channelBinding?.()).toEqual(expected);
  const older = await openTls(port, { ca: root.cert, maxVersion: 'TLSv1.2' });
  expect((await until(() => peers[1])).channelBinding).toBeUndefined();
  for (const socket of [modern, older]) socket.destroy();
});

test.each([
  ['bind_interface', { port: 1, bind_interface: 'en0' }],
  ['group', { path: '/s', group: 'staff' }],
  ['mode', { path: '/s', mode: '0666' }],
])('%s gives a clear error off Linux', async (option, listener) => {
  const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('darwin');
  onTestFinished(() => platform.mockRestore());
  await expect(prepare({ listeners: [listener] })).rejects.toThrow(
    `listeners[0].${option}: works only on Linux`,
  );
});

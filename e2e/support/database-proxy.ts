import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** Stands between a broker and its database, to break the way in ways that a server cannot. */
export class DatabaseProxy {
  port = 0;
  /** Where new connections go. */
  targetPort: number;
  /** The connection that next carries this text is reset in place of its answer. */
  loseAnswerTo: string | undefined;
  /** The connection that next carries this text goes silent before passing it on. */
  stallAt: string | undefined;
  private readonly server = createServer({ noDelay: true }, (client) => this.join(client));
  private isCut = false;
  private readonly sockets = new Set<Socket>();
  private readonly silenced = new WeakSet<Socket>();

  constructor(targetPort: number) {
    this.targetPort = targetPort;
  }

  async listen(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.port = (this.server.address() as AddressInfo).port;
    return this;
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  /** From now on nothing passes, and neither end learns of it. */
  cut(): void {
    this.isCut = true;
    for (const socket of this.sockets) this.silenced.add(socket);
  }

  /** Lets new connections through. The old ones stay silent. */
  mend(): void {
    this.isCut = false;
  }

  private join(client: Socket): void {
    this.sockets.add(client.on('error', () => {}));
    if (this.isCut) {
      client.resetAndDestroy();
      return;
    }
    const server = connect({ host: '127.0.0.1', port: this.targetPort, noDelay: true }).on('error', () => {});
    this.sockets.add(server);
    let losesAnswer = false;
    client.on('data', (chunk) => {
      if (this.loseAnswerTo !== undefined && chunk.includes(this.loseAnswerTo)) {
        this.loseAnswerTo = undefined;
        losesAnswer = true;
      }
      if (this.stallAt !== undefined && chunk.includes(this.stallAt)) {
        this.stallAt = undefined;
        this.silenced.add(client);
      }
      if (!this.silenced.has(client)) server.write(chunk);
    });
    server.on('data', (chunk) => {
      if (losesAnswer) client.destroy();
      else if (!this.silenced.has(client)) client.write(chunk);
    });
    client.on('close', () => this.silenced.has(client) || server.end());
    server.on('close', () => this.silenced.has(client) || client.end());
  }
}

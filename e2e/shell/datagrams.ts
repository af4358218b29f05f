import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { until } from '../support/index.js';

const RECEIVER = `
import json, socket, sys
receiver = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
receiver.bind(sys.argv[1].replace("@", "\\0"))
print(json.dumps("bound"), flush=True)
sys.stdin.read()
while True:
    print(json.dumps(receiver.recv(1 << 20).decode(errors="replace")), flush=True)
`;

/** Stands in for systemd or a syslog daemon. It is stalled until `read` is called. */
export async function datagramReceiver(path: string) {
  const child = spawn('python3', ['-c', RECEIVER, path]);
  onTestFinished(() => void child.kill());
  const messages: string[] = [];
  createInterface(child.stdout).on('line', (line) => messages.push(JSON.parse(line)));
  await until(() => messages.shift());
  return { messages, read: () => void child.stdin.end() };
}

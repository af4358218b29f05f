import type { Watched } from '../../src/admin/commands/messages.js';
import type { ArgumentsOf, CommandName, ResultOf } from '../../src/admin/commands/table.js';

const LOGIN_KEY = 'mercurio-login';

export interface Login {
  readonly username: string;
  readonly token: string;
}

/** Dispatches `change` at each login and logout. */
export const loginEvents = new EventTarget();

export function currentLogin(): Login | null {
  return JSON.parse(sessionStorage.getItem(LOGIN_KEY) ?? 'null');
}

function setLogin(login: Login | null): void {
  sessionStorage.setItem(LOGIN_KEY, JSON.stringify(login));
  loginEvents.dispatchEvent(new Event('change'));
}

/** The path is relative, so that a proxy may serve the console below a prefix. */
async function request(path: string, init: RequestInit, basic?: string): Promise<Response> {
  const authorization = basic === undefined ? `Bearer ${currentLogin()?.token}` : `Basic ${basic}`;
  const headers = { authorization, 'x-requested-with': 'console' };
  const response = await fetch(`api/${path}`, { method: 'POST', ...init, headers }).catch(() => {
    throw new Error('the broker does not answer');
  });
  if (response.ok) return response;
  if (response.status === 401 && basic === undefined) setLogin(null);
  const { reason = `HTTP status ${response.status}` } = await response.json().catch(() => ({}));
  throw new Error(reason);
}

export async function logIn(username: string, password: string): Promise<void> {
  const bytes = new TextEncoder().encode(`${username}:${password}`);
  const { token } = await (await request('token', {}, btoa(String.fromCharCode(...bytes)))).json();
  setLogin({ username, token });
}

export async function logOut(): Promise<void> {
  // A broker that cannot be reached must not keep anyone logged in at this browser.
  await request('token', { method: 'DELETE' }).catch(() => {});
  setLogin(null);
}

export async function call<Name extends CommandName>(
  name: Name,
  args: ArgumentsOf<Name>,
): Promise<ResultOf<Name>> {
  return (await request(`commands/${name}`, { body: JSON.stringify(args) })).json();
}

/** Yields the messages of each read together, so that the page is drawn once for them. */
export async function* watchMessages(
  args: ArgumentsOf<'watchMessages'>,
  signal: AbortSignal,
): AsyncGenerator<Watched[]> {
  const { body } = await request('commands/watchMessages', { body: JSON.stringify(args), signal });
  const reader = (body as ReadableStream<BufferSource>).pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (unfinished + read.value).split('\n');
    unfinished = lines.pop() ?? '';
    yield lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}

const REDACTED = '<redacted>';

/** The name of a file that holds a secret is no secret. */
const SECRET_NAME = /(^|_)(password|secret|token|key)$/;

function carriesSecret(url: string): boolean {
  if (!URL.canParse(url)) return true;
  const { username, password, search } = new URL(url);
  return username + password + search !== '';
}

function hideAll(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return REDACTED;
  return Object.fromEntries(Object.keys(value).map((name) => [name, REDACTED]));
}

/** A copy of a configuration that is safe to show. A plugin's `config` may hold anything, so all of it goes. */
export function redacted(value: unknown, name = ''): unknown {
  if (value === undefined) return undefined;
  if (name === 'url' || name === 'config' || SECRET_NAME.test(name)) return hideAll(value);
  if (name.endsWith('_url') && carriesSecret(String(value))) return REDACTED;
  if (Array.isArray(value)) return value.map((item) => redacted(item));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, redacted(inner, key)]));
}

import { Problem } from '../build/problem.js';
import { SECRETS } from '../kube/objects.js';
import { bytesIn, type Secret, type Secrets } from '../kube/secrets.js';
import type { View } from '../kube/view.js';
import type { SecretKey } from '../resources/schema.js';

export function missingSecret({ name }: SecretKey): Problem {
  return new Problem('SecretNotFound', `there is no Secret ${name}`);
}

export function missingKey({ name, key }: SecretKey): Problem {
  return new Problem('SecretNotFound', `Secret ${name} has no key ${key}`);
}

/** The Secrets of one namespace, as one pass sees them. */
export class SecretValues {
  private readonly secrets: Secrets;
  private readonly view: View;
  private readonly namespace: string;

  constructor(secrets: Secrets, view: View, namespace: string) {
    this.secrets = secrets;
    this.view = view;
    this.namespace = namespace;
  }

  secret(name: string): Promise<Secret | undefined> {
    return this.secrets.read(this.view.get(SECRETS, { namespace: this.namespace, name }));
  }

  async optional({ name, key }: SecretKey): Promise<Buffer | undefined> {
    return bytesIn(await this.secret(name), key);
  }

  async required(ref: SecretKey): Promise<Buffer> {
    const secret = await this.secret(ref.name);
    const value = bytesIn(secret, ref.key);
    if (value === undefined) throw secret ? missingKey(ref) : missingSecret(ref);
    return value;
  }

  /** Every key of a Secret that the operator wrote; none if it is missing. */
  async texts(name: string): Promise<Record<string, string>> {
    const secret = await this.secret(name);
    return Object.fromEntries(
      Object.keys(secret?.data ?? {}).map((key) => [key, String(bytesIn(secret, key))]),
    );
  }
}

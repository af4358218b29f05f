import type { Registry } from 'prom-client';

/** When something in a TLS file stops being valid. */
export interface Expiry {
  readonly kind: 'certificate' | 'ca' | 'crl';
  readonly path: string;
  /** A certificate's subject, or the issuer of a revocation list. */
  readonly subject: string;
  /** Tells apart certificates with one subject, such as a CA and its successor. Empty for a list. */
  readonly serial: string;
  readonly atMs: number;
}

type ExpirySource = () => readonly Expiry[];

const sourcesByRegistry = new WeakMap<Registry, ExpirySource[]>();

/** Adds to the one gauge that all TLS tables of a process share. */
export async function reportExpiries(metrics: Registry, source: ExpirySource): Promise<void> {
  const { Gauge } = (await import('prom-client')).default;
  const sources = sourcesByRegistry.get(metrics) ?? [];
  sourcesByRegistry.set(metrics, sources);
  if (sources.push(source) > 1) return;
  new Gauge({
    name: 'mercurio_tls_expiry_seconds',
    help: 'Seconds until a certificate expires or a revocation list is due for its next update.',
    labelNames: ['kind', 'path', 'subject', 'serial'],
    registers: [metrics],
    collect(): void {
      this.reset();
      // The soonest is set last, so it stands for several lists from one issuer.
      for (const { atMs, ...labels } of sources.flatMap((each) => each()).sort((a, b) => b.atMs - a.atMs)) {
        this.set(labels, Math.round((atMs - Date.now()) / 1000));
      }
    },
  });
}

export const transports = ['tcp', 'tls', 'ws'] as const;
export type Transport = (typeof transports)[number];

export const protocols = ['3.1.1', '5'] as const;
export type Protocol = (typeof protocols)[number];

export const loopback = '127.0.0.1';

/** A running broker, and how to load it. Plain data, because it crosses to the generator's process. */
export interface Target {
  port: number;
  /** Where subscribers connect, if that is another broker. */
  subscriberPort?: number;
  transport: Transport;
  protocol: Protocol;
  /** The certificate to trust, PEM. */
  ca?: string;
  /** The processes whose CPU time and memory count as the broker's. */
  pids: number[];
  warmUpSeconds: number;
  seconds: number;
}

/** What one run measured. An operation is a delivery, or a client that connects and subscribes. */
export interface Sample {
  perSecond: number;
  brokerMicrosEach: number;
  brokerCpuShare: number;
  generatorCpuShare: number;
  p50Micros: number;
  p99Micros: number;
  maxMicros?: number;
  peakRssMb: number;
  kbPerClient?: number;
}

export type Figure = keyof Sample;

import type { TomlTable } from 'smol-toml';
import type { Figure, Protocol, Sample, Target, Transport } from '../generator/target.js';
import type { Site } from '../site.js';

/** A bound on one of Mercurio's figures with MQTT 3.1.1 clients. A rate must reach it; the rest must stay under. */
export interface Floor {
  figure: Figure;
  bound: number;
  /** Whether `bound` multiplies Mosquitto's figure or stands alone. */
  timesMosquitto: boolean;
  transport: Transport;
}

export interface Load {
  name: string;
  description: string;
  /** The figure that ranks the brokers. */
  headline: Figure;
  floors: Floor[];
  /** It is always run this way, whatever the command asks for. */
  requires?: { protocols: Protocol[]; transport?: Transport };
  /** Runs in the generator's process. */
  run(target: Target): Promise<Sample>;
  /** Tables to add to Mercurio's configuration. May write files and start processes at the site. */
  mercurioConfig?(site: Site): TomlTable | Promise<TomlTable>;
  /** Lines to add to Mosquitto's, likewise. */
  mosquittoConfig?(site: Site): string[] | Promise<string[]>;
  /** Mercurio also runs under each of these names, at a site that was prepared so. */
  setUps?: Record<string, (site: Site) => Promise<void>>;
  /** With this, subscribers use a second broker of the same kind. Gives what bridges the first to its port. */
  bridgeTo?(port: number): Pick<Load, 'mercurioConfig' | 'mosquittoConfig'>;
}

export function timesMosquitto(
  bound: number,
  figure: Figure = 'perSecond',
  transport: Transport = 'tcp',
): Floor {
  return { figure, bound, timesMosquitto: true, transport };
}

export function atMost(bound: number, figure: Figure): Floor {
  return { figure, bound, timesMosquitto: false, transport: 'tcp' };
}

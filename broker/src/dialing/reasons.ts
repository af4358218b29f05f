import type { Connack } from '../mqtt/packet.js';
import type { Properties } from '../mqtt/properties.js';
import { connectReturnCode, isFailure, Reason } from '../mqtt/reason.js';

const REASONS = Object.entries(Reason);

/** Such as `not authorized (0x87)`, followed by what the broker added, quoted. */
export function describeReason(code: number, { reasonString, serverReference }: Properties = {}): string {
  const name = REASONS.find(([, each]) => each === code)?.[0] ?? 'unknownReason';
  const words = name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  const added = [reasonString, serverReference].filter((text) => text !== undefined);
  return [`${words} (0x${code.toString(16)})`, ...added.map((text) => JSON.stringify(text))].join(' ');
}

/** The same for a CONNACK, whose code may be one of MQTT 3. */
export function describeRefusal({ code, properties }: Connack): string {
  if (isFailure(code)) return describeReason(code, properties);
  const reason = REASONS.find(([, each]) => connectReturnCode(each) === code)?.[1];
  return reason === undefined ? `return code ${code}` : describeReason(reason).replace(/\(.*/, `(${code})`);
}

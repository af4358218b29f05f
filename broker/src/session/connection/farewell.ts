import { encodePacket } from '../../mqtt/encode.js';
import { PacketType, type Version } from '../../mqtt/packet.js';
import { NO_PROPERTIES, type Properties } from '../../mqtt/properties.js';
import { CONNACK_REASONS, connectReturnCode, DISCONNECT_REASONS, Reason } from '../../mqtt/reason.js';
import type { Settings } from '../settings.js';

/** The CONNACK that refuses a client, where its version has one for the reason. */
export function refusal(
  reason: number,
  version: Version,
  { redirect }: Settings,
  maxBytes = Infinity,
  reasonString?: string,
): Buffer | undefined {
  const stated = reason === Reason.serverShuttingDown ? Reason.serverUnavailable : reason;
  const code = version === 5 ? CONNACK_REASONS.find((each) => each === stated) : connectReturnCode(stated);
  if (code === undefined) return undefined;
  const isRedirect = reason === Reason.serverMoved || reason === Reason.useAnotherServer;
  const connack = (properties: Properties): Buffer =>
    encodePacket({ type: PacketType.connack, sessionPresent: false, code, properties }, version);
  const full = connack(isRedirect ? { serverReference: redirect?.server_reference } : { reasonString });
  // A property goes before the client's Maximum Packet Size does [MQTT-3.1.2-24].
  return full.length <= maxBytes ? full : connack(NO_PROPERTIES);
}

/** The DISCONNECT for a connected client. A reason that only CONNACK has is a failed login. */
export function dismissal(reason: number, version: Version): Buffer | undefined {
  if (version < 5) return undefined;
  const isLoginFailure = reason === Reason.badUserNameOrPassword || reason === Reason.banned;
  const fallback = isLoginFailure ? Reason.notAuthorized : Reason.unspecifiedError;
  const stated = DISCONNECT_REASONS.includes(reason) ? reason : fallback;
  return encodePacket({ type: PacketType.disconnect, reason: stated, properties: NO_PROPERTIES }, version);
}

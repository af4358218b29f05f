/** MQTT 5 reason codes (section 2.4). MQTT 3 answers are derived from them. */
export const Reason = {
  success: 0x00,
  disconnectWithWill: 0x04,
  noMatchingSubscribers: 0x10,
  noSubscriptionExisted: 0x11,
  continueAuthentication: 0x18,
  reauthenticate: 0x19,
  unspecifiedError: 0x80,
  malformedPacket: 0x81,
  protocolError: 0x82,
  implementationSpecificError: 0x83,
  unsupportedProtocolVersion: 0x84,
  clientIdentifierNotValid: 0x85,
  badUserNameOrPassword: 0x86,
  notAuthorized: 0x87,
  serverUnavailable: 0x88,
  serverBusy: 0x89,
  banned: 0x8a,
  serverShuttingDown: 0x8b,
  badAuthenticationMethod: 0x8c,
  keepAliveTimeout: 0x8d,
  sessionTakenOver: 0x8e,
  topicFilterInvalid: 0x8f,
  topicNameInvalid: 0x90,
  packetIdentifierInUse: 0x91,
  packetIdentifierNotFound: 0x92,
  receiveMaximumExceeded: 0x93,
  topicAliasInvalid: 0x94,
  packetTooLarge: 0x95,
  messageRateTooHigh: 0x96,
  quotaExceeded: 0x97,
  administrativeAction: 0x98,
  payloadFormatInvalid: 0x99,
  retainNotSupported: 0x9a,
  qosNotSupported: 0x9b,
  useAnotherServer: 0x9c,
  serverMoved: 0x9d,
  sharedSubscriptionsNotSupported: 0x9e,
  connectionRateExceeded: 0x9f,
  maximumConnectTime: 0xa0,
  subscriptionIdentifiersNotSupported: 0xa1,
  wildcardSubscriptionsNotSupported: 0xa2,
} as const;

export const DISCONNECT_REASONS = [
  0x00, 0x04, 0x80, 0x81, 0x82, 0x83, 0x87, 0x89, 0x8b, 0x8c, 0x8d, 0x8e, 0x8f, 0x90, 0x93, 0x94, 0x95, 0x96,
  0x97, 0x98, 0x99, 0x9a, 0x9b, 0x9c, 0x9d, 0x9e, 0x9f, 0xa0, 0xa1, 0xa2,
];

export const CONNACK_REASONS = [
  0x00, 0x80, 0x81, 0x82, 0x83, 0x84, 0x85, 0x86, 0x87, 0x88, 0x89, 0x8a, 0x8c, 0x90, 0x95, 0x97, 0x99, 0x9a,
  0x9b, 0x9c, 0x9d, 0x9f,
];

export function isFailure(reason: number): boolean {
  return reason >= Reason.unspecifiedError;
}

/** The MQTT 3 CONNACK return code for a reason, or undefined where MQTT 3 only closes the connection. */
export function connectReturnCode(reason: number): number | undefined {
  switch (reason) {
    case Reason.success:
      return 0;
    case Reason.unsupportedProtocolVersion:
      return 1;
    case Reason.clientIdentifierNotValid:
      return 2;
    case Reason.serverUnavailable:
    case Reason.serverBusy:
    case Reason.quotaExceeded:
    case Reason.useAnotherServer:
    case Reason.serverMoved:
    case Reason.retainNotSupported:
    case Reason.qosNotSupported:
      return 3;
    case Reason.badUserNameOrPassword:
      return 4;
    case Reason.notAuthorized:
    case Reason.banned:
      return 5;
    default:
      return undefined;
  }
}

/** A fault that ends one connection, with the reason code that its peer is told. */
export class ProtocolError extends Error {
  override readonly name = 'ProtocolError';
  readonly reason: number;
  /** Words for the client, in a CONNACK that refuses it. */
  readonly reasonString: string | undefined;

  constructor(reason: number, problem: string, reasonString?: string) {
    super(problem);
    this.reason = reason;
    this.reasonString = reasonString;
  }
}

export function malformed(problem: string): ProtocolError {
  return new ProtocolError(Reason.malformedPacket, problem);
}

export function violation(problem: string): ProtocolError {
  return new ProtocolError(Reason.protocolError, problem);
}

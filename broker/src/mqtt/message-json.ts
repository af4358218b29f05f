import { isUtf8 } from 'node:buffer';
import type { PublishFrame } from './publish-frame.js';

export interface MessageJson {
  topic: string;
  qos: number;
  retain: boolean;
  expiresIn: number | null;
  payload?: string;
  payloadBase64?: string;
  properties: {
    payloadFormatIndicator?: number | undefined;
    contentType?: string | undefined;
    responseTopic?: string | undefined;
    correlationDataBase64?: string | undefined;
    userProperties?: [name: string, value: string][] | undefined;
  };
}

/** The text of the first bytes of a payload, less any character that the cut splits. Null unless it is UTF-8. */
export function textOfStart(payload: Buffer, maxBytes: number): string | null {
  let end = Math.min(payload.length, maxBytes);
  for (let steps = 0; steps < 3 && ((payload[end] ?? 0) & 0xc0) === 0x80; steps++) end--;
  const start = payload.subarray(0, end);
  return isUtf8(start) ? start.toString() : null;
}

/** The one form in which commands and `mercurioctl sub --json` show a message. */
export function messageJson(message: PublishFrame, maxPayloadBytes = Infinity): MessageJson {
  const { topic, payload, qos, retain } = message;
  const { correlationData, messageExpiryInterval, userProperties, ...others } = message.decodeProperties();
  const { payloadFormatIndicator, contentType, responseTopic } = others;
  const text = textOfStart(payload, maxPayloadBytes);
  return {
    topic,
    qos,
    retain,
    expiresIn: messageExpiryInterval ?? null,
    ...(text === null
      ? { payloadBase64: payload.subarray(0, maxPayloadBytes).toString('base64') }
      : { payload: text }),
    properties: {
      payloadFormatIndicator,
      contentType,
      responseTopic,
      correlationDataBase64: correlationData?.toString('base64'),
      userProperties: userProperties?.map(([name, value]) => [name, value]),
    },
  };
}

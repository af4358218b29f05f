import { type BridgeSettings, clientIdOf, notificationTopicOf } from '../config/sections/bridges.js';
import { type Connect, PacketType } from '../mqtt/packet.js';
import { NO_PROPERTIES, type Properties } from '../mqtt/properties.js';

/** Where the remote broker is told the state of the bridge, if it is. */
export function remoteNotificationTopic(settings: BridgeSettings): string | undefined {
  return settings.notifications && !settings.notifications_local_only
    ? notificationTopicOf(settings)
    : undefined;
}

/** `announced` are this broker's limits and its id, which only MQTT 5 carries. */
export function connectPacket(
  settings: BridgeSettings,
  password: string | undefined,
  announced: Properties,
): Connect {
  const version = settings.protocol_version === 'mqttv5' ? 5 : 4;
  const topic = remoteNotificationTopic(settings);
  const down = { payload: Buffer.from('0'), qos: 0, retain: true, properties: NO_PROPERTIES };
  return {
    type: PacketType.connect,
    version,
    bridge: version === 4,
    cleanStart: settings.clean_start || (version === 4 && settings.session_expiry === 0),
    keepAliveSeconds: settings.keepalive,
    clientId: clientIdOf(settings),
    will: topic === undefined ? undefined : { ...down, topic },
    username: settings.username,
    password: password === undefined ? undefined : Buffer.from(password),
    properties: { ...announced, sessionExpiryInterval: settings.session_expiry },
  };
}

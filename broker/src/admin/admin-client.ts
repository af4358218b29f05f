import { ADMIN_REALM, DEFAULT_VHOST } from '../session/access.js';
import type { ListenerSettings } from '../session/settings.js';
import type { Peer } from '../session/transport.js';
import { MAX_REQUEST_BYTES } from './names.js';

/** Limits of its own, so that those set for devices cannot lock an administrator out. */
export const ADMIN_LISTENER: ListenerSettings = {
  name: ADMIN_REALM,
  mount_point: '',
  max_packet_size: MAX_REQUEST_BYTES,
  max_connect_packet_size: 256 * 1024,
  connect_timeout: 10,
  max_inflight: 20,
  use_username_as_clientid: false,
};

/** A client that needs no login: one on the admin socket, or one that a command runs in the process. */
export class AdminPeer implements Peer {
  readonly address = undefined;
  readonly port = undefined;
  readonly acceptedAtMs: number = performance.now();
  /** Undefined for a local user who may not administer the broker. */
  readonly administrator: string | undefined;
  readonly vhost: string;

  constructor(administrator: string | undefined, vhost: string = DEFAULT_VHOST) {
    this.administrator = administrator;
    this.vhost = vhost;
  }
}

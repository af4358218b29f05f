import type { ShareStrategy } from '../routing/share-group.js';

/** The `[server]` options that sessions obey, under their TOML names. Times are in seconds. */
export interface Settings {
  readonly max_queued_messages: number;
  readonly max_queued_qos0_messages: number;
  readonly max_queued_bytes: number;
  readonly max_memory_bytes?: number | undefined;
  readonly shared_subscription_strategy: ShareStrategy;
  readonly shared_subscription_redelivery: 'session_end' | 'disconnect';
  readonly queue_overflow: 'drop_newest' | 'drop_oldest';
  readonly receive_maximum: number;
  readonly max_topic_alias: number;
  readonly max_qos: number;
  readonly retain_available: boolean;
  readonly write_timeout: number;
  readonly allow_zero_length_clientid: boolean;
  readonly auto_id_prefix: string;
  readonly clientid_prefixes: readonly string[];
  readonly persistent_client_expiration?: number | undefined;
  readonly max_session_expiry: number | 'unlimited';
  readonly max_sessions?: number | undefined;
  readonly max_retained_messages?: number | undefined;
  readonly max_publish_rate?: number | undefined;
  readonly publish_rate_burst?: number | undefined;
  readonly max_publish_bytes_rate?: number | undefined;
  readonly publish_bytes_burst?: number | undefined;
  readonly publish_rate_grace?: number | undefined;
  readonly upgrade_outgoing_qos: boolean;
  readonly max_subscriptions: number;
  readonly max_topic_filter_length: number;
  readonly check_retain_source: boolean;
  readonly send_topic_aliases: boolean;
  readonly response_information?: string | undefined;
  readonly redirect?: { readonly server_reference: string; readonly permanent: boolean } | undefined;
}

/** What holds for the clients of one listener, with the server's values filled in. */
export interface ListenerSettings {
  /** Stable across restarts, because sessions are stored with it. */
  readonly name: string;
  /** Empty for none. */
  readonly mount_point: string;
  readonly max_packet_size: number;
  readonly max_connect_packet_size: number;
  readonly connect_timeout: number;
  readonly max_inflight: number;
  readonly max_keepalive?: number | undefined;
  readonly use_username_as_clientid: boolean;
}

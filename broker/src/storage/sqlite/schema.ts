/** Marks a file as ours: "MQTT". */
export const APPLICATION_ID = 0x4d51_5454;

/** Each takes the schema to the next version. One that has been released never changes. */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE mercurio_state (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    database_id TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    taken_at_ms INTEGER NOT NULL,
    batch INTEGER NOT NULL,
    last_id INTEGER NOT NULL
  ) STRICT;
  INSERT INTO mercurio_state VALUES (1, lower(hex(randomblob(16))), 0, 0, 0, 0);
  CREATE TABLE mercurio_documents (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL
  ) STRICT;
  CREATE TABLE mercurio_publishers (
    id INTEGER PRIMARY KEY,
    principal TEXT NOT NULL
  ) STRICT;
  CREATE TABLE mercurio_messages (
    id INTEGER PRIMARY KEY,
    publisher_id INTEGER,
    qos INTEGER NOT NULL,
    retain INTEGER NOT NULL,
    expires_at_ms INTEGER,
    topic_length INTEGER NOT NULL,
    properties_length INTEGER NOT NULL,
    body BLOB NOT NULL
  ) STRICT;
  CREATE TABLE mercurio_sessions (
    id INTEGER PRIMARY KEY,
    principal TEXT NOT NULL,
    expiry_seconds INTEGER NOT NULL,
    disconnected_at_ms INTEGER,
    receipts TEXT
  ) STRICT;
  CREATE TABLE mercurio_subscriptions (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    filter TEXT NOT NULL,
    qos INTEGER NOT NULL,
    no_local INTEGER NOT NULL,
    retain_as_published INTEGER NOT NULL,
    identifier INTEGER,
    replaying INTEGER NOT NULL
  ) STRICT;
  CREATE TABLE mercurio_deliveries (
    id INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL,
    message_id INTEGER NOT NULL,
    qos INTEGER NOT NULL,
    retain INTEGER NOT NULL,
    packet_id INTEGER NOT NULL,
    stage INTEGER NOT NULL,
    identifiers TEXT,
    share TEXT
  ) STRICT;
  CREATE TABLE mercurio_retained (
    id INTEGER PRIMARY KEY,
    vhost TEXT NOT NULL
  ) STRICT;
  CREATE TABLE mercurio_wills (
    id INTEGER PRIMARY KEY,
    principal TEXT NOT NULL,
    message_id INTEGER NOT NULL,
    delay_seconds INTEGER NOT NULL,
    keep_alive_seconds INTEGER NOT NULL,
    due_at_ms INTEGER
  ) STRICT;
  `,
];

/** Bytes: a string that holds one to a character, or an array of them. */
export type Binary = string | Uint8Array;

export type Value = number | Binary | null;
export type ColumnType = 'integer' | 'text' | 'bytes';

/** Longer values of a `bytes` column are read as arrays, shorter ones as strings. */
export const MAX_BINARY_STRING_BYTES = 4096;

/** What every backend stores. Flags are 0 or 1, and times are Unix milliseconds. */
export interface Rows {
  documents: [id: number, kind: string, key: string, value: string];
  publishers: [id: number, principalJson: string];
  messages: [
    id: number,
    publisherId: number | null,
    qos: number,
    retain: number,
    expiresAtMs: number | null,
    topicLength: number,
    propertiesLength: number,
    body: Binary,
  ];
  sessions: [
    id: number,
    principalJson: string,
    expirySeconds: number,
    disconnectedAtMs: number | null,
    receiptsJson: string | null,
  ];
  subscriptions: [
    id: number,
    sessionId: number,
    filter: string,
    qos: number,
    noLocal: number,
    retainAsPublished: number,
    identifier: number | null,
    replaying: number,
  ];
  /** A session's deliveries are in the order of their ids. */
  deliveries: [
    id: number,
    sessionId: number,
    messageId: number,
    qos: number,
    retain: number,
    packetId: number,
    stage: number,
    identifiersJson: string | null,
    share: string | null,
  ];
  retained: [messageId: number, vhost: string];
  wills: [
    id: number,
    principalJson: string,
    messageId: number,
    delaySeconds: number,
    keepAliveSeconds: number,
    dueAtMs: number | null,
  ];
}

export type Table = keyof Rows;
export type Row = Rows[Table];

/** The columns of each `mercurio_<table>`, in the order of its row. */
export const COLUMNS: Readonly<Record<Table, Readonly<Record<string, ColumnType>>>> = {
  documents: { id: 'integer', kind: 'text', key: 'text', value: 'text' },
  publishers: { id: 'integer', principal: 'text' },
  messages: {
    id: 'integer',
    publisher_id: 'integer',
    qos: 'integer',
    retain: 'integer',
    expires_at_ms: 'integer',
    topic_length: 'integer',
    properties_length: 'integer',
    body: 'bytes',
  },
  sessions: {
    id: 'integer',
    principal: 'text',
    expiry_seconds: 'integer',
    disconnected_at_ms: 'integer',
    receipts: 'text',
  },
  subscriptions: {
    id: 'integer',
    session_id: 'integer',
    filter: 'text',
    qos: 'integer',
    no_local: 'integer',
    retain_as_published: 'integer',
    identifier: 'integer',
    replaying: 'integer',
  },
  deliveries: {
    id: 'integer',
    session_id: 'integer',
    message_id: 'integer',
    qos: 'integer',
    retain: 'integer',
    packet_id: 'integer',
    stage: 'integer',
    identifiers: 'text',
    share: 'text',
  },
  retained: { id: 'integer', vhost: 'text' },
  wills: {
    id: 'integer',
    principal: 'text',
    message_id: 'integer',
    delay_seconds: 'integer',
    keep_alive_seconds: 'integer',
    due_at_ms: 'integer',
  },
};

export const TABLES = Object.keys(COLUMNS) as readonly Table[];

/** No id is in more than one of the lists. */
export interface TableChanges<Each extends Row = Row> {
  readonly inserted: Each[];
  /** Rows that may or may not exist. */
  readonly upserted: Each[];
  readonly deleted: number[];
}

export type RowChanges = { readonly [Name in Table]: TableChanges<Rows[Name]> };

export function noChanges(): RowChanges {
  const changes: Partial<Record<Table, TableChanges>> = {};
  for (const table of TABLES) changes[table] = { inserted: [], upserted: [], deleted: [] };
  return changes as RowChanges;
}

export function countRows(changes: RowChanges): number {
  let count = 0;
  for (const table of TABLES) {
    const { inserted, upserted, deleted } = changes[table];
    count += inserted.length + upserted.length + deleted.length;
  }
  return count;
}

export function toBinary(bytes: Buffer): Binary {
  return bytes.length > MAX_BINARY_STRING_BYTES ? bytes : bytes.toString('latin1');
}

export function toBuffer(binary: Binary): Buffer {
  if (typeof binary === 'string') return Buffer.from(binary, 'latin1');
  return Buffer.from(binary.buffer, binary.byteOffset, binary.length);
}

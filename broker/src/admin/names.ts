export const DEFAULT_ADMIN_SOCKET = '/run/mercurio/admin.sock';
export const DEFAULT_ADMIN_GROUP = 'mercurio';

export const BROKER_TOPIC = '$CONTROL/broker/v1';
export const DYNSEC_TOPIC = '$CONTROL/dynamic-security/v1';

export const ADMINISTRATOR_TAG = 'administrator';

/** The largest request, which is an import of definitions. */
export const MAX_REQUEST_BYTES = 64 * 1_048_576;
export const MAX_PAGE_SIZE = 1000;

/** The options of `[server]` that concern logins and access checks. */
export const accessOptions = {};

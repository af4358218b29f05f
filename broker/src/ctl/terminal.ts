/** Writes control characters as `\uXXXX`, so that text from the network cannot drive a terminal. It leaves JSON valid. */
export function escapeControls(text: string, kept = ''): string {
  return text.replace(/\p{Cc}/gu, (control) =>
    kept.includes(control) ? control : `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

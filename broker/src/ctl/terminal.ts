/** Controls, and the characters that reorder a line or start a new one. */
const UNSAFE_CHARACTERS = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** Writes such characters as `\uXXXX`, so that text from the network cannot drive a terminal. It leaves JSON valid. */
export function escapeControls(text: string, kept = ''): string {
  return text.replace(UNSAFE_CHARACTERS, (control) =>
    kept.includes(control) ? control : `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Waits for a slow reader. One that has had enough, such as `head`, ends the command and is no fault. */
export function print(output: string | Buffer): Promise<void> {
  return new Promise((resolve, reject) => {
    if (process.stdout.listenerCount('error') === 0) process.stdout.on('error', () => {});
    process.stdout.write(output, (error?: NodeJS.ErrnoException | null) => {
      if (error?.code === 'EPIPE') process.exit(0);
      if (error) reject(error);
      else resolve();
    });
  });
}

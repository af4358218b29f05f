export interface Writer {
  flushIsDue: boolean;
  flush(): void;
}

const due: Writer[] = [];

function flushAll(): void {
  for (const writer of due) {
    writer.flushIsDue = false;
    writer.flush();
  }
  due.length = 0;
}

/** However often it is asked, a writer flushes once, after this turn's reads. */
export function flushAfterReads(writer: Writer): void {
  if (writer.flushIsDue) return;
  writer.flushIsDue = true;
  if (due.push(writer) === 1) setImmediate(flushAll);
}

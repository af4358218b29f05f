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

/** Each millisecond, takes the steps that have come due. */
export function pace(perSecond: number, step: (turn: number) => void): NodeJS.Timeout {
  const startedAtMs = performance.now();
  let turn = 0;
  return setInterval(() => {
    const due = ((performance.now() - startedAtMs) / 1000) * perSecond;
    while (turn < due) step(turn++);
  }, 1);
}

// The generator's process. Each run gets its own, so no run inherits another's heap or compiled code.
import type { Sample, Target } from './generator/target.js';
import { loadNamed } from './loads/index.js';

export interface Job {
  load: string;
  target: Target;
}

export type Outcome = { sample: Sample } | { fault: string };

const job: Job = JSON.parse(process.argv[2] ?? '');
const outcome: Outcome = await loadNamed(job.load)
  .run(job.target)
  .then(
    (sample) => ({ sample }),
    (error: Error) => ({ fault: error.message }),
  );
console.log(JSON.stringify(outcome));

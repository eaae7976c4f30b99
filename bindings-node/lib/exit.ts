// What the end of the process, or of a worker, means for the runs that are under way.

import { isMainThread } from 'node:worker_threads';

import { failureOf } from './calls';
import { context, markSignalHandlers } from './context';
import { type Failure, native } from './native';
import type { HeldRun } from './run';

const NEVER_SETTLED = "the work's promise never settled, and Node had nothing left to do";
/** An exit this soon after an uncaught exception is that exception's doing, whatever its code. */
const SURVIVAL_MS = 1000;

export const underWay = new Set<HeldRun>();
let isWatching = false;
let hasDrained = false;
let uncaught: { thrown: unknown; timer: NodeJS.Timeout } | undefined;

export function watchExit(): void {
  if (isWatching) return;
  isWatching = true;
  process.on('beforeExit', () => (hasDrained = true));
  process.on('uncaughtExceptionMonitor', noteUncaught);
  process.on('exit', exiting);
  if (isMainThread) markSignalHandlers();
  else native.releaseWithWorker();
}

function noteUncaught(thrown: unknown): void {
  clearTimeout(uncaught?.timer);
  uncaught = { thrown, timer: setTimeout(() => (uncaught = undefined), SURVIVAL_MS).unref() };
}

function exiting(code: number): void {
  for (const run of underWay) run.exit(Number(code), failureAtExit(run));
  native.settle();
}

function failureAtExit(run: HeldRun): Failure | undefined {
  const { runs, own } = context();
  if (uncaught) return failureOf(uncaught.thrown);
  if (run.task === undefined || own.includes(run)) return undefined;
  if (runs.includes(run)) return { message: native.EXIT_IN_SIGNAL_HANDLER };
  return { message: hasDrained ? NEVER_SETTLED : native.EXIT_OF_OTHER_WORK };
}

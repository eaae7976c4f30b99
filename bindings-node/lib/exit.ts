// What the end of the process, or of a worker, means for the runs that are under way.

import { isMainThread } from 'node:worker_threads';

import { failureOf } from './calls';
import { context, markSignalHandlers } from './context';
import { type Failure, native } from './native';
import type { HeldRun } from './run';

const NEVER_SETTLED = "the work's promise never settled, and Node had nothing left to do";
/** An exit this soon after an uncaught exception is that exception's doing, whatever its code. */
const SURVIVAL_MS = 1000;
const REJECTION = 'unhandledRejection';

export const underWay = new Set<HeldRun>();
/** Such a run's exit is never its own, since the handler runs in the context of what threw. */
const uncaughtInside = new WeakMap<HeldRun, Failure>();
let isWatching = false;
let hasDrained = false;
let uncaught: { failure: Failure; timer: NodeJS.Timeout } | undefined;

export function watchExit(): void {
  if (isWatching) return;
  isWatching = true;
  process.on('beforeExit', () => (hasDrained = true));
  process.on('uncaughtExceptionMonitor', noteUncaught);
  process.on('exit', exiting);
  monitorRejections();
  if (isMainThread) markSignalHandlers();
  else native.releaseWithWorker();
}

/**
 * Node has no monitor for a rejection that goes to the program's `unhandledRejection` handler.
 * A listener also keeps the process from dying of one, so ours is there only beside the program's.
 */
function monitorRejections(): void {
  const events: NodeJS.EventEmitter = process;
  const listeners = () => events.listenerCount(REJECTION);
  if (listeners() > 0) events.prependListener(REJECTION, noteUncaught);
  events.on('newListener', (event: unknown, listener: unknown) => {
    const isFirst = event === REJECTION && listener !== noteUncaught && listeners() === 0;
    if (isFirst) events.on(REJECTION, noteUncaught);
  });
  events.on('removeListener', (event: unknown) => {
    if (event === REJECTION && listeners() === 1) events.off(REJECTION, noteUncaught);
  });
}

function noteUncaught(thrown: unknown): void {
  const failure = failureOf(thrown);
  for (const run of context().runs) uncaughtInside.set(run, failure);
  clearTimeout(uncaught?.timer);
  uncaught = { failure, timer: setTimeout(() => (uncaught = undefined), SURVIVAL_MS).unref() };
}

function exiting(code: number): void {
  for (const run of underWay) run.exit(Number(code), failureAtExit(run));
  native.settle();
}

function failureAtExit(run: HeldRun): Failure | undefined {
  const { runs, own } = context();
  const thrown = uncaught?.failure ?? uncaughtInside.get(run);
  if (thrown) return thrown;
  if (run.task === undefined || own.includes(run)) return undefined;
  if (runs.includes(run)) return { message: native.EXIT_IN_SIGNAL_HANDLER };
  return { message: hasDrained ? NEVER_SETTLED : native.EXIT_OF_OTHER_WORK };
}

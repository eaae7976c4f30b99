// Whose code is running.

import { AsyncLocalStorage } from 'node:async_hooks';

import type { HeldRun } from './run';

interface Context {
  /** The runs whose work started this code, outermost first. */
  runs: readonly HeldRun[];
  /** Those of them that have no signal handler between their work and this code. */
  own: readonly HeldRun[];
}

const NONE: Context = { runs: [], own: [] };
const storage = new AsyncLocalStorage<Context>();

export function context(): Context {
  return storage.getStore() ?? NONE;
}

export function inherited(name: string): HeldRun | undefined {
  return context().runs.findLast((run) => run.name === name && run.isUnderWay());
}

export function inside<T>(run: HeldRun, work: () => T): T {
  // A run that starts its successor must not pass on a list that grows for ever.
  const extend = (runs: readonly HeldRun[]) => [...runs.filter((it) => it.isUnderWay()), run];
  const { runs, own } = context();
  return storage.run({ runs: extend(runs), own: extend(own) }, work);
}

/**
 * Node calls a signal's handlers in the context in which the first one was added. If that is some
 * work's, a handler's `process.exit(0)` would pass for the work's own. Node's listener for
 * `newListener` is what takes the context, so one listener goes before it and one after.
 */
export function markSignalHandlers(): void {
  let outer: Context | undefined;
  const events: NodeJS.EventEmitter = process;
  events.prependListener('newListener', (event: unknown) => {
    const isSignal = typeof event === 'string' && event.startsWith('SIG');
    outer = isSignal ? storage.getStore() : undefined;
    if (outer) storage.enterWith({ runs: outer.runs, own: [] });
  });
  events.on('newListener', () => {
    if (outer) storage.enterWith(outer);
  });
}

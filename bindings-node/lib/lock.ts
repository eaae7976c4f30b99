// Holding a lock for a piece of work, or for the life of the process.

import { checked, checkName, checkOptions, failureOf, given } from './calls';
import { inherited, inside } from './context';
import { InvalidArgumentError } from './errors';
import { underWay, watchExit } from './exit';
import { native, type NativeRun } from './native';
import type { RunOptions } from './option-types';
import { HeldRun, type Run } from './run';
import { build, type Status } from './status';
import { finish } from './unfinished';

/** The options of every way to take a lock. */
export interface Options extends RunOptions {
  /** Cancels the wait, and the call rejects with its reason. Work that has begun goes on. */
  signal?: AbortSignal | undefined;
}

export interface WithLockOptions<B = undefined> extends Options {
  /** Called in place of the work if the run is refused. */
  onBusy?: ((status: Status) => B | PromiseLike<B>) | undefined;
}

const instances = new Map<string, HeldRun>();
let tasks = 0;

/**
 * Runs `work` under the job's lock, and resolves to its value. If the run is refused, it resolves
 * to `onBusy`'s value, or to `undefined`.
 */
export async function withLock<T, B = undefined>(
  name: string,
  work: (run: Run) => T | PromiseLike<T>,
  options: WithLockOptions<B> = {},
): Promise<T | NoInfer<B>> {
  if (typeof options === 'function') {
    throw new InvalidArgumentError('the options come last: withLock(name, work, options)');
  }
  checkOptions(options);
  const { onBusy, ...others } = options;
  if (typeof work !== 'function' || typeof (onBusy ?? work) !== 'function') {
    throw new InvalidArgumentError('work and onBusy must be functions: pass f, not f()');
  }
  // Inside its own run it is the same task, which the core never lets wait for itself.
  const task = inherited(name)?.task ?? ++tasks;
  const request = new native.Run();
  const refusal = await acquire(request, name, others, task);
  if (refusal) return onBusy?.(refusal) as B;
  if (others.signal?.aborted) {
    await checked(request.retract());
    others.signal.throwIfAborted();
  }
  request.begin();
  return perform(new HeldRun(request, name, task), work);
}

async function perform<T>(run: HeldRun, work: (run: Run) => T | PromiseLike<T>): Promise<T> {
  let value: T;
  underWay.add(run);
  try {
    // A thenable such as a query builder starts when it is awaited, so that is inside too.
    value = await inside(run, async () => await work(run));
    await inside(run, () => finish(value));
  } catch (thrown) {
    underWay.delete(run);
    await run.end(failureOf(thrown));
    throw thrown;
  }
  underWay.delete(run);
  await run.end();
  return value;
}

/** Takes the job's lock until the process ends. If refused, it warns and resolves to false. */
export async function singleInstance(name: string, options: Options = {}): Promise<boolean> {
  checkOptions(options);
  const request = new native.Run();
  if (await acquire(request, name, options)) return false;
  if (instances.get(name)?.isUnderWay()) {
    // This frees the request's thread. The lock is the process's, and stays.
    await checked(request.retract());
  } else {
    const run = new HeldRun(request, name, undefined);
    instances.set(name, run);
    underWay.add(run);
  }
  return true;
}

/** The run of this job whose work is, or has started, the caller. Else its `singleInstance`. */
export function current(name: string): Run | undefined {
  return inherited(checkName(name)) ?? instances.get(name);
}

/** Resolves to nothing when the lock is won, and to the job's status if the run is refused. */
async function acquire(request: NativeRun, name: string, options: Options, task?: number) {
  const { signal, ...others } = options;
  if (signal && typeof signal.throwIfAborted !== 'function') {
    throw new InvalidArgumentError('invalid signal: expected an AbortSignal');
  }
  signal?.throwIfAborted();
  watchExit();
  const giveUp = () => request.giveUp();
  signal?.addEventListener('abort', giveUp);
  try {
    const answer = await checked(request.acquire(checkName(name), given(others), task));
    if (answer === 'won') return undefined;
    signal?.throwIfAborted();
    if (answer === null) throw new Error('the wait for the lock was cut short by an exit');
    return build<Status>(answer);
  } finally {
    signal?.removeEventListener('abort', giveUp);
  }
}

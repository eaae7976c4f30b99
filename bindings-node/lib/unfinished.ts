// Values that stand for work which is still going on, or has yet to begin.

import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { types } from 'node:util';

import { InvalidArgumentError } from './errors';
import { native } from './native';

/** Waits for such work, and rejects if it fails or could only run after the release. */
export async function finish(value: unknown): Promise<void> {
  if (types.isGeneratorObject(value)) {
    throw new InvalidArgumentError(native.DEFERRED_WORK);
  } else if (Array.isArray(value) && value.some(types.isPromise)) {
    // The first rejection must not release the lock while the others are at work.
    await Promise.allSettled(value);
    await Promise.all(value);
  } else if (isChildProcess(value)) {
    if ((value.exitCode ?? value.signalCode) === null) await once(value, 'exit');
    const ending = value.exitCode ?? value.signalCode;
    if (ending !== 0) throw new Error(`${value.spawnfile} ended with ${ending}`);
  }
}

/** `instanceof` would load `child_process` into programs that have no use for it. */
function isChildProcess(value: unknown): value is ChildProcess {
  return typeof value === 'object' && value?.constructor?.name === 'ChildProcess';
}

// Values that stand for work which is still going on, or has yet to begin.

import type { ChildProcess } from 'node:child_process';
import { EventEmitter } from 'node:events';
import { types } from 'node:util';
import { Worker } from 'node:worker_threads';

import { InvalidArgumentError } from './errors';
import { native } from './native';

const STILL_PIPING =
  'the work returned a stream that is still being piped: await pipeline from node:stream/promises';

/** Waits for such work, and rejects if it fails or could only run after the release. */
export async function finish(value: unknown): Promise<void> {
  if (types.isGeneratorObject(value)) throw new InvalidArgumentError(native.DEFERRED_WORK);
  const pieces: unknown[] = Array.isArray(value) ? value : [value];
  const endings = pieces.filter(mayBeWork).map(endingOf);
  // The first rejection must not release the lock while the others are at work.
  for (const ending of await Promise.allSettled(endings)) {
    if (ending.status === 'rejected') throw ending.reason;
  }
}

function mayBeWork(piece: unknown): piece is EventEmitter | PromiseLike<unknown> {
  return piece instanceof EventEmitter || typeof (piece as Promise<void>)?.then === 'function';
}

async function endingOf(piece: EventEmitter | PromiseLike<unknown>): Promise<void> {
  if ('then' in piece) {
    await piece;
  } else if (isChildProcess(piece)) {
    const ending = piece.exitCode ?? piece.signalCode ?? (await exitOf(piece));
    if (ending !== 0) throw new Error(`${piece.spawnfile} ended with ${ending}`);
  } else if (piece instanceof Worker) {
    const ending = piece.threadId === -1 ? 0 : await exitOf(piece);
    if (ending !== 0) throw new Error(`a worker thread ended with ${ending}`);
  } else if (piece.listenerCount('unpipe') > 0) {
    // Not waited for: a pipe never ends if its source fails, or if the caller is to read from it.
    throw new InvalidArgumentError(STILL_PIPING);
  }
}

/** An error is not yet the end: a child whose `signal` aborts has one at once, and may work on. */
function exitOf(child: EventEmitter): Promise<number | string> {
  return new Promise((resolve, reject) => {
    let failure: Error | undefined;
    const end = (code: number | null, signal: string) =>
      failure ? reject(failure) : resolve(code ?? signal);
    child.on('error', (error: Error) => (failure ??= error));
    // A program that could not be started closes without an exit.
    child.once('exit', end).once('close', end);
  });
}

/** `instanceof` would load `child_process` into programs that have no use for it. */
function isChildProcess(value: EventEmitter): value is ChildProcess {
  return value.constructor.name === 'ChildProcess';
}

import { checked, failureOf } from './calls';
import { LockLostError } from './errors';
import type { Failure, NativeRun } from './native';

const WATCHING_INTERVAL_MS = 250;

/** A run, as its work sees it. Once the run has ended, this holds nothing and does nothing. */
export interface Run {
  /** Aborts when the lock is lost, or `joblock stop` asks. In both cases the run will fail. */
  readonly signal: AbortSignal;
  /** Whether the lock is still ours. */
  readonly held: () => boolean;
  /** Whether `joblock stop` has asked this run to stop. Once it says so, the run will fail. */
  readonly stopRequested: () => boolean;
  /** The record's `run`, in a database a fencing token, unless the run is not recorded. */
  readonly runNumber: () => number | undefined;
  /** Which of the job's `slots` this run has, from 1. */
  readonly slot: () => number;
  /** Makes the run end as failed. A daemon's failure shows at once, until its next checkpoint. */
  readonly fail: (reason: unknown) => Promise<void>;
  /** Records a success and goes on, for a run that never ends. */
  readonly checkpoint: () => Promise<void>;
}

/** @internal */
export class HeldRun implements Run {
  readonly #native: NativeRun;
  #hasEnded = false;
  #controller: AbortController | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    native: NativeRun,
    readonly name: string,
    /** What tells it from the thread's other work. A `singleInstance` has none. */
    readonly task: number | undefined,
  ) {
    this.#native = native;
  }

  // Made when it is first used: `joblock stop` holds its signals back only for work that listens.
  get signal(): AbortSignal {
    if (!this.#controller) {
      const controller = (this.#controller = new AbortController());
      this.#timer = setInterval(() => this.#watch(controller), WATCHING_INTERVAL_MS).unref();
      this.#watch(controller);
    }
    return this.#controller.signal;
  }

  // Bound, for `({ signal, checkpoint }) =>` and `.catch(run.fail)`.
  readonly held = () => this.isUnderWay() && this.#native.held();
  readonly stopRequested = () => this.isUnderWay() && this.#native.stopRequested();
  readonly runNumber = () => this.#native.runNumber() ?? undefined;
  readonly slot = () => this.#native.slot();

  readonly fail = async (reason: unknown) => {
    if (!this.#hasEnded) await checked(this.#native.fail(failureOf(reason)));
  };

  readonly checkpoint = async () => {
    if (!this.#hasEnded) await checked(this.#native.checkpoint());
  };

  isUnderWay(): boolean {
    return !this.#hasEnded && this.#native.isUnderWay();
  }

  async end(failure?: Failure): Promise<void> {
    this.#hasEnded = true;
    clearInterval(this.#timer);
    await checked(this.#native.end(failure));
  }

  exit(code: number, failure?: Failure): void {
    this.#native.exit(code, failure);
  }

  #watch(controller: AbortController): void {
    if (this.#hasEnded) {
      clearInterval(this.#timer);
    } else if (this.#native.isLocked() && !this.held()) {
      controller.abort(new LockLostError(`lost the lock of "${this.name}"`));
    } else if (this.stopRequested()) {
      controller.abort(new DOMException(`"${this.name}" was asked to stop`, 'AbortError'));
    }
    if (controller.signal.aborted) clearInterval(this.#timer);
  }
}

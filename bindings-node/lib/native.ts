// The addon, and its types.

/** A status or a past run. */
export interface Fields {
  json: string;
  times: string[];
}

export interface Problem {
  kind: 'invalid' | 'store' | 'lost' | 'busy';
  message: string;
  errno?: number | null;
}

export type Answer<T> = Promise<{ value: T; problem?: Problem; warnings?: string[] }>;
export type Plain = string | number | boolean | string[];

export interface Given {
  options: Record<string, Plain>;
  storeVariable: string | undefined;
}

export interface Failure {
  class?: string;
  message: string;
  trace?: string;
}

export interface NativeRun {
  /** Answers the status if refused, and null if it was given up. */
  acquire(name: string, given: Given, task?: number): Answer<'won' | Fields | null>;
  giveUp(): void;
  begin(): void;
  retract(): Answer<null>;
  end(failure?: Failure): Answer<null>;
  fail(failure: Failure): Answer<null>;
  checkpoint(): Answer<null>;
  exit(code: number, failure?: Failure): void;
  held(): boolean;
  stopRequested(): boolean;
  isLocked(): boolean;
  isUnderWay(): boolean;
  runNumber(): number | null;
  slot(): number;
}

export interface Calls {
  status: Fields;
  statuses: Fields[];
  history: Fields[];
  output: string | null;
  declare: null;
  forget: boolean;
  pause: Fields[];
  pauseAll: Fields[];
  resume: boolean;
  resumeAll: boolean;
}

interface Addon {
  Run: new () => NativeRun;
  call<C extends keyof Calls>(call: C, name: string, given: Given): Answer<Calls[C]>;
  settle(): void;
  releaseWithWorker(): void;
  VERSION: string;
  DEFERRED_WORK: string;
  EXIT_IN_SIGNAL_HANDLER: string;
  EXIT_OF_OTHER_WORK: string;
}

function load(): Addon {
  const platform = `${process.platform}-${process.arch}`;
  const errors: unknown[] = [];
  // Linux has two C libraries, and the build for the other one does not load.
  for (const file of [`${platform}.node`, `${platform}-musl.node`]) {
    try {
      // eslint-disable-next-line @typescript-eslint/no-require-imports
      return require(`../prebuilds/${file}`) as Addon;
    } catch (error) {
      errors.push(error);
    }
  }
  const cure = 'run `make node` in its source on this machine, and install that tarball';
  throw new AggregateError(errors, `joblock has no binary that loads on ${platform}: ${cure}`);
}

export const native = load();

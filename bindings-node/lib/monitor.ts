// The calls that take no lock for any work.

import { checked, checkName, given } from './calls';
import { type Calls, native } from './native';
import type { DeclareOptions, Duration, LookOptions, PlaceOptions } from './option-types';
import { build, type PastRun, type Status } from './status';

export interface PauseOptions extends PlaceOptions {
  /** The pause ends by itself after this long. The default is an hour. */
  for?: Duration | undefined;
  reason?: string | undefined;
}

export interface OutputOptions extends PlaceOptions {
  /** The run's number. The default is the latest run that has output. */
  run?: number | undefined;
}

function call<C extends keyof Calls>(which: C, name: unknown, options: unknown = {}) {
  return checked(native.call(which, checkName(name), given(options)));
}

/** The status of one job. Looking takes no lock, so it never makes a real run skip. */
export async function status(name: string, options?: LookOptions): Promise<Status> {
  return build<Status>(await call('status', name, options));
}

/** The status of every job in the store. */
export async function statuses(options?: LookOptions): Promise<Status[]> {
  return (await call('statuses', '', options)).map(build<Status>);
}

/** The job's runs that have ended, newest first. */
export async function history(name: string, options?: PlaceOptions): Promise<PastRun[]> {
  return (await call('history', name, options)).map(build<PastRun>);
}

/** What `joblock log` prints, if any output is kept. */
export async function output(name: string, options?: OutputOptions): Promise<string | undefined> {
  return (await call('output', name, options)) ?? undefined;
}

/** Stores the job's schedule and limits, without a run. */
export async function declare(name: string, options?: DeclareOptions): Promise<void> {
  await call('declare', name, options);
}

/** Drops all that is kept of a retired job, and answers whether there was anything. */
export async function forget(name: string, options?: PlaceOptions): Promise<boolean> {
  return call('forget', name, options);
}

/** Has new runs of the job refused for a while, and answers the runs that are still under way. */
export async function pause(name: string, options?: PauseOptions): Promise<Status[]> {
  return (await call('pause', name, options)).map(build<Status>);
}

/** Like `pause`, for every job in the store. */
export async function pauseAll(options?: PauseOptions): Promise<Status[]> {
  return (await call('pauseAll', '', options)).map(build<Status>);
}

/** Ends the job's own pause, and answers whether it had one. */
export async function resume(name: string, options?: PlaceOptions): Promise<boolean> {
  return call('resume', name, options);
}

/** Ends the pause of `pauseAll`, and answers whether there was one. */
export async function resumeAll(options?: PlaceOptions): Promise<boolean> {
  return call('resumeAll', '', options);
}

/** The library's version. */
export function version(): string {
  return native.VERSION;
}

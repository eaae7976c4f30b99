import type { Fields } from './native';

/** A run that has ended. `JSON.stringify` gives what the command prints with `--json`. */
export interface PastRun {
  status: 'complete' | 'failed' | 'crashed';
  run?: number;
  started?: Date;
  finished?: Date;
  host?: string;
  pid?: number;
  exitCode?: number;
  error?: string;
  /** How many runs were refused as busy. */
  skipped: number;
  slot?: number;
}

/** What is known of a job at one moment. `JSON.stringify` gives `joblock status --json`. */
export interface Status extends Omit<PastRun, 'status'> {
  name: string;
  status: PastRun['status'] | 'running' | 'never';
  path: string;
  alerts: ('failed' | 'crashed' | 'stalled' | 'overdue' | 'missed')[];
  /** Why the run that was given this status did not start. */
  refusal?: 'busy' | 'too_soon' | 'paused';
  failures: number;
  failingSince?: Date;
  lastSuccess?: Date;
  firstStarted?: Date;
  stalledAfter?: number;
  overdueAfter?: number;
  paused?: true;
  pausedUntil?: Date;
  pauseReason?: string;
  pausedBy?: string;
  heldBack?: number;
  schedule?: string[];
  grace?: number;
  zone?: string;
  nextDue?: Date;
  missedSince?: Date;
  jobPid?: number;
  holders?: number[];
  marked?: boolean;
  joblock?: number;
}

/** @internal */
export function build<T extends Status | PastRun>({ json, times }: Fields): T {
  const toJSON = () => JSON.parse(json) as Record<string, unknown>;
  const entries = Object.entries(toJSON()).map(([key, value]) => [
    key.replace(/_(.)/g, (_, initial: string) => initial.toUpperCase()),
    times.includes(key) ? new Date(value as string) : value,
  ]);
  return Object.defineProperty(Object.fromEntries(entries), 'toJSON', { value: toJSON }) as T;
}

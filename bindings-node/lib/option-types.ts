// The options' types. Generated from the table of options by `make generate`: do not edit.

/** Seconds, not milliseconds, or text such as `'5m'`. */
export type Duration = number | string;

/** Where the lock is. */
export interface PlaceOptions {
  /**
   * Keep the lock in this directory, or in the database at this URL.
   * A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
   * The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
   * else `/var/lib/joblock` for root and that directory's owner and group, and
   * `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
   */
  store?: string | undefined;
  /**
   * Lock exactly this file or directory, to share it with flock(1) or an older script.
   * Unless its name ends in `.lock` it may be somebody's data, so it is never written.
   */
  path?: string | undefined;
  /**
   * In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
   */
  key?: string | number | bigint | undefined;
}

/** The options of a status. */
export interface LookOptions extends PlaceOptions {
  /**
   * A run older than this is stalled.
   * A run records it for later runs too, until one gives `Infinity`.
   * A status uses it over the record's.
   */
  stalledAfter?: Duration | undefined;
  /**
   * No success for this long is overdue.
   * A run records it for later runs too, until one gives `Infinity`.
   * A status uses it over the record's.
   */
  overdueAfter?: Duration | undefined;
}

/** The options of `declare`. */
export interface DeclareOptions extends LookOptions {
  /**
   * When something starts this job, as a cron expression. It is never joblock that does.
   * Several have `;` between them, or are a list. A tick with no start is missed.
   * It is stored for later runs too, until one gives `none`.
   */
  schedule?: string | readonly string[] | undefined;
  /**
   * A start may be this late before its tick is missed.
   * The default is the stored one, else five minutes.
   */
  grace?: Duration | undefined;
  /**
   * Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
   * The default is the process's, as `date` sees it.
   */
  zone?: string | undefined;
}

/** The options of a run. */
export interface RunOptions extends DeclareOptions {
  /**
   * Wait this long for the holder, or for a pause to end.
   * Zero never blocks, and `Infinity` never gives up.
   * @default 0
   */
  wait?: Duration | undefined;
  /**
   * If the store cannot be used, warn and run the work unlocked.
   * Busy is still busy.
   * @default false
   */
  failOpen?: boolean | undefined;
  /**
   * Run at most once in each period: a duration, or a cron expression.
   * A duration divides a day, or is whole days. Periods follow this host's clock.
   */
  oncePer?: Duration | undefined;
  /**
   * The time that this run was scheduled for, which picks its period.
   * It may be at most five minutes ahead. The default is now.
   */
  at?: Date | number | string | undefined;
  /**
   * Run again in a period whose own run failed or crashed.
   * The work may then be done twice.
   * @default false
   */
  retryFailed?: boolean | undefined;
  /**
   * Let up to this many runs go on at once, from 1 to 1,000.
   * @default 1
   */
  slots?: number | undefined;
  /**
   * Run beside other shared holders, but never beside an ordinary one.
   * A shared run writes no record.
   * @default false
   */
  shared?: boolean | undefined;
  /**
   * Write a record of the run.
   * Without one it only locks: nothing is written or listed.
   * @default true
   */
  record?: boolean | undefined;
}

<?php

// What the joblock extension declares, for editors and static analysers. Do not include this file.
//
// A duration is seconds, text such as '5m', or a DateInterval. INF is for ever.
// A time is Unix seconds, ISO 8601 text, or a DateTimeInterface.
//
// `make generate` writes the options' parameters and their @param tags, from the table of options.

namespace Joblock;

/**
 * Returns $work(), run under the job's lock. If the run is refused, returns $onBusy($status) or null.
 *
 * @template T
 * @template B
 * @param callable(): T $work
 * @param (callable(array<string, mixed>): B)|null $onBusy
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @param float|string|\DateInterval $wait
 *     Wait this long for the holder, or for a pause to end.
 *     Zero never blocks, and INF never gives up.
 * @param bool $failOpen
 *     If the store cannot be used, warn and run the work unlocked.
 *     Busy is still busy.
 * @param float|string|\DateInterval|null $stalledAfter
 *     A run older than this is stalled.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param float|string|\DateInterval|null $overdueAfter
 *     No success for this long is overdue.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param float|string|\DateInterval|null $oncePer
 *     Run at most once in each period: a duration, or a cron expression.
 *     A duration divides a day, or is whole days. Periods follow this host's clock.
 * @param float|string|\DateTimeInterface|null $at
 *     The time that this run was scheduled for, which picks its period.
 *     It may be at most five minutes ahead. The default is now.
 * @param bool $retryFailed
 *     Run again in a period whose own run failed or crashed.
 *     The work may then be done twice.
 * @param int $slots
 *     Let up to this many runs go on at once, from 1 to 1,000.
 * @param bool $shared
 *     Run beside other shared holders, but never beside an ordinary one.
 *     A shared run writes no record.
 * @param bool $record
 *     Write a record of the run.
 *     Without one it only locks: nothing is written or listed.
 * @param string|list<string>|null $schedule
 *     When something starts this job, as a cron expression. It is never joblock that does.
 *     Several have `;` between them, or are a list. A tick with no start is missed.
 *     It is stored for later runs too, until one gives `none`.
 * @param float|string|\DateInterval|null $grace
 *     A start may be this late before its tick is missed.
 *     The default is the stored one, else five minutes.
 * @param string|null $zone
 *     Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
 *     The default is the process's, as `date` sees it.
 * @return T|B|null
 * @throws LockException
 */
function with_lock(
    string $name,
    callable $work,
    ?callable $onBusy = null,
    // The options of a run:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    mixed $wait = 0,
    bool $failOpen = false,
    mixed $stalledAfter = null,
    mixed $overdueAfter = null,
    mixed $oncePer = null,
    mixed $at = null,
    bool $retryFailed = false,
    int $slots = 1,
    bool $shared = false,
    bool $record = true,
    mixed $schedule = null,
    mixed $grace = null,
    ?string $zone = null,
): mixed {
}

/**
 * Takes the job's lock until the request ends. If the run is refused, logs why and returns false.
 *
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @param float|string|\DateInterval $wait
 *     Wait this long for the holder, or for a pause to end.
 *     Zero never blocks, and INF never gives up.
 * @param bool $failOpen
 *     If the store cannot be used, warn and run the work unlocked.
 *     Busy is still busy.
 * @param float|string|\DateInterval|null $stalledAfter
 *     A run older than this is stalled.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param float|string|\DateInterval|null $overdueAfter
 *     No success for this long is overdue.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param float|string|\DateInterval|null $oncePer
 *     Run at most once in each period: a duration, or a cron expression.
 *     A duration divides a day, or is whole days. Periods follow this host's clock.
 * @param float|string|\DateTimeInterface|null $at
 *     The time that this run was scheduled for, which picks its period.
 *     It may be at most five minutes ahead. The default is now.
 * @param bool $retryFailed
 *     Run again in a period whose own run failed or crashed.
 *     The work may then be done twice.
 * @param int $slots
 *     Let up to this many runs go on at once, from 1 to 1,000.
 * @param bool $shared
 *     Run beside other shared holders, but never beside an ordinary one.
 *     A shared run writes no record.
 * @param bool $record
 *     Write a record of the run.
 *     Without one it only locks: nothing is written or listed.
 * @param string|list<string>|null $schedule
 *     When something starts this job, as a cron expression. It is never joblock that does.
 *     Several have `;` between them, or are a list. A tick with no start is missed.
 *     It is stored for later runs too, until one gives `none`.
 * @param float|string|\DateInterval|null $grace
 *     A start may be this late before its tick is missed.
 *     The default is the stored one, else five minutes.
 * @param string|null $zone
 *     Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
 *     The default is the process's, as `date` sees it.
 * @throws LockException
 */
function single_instance(
    string $name,
    // The options of a run:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    mixed $wait = 0,
    bool $failOpen = false,
    mixed $stalledAfter = null,
    mixed $overdueAfter = null,
    mixed $oncePer = null,
    mixed $at = null,
    bool $retryFailed = false,
    int $slots = 1,
    bool $shared = false,
    bool $record = true,
    mixed $schedule = null,
    mixed $grace = null,
    ?string $zone = null,
): bool {
}

/**
 * After daemonising, makes this process the holder of a single_instance lock, or returns false.
 *
 * @throws LockException
 */
function adopt(string $name): bool
{
}

/**
 * If this request's latest try for a lock was refused, the job's status at that moment. Its key
 * `refusal` is 'busy', 'too_soon' or 'paused'.
 *
 * @return array<string, mixed>|null
 */
function last_refusal(): ?array
{
}

/**
 * Whether a look shows that a run would be refused, which is then counted as that run would be.
 *
 * @internal For the Laravel package.
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @param float|string|\DateInterval $wait
 *     Wait this long for the holder, or for a pause to end.
 *     Zero never blocks, and INF never gives up.
 * @param bool $failOpen
 *     If the store cannot be used, warn and run the work unlocked.
 *     Busy is still busy.
 * @param float|string|\DateInterval|null $stalledAfter
 *     A run older than this is stalled.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param float|string|\DateInterval|null $overdueAfter
 *     No success for this long is overdue.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param float|string|\DateInterval|null $oncePer
 *     Run at most once in each period: a duration, or a cron expression.
 *     A duration divides a day, or is whole days. Periods follow this host's clock.
 * @param float|string|\DateTimeInterface|null $at
 *     The time that this run was scheduled for, which picks its period.
 *     It may be at most five minutes ahead. The default is now.
 * @param bool $retryFailed
 *     Run again in a period whose own run failed or crashed.
 *     The work may then be done twice.
 * @param int $slots
 *     Let up to this many runs go on at once, from 1 to 1,000.
 * @param bool $shared
 *     Run beside other shared holders, but never beside an ordinary one.
 *     A shared run writes no record.
 * @param bool $record
 *     Write a record of the run.
 *     Without one it only locks: nothing is written or listed.
 * @param string|list<string>|null $schedule
 *     When something starts this job, as a cron expression. It is never joblock that does.
 *     Several have `;` between them, or are a list. A tick with no start is missed.
 *     It is stored for later runs too, until one gives `none`.
 * @param float|string|\DateInterval|null $grace
 *     A start may be this late before its tick is missed.
 *     The default is the stored one, else five minutes.
 * @param string|null $zone
 *     Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
 *     The default is the process's, as `date` sees it.
 * @throws LockException
 */
function foresee(
    string $name,
    // The options of a run:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    mixed $wait = 0,
    bool $failOpen = false,
    mixed $stalledAfter = null,
    mixed $overdueAfter = null,
    mixed $oncePer = null,
    mixed $at = null,
    bool $retryFailed = false,
    int $slots = 1,
    bool $shared = false,
    bool $record = true,
    mixed $schedule = null,
    mixed $grace = null,
    ?string $zone = null,
): bool {
}

/**
 * The job's status. Looking takes no lock, so it never makes a real run skip.
 *
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @param float|string|\DateInterval|null $stalledAfter
 *     A run older than this is stalled.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param float|string|\DateInterval|null $overdueAfter
 *     No success for this long is overdue.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @return array{
 *     joblock?: int, name: string, status: 'running'|'complete'|'failed'|'crashed'|'never',
 *     pid?: int, job_pid?: int, holders?: list<int>, host?: string, run?: int, slot?: int,
 *     started?: string, finished?: string, error?: string, exit_code?: int, failures: int,
 *     failing_since?: string, skipped: int, held_back?: int, last_success?: string,
 *     first_started?: string, stalled_after?: int|float, overdue_after?: int|float, marked?: bool,
 *     paused?: true, paused_until?: string, paused_by?: string, pause_reason?: string,
 *     path: string, alerts: list<'failed'|'crashed'|'stalled'|'overdue'|'missed'>,
 *     schedule?: list<string>, grace?: int|float, zone?: string, next_due?: string,
 *     missed_since?: string
 * }
 * @throws LockException
 */
function status(
    string $name,
    // The options of a status:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    mixed $stalledAfter = null,
    mixed $overdueAfter = null,
): array {
}

/**
 * The status of every job in the store, by name. A record that cannot be read is logged.
 *
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @param float|string|\DateInterval|null $stalledAfter
 *     A run older than this is stalled.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param float|string|\DateInterval|null $overdueAfter
 *     No success for this long is overdue.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @return list<array<string, mixed>>
 * @throws LockException
 */
function statuses(
    // The options of a status:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    mixed $stalledAfter = null,
    mixed $overdueAfter = null,
): array {
}

/**
 * The job's past runs, newest first.
 *
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @return list<array{
 *     run?: int, status: 'complete'|'failed'|'crashed', started?: string, finished?: string,
 *     host?: string, pid?: int, exit_code?: int, error?: string, skipped: int, slot?: int
 * }>
 * @throws LockException
 */
function history(
    string $name,
    // Where the lock is:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
): array {
}

/**
 * Refuses new runs of the job for a while. Returns the status of each run that is still going on.
 *
 * @param float|string|\DateInterval|null $for The default is an hour.
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @return list<array<string, mixed>>
 * @throws LockException
 */
function pause(
    string $name,
    mixed $for = null,
    ?string $reason = null,
    // Where the lock is:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
): array {
}

/**
 * Ends the job's pause, and returns whether there was one.
 *
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @throws LockException
 */
function resume(
    string $name,
    // Where the lock is:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
): bool {
}

/**
 * Like pause(), for every job in the store, even one that has never run.
 *
 * @param float|string|\DateInterval|null $for The default is an hour.
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @return list<array<string, mixed>>
 * @throws LockException
 */
function pause_all(
    mixed $for = null,
    ?string $reason = null,
    // Where the lock is:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
): array {
}

/**
 * Ends the pause that pause_all() began, and returns whether there was one.
 *
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @throws LockException
 */
function resume_all(
    // Where the lock is:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
): bool {
}

/**
 * Stores the job's schedule and limits without a run, so that it can have alerts before one.
 *
 * It is also called `Joblock\declare`, which a stub cannot say, since that is a keyword.
 *
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @param float|string|\DateInterval|null $stalledAfter
 *     A run older than this is stalled.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param float|string|\DateInterval|null $overdueAfter
 *     No success for this long is overdue.
 *     A run records it for later runs too, until one gives INF.
 *     A status uses it over the record's.
 * @param string|list<string>|null $schedule
 *     When something starts this job, as a cron expression. It is never joblock that does.
 *     Several have `;` between them, or are a list. A tick with no start is missed.
 *     It is stored for later runs too, until one gives `none`.
 * @param float|string|\DateInterval|null $grace
 *     A start may be this late before its tick is missed.
 *     The default is the stored one, else five minutes.
 * @param string|null $zone
 *     Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
 *     The default is the process's, as `date` sees it.
 * @throws LockException
 */
function declare_job(
    string $name,
    // The options of a declaration:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    mixed $stalledAfter = null,
    mixed $overdueAfter = null,
    mixed $schedule = null,
    mixed $grace = null,
    ?string $zone = null,
): void {
}

/**
 * Blanks a retired job's record, history, output and period. Returns whether it had any.
 *
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @throws LockException Also if the job is running.
 */
function forget(
    string $name,
    // Where the lock is:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
): bool {
}

/**
 * The output that is kept of the run with this number, or the latest that is kept of the job.
 *
 * @param string|null $store
 *     Keep the lock in this directory, or in the database at this URL.
 *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 *     else `/var/lib/joblock` for root and that directory's owner and group, and
 *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 * @param string|null $path
 *     Lock exactly this file or directory, to share it with flock(1) or an older script.
 *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 * @param int|string|null $key
 *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @throws LockException
 */
function output(
    string $name,
    ?int $run = null,
    // Where the lock is:
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
): ?string {
}

/** The extension's version, such as '0.3.0'. */
function version(): string
{
}

/** A run's handle. One from acquire() ends with release(), its last reference, or the request. */
final class Lock
{
    /**
     * Takes the job's lock, or returns null if the run is refused.
     *
     * @param string|null $store
     *     Keep the lock in this directory, or in the database at this URL.
     *     A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
     *     The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
     *     else `/var/lib/joblock` for root and that directory's owner and group, and
     *     `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
     * @param string|null $path
     *     Lock exactly this file or directory, to share it with flock(1) or an older script.
     *     Unless its name ends in `.lock` it may be somebody's data, so it is never written.
     * @param int|string|null $key
     *     In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
     * @param float|string|\DateInterval $wait
     *     Wait this long for the holder, or for a pause to end.
     *     Zero never blocks, and INF never gives up.
     * @param bool $failOpen
     *     If the store cannot be used, warn and run the work unlocked.
     *     Busy is still busy.
     * @param float|string|\DateInterval|null $stalledAfter
     *     A run older than this is stalled.
     *     A run records it for later runs too, until one gives INF.
     *     A status uses it over the record's.
     * @param float|string|\DateInterval|null $overdueAfter
     *     No success for this long is overdue.
     *     A run records it for later runs too, until one gives INF.
     *     A status uses it over the record's.
     * @param float|string|\DateInterval|null $oncePer
     *     Run at most once in each period: a duration, or a cron expression.
     *     A duration divides a day, or is whole days. Periods follow this host's clock.
     * @param float|string|\DateTimeInterface|null $at
     *     The time that this run was scheduled for, which picks its period.
     *     It may be at most five minutes ahead. The default is now.
     * @param bool $retryFailed
     *     Run again in a period whose own run failed or crashed.
     *     The work may then be done twice.
     * @param int $slots
     *     Let up to this many runs go on at once, from 1 to 1,000.
     * @param bool $shared
     *     Run beside other shared holders, but never beside an ordinary one.
     *     A shared run writes no record.
     * @param bool $record
     *     Write a record of the run.
     *     Without one it only locks: nothing is written or listed.
     * @param string|list<string>|null $schedule
     *     When something starts this job, as a cron expression. It is never joblock that does.
     *     Several have `;` between them, or are a list. A tick with no start is missed.
     *     It is stored for later runs too, until one gives `none`.
     * @param float|string|\DateInterval|null $grace
     *     A start may be this late before its tick is missed.
     *     The default is the stored one, else five minutes.
     * @param string|null $zone
     *     Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
     *     The default is the process's, as `date` sees it.
     * @throws LockException
     */
    public static function acquire(
        string $name,
        // The options of a run:
        ?string $store = null,
        ?string $path = null,
        mixed $key = null,
        mixed $wait = 0,
        bool $failOpen = false,
        mixed $stalledAfter = null,
        mixed $overdueAfter = null,
        mixed $oncePer = null,
        mixed $at = null,
        bool $retryFailed = false,
        int $slots = 1,
        bool $shared = false,
        bool $record = true,
        mixed $schedule = null,
        mixed $grace = null,
        ?string $zone = null,
    ): ?Lock {
    }

    /** This fiber's run of the job, or that of the code which started it. It cannot release. */
    public static function current(string $name): ?Lock
    {
    }

    /**
     * Records the run's ending and releases the lock. In the `catch` or `finally` block of an
     * exception from the work, the run has failed. A second call does nothing.
     *
     * @throws LockLostException
     * @throws InvalidArgumentException If this handle is from current().
     */
    public function release(): void
    {
    }

    /**
     * Makes this run end as failed. The lock stays held. Under single_instance the failure shows
     * at once, and the next checkpoint clears it.
     *
     * @param string|\Throwable $message
     */
    public function fail(mixed $message): void
    {
    }

    /** Records a success and clears the failures, for a run that goes on for ever. */
    public function checkpoint(): void
    {
    }

    /** Whether the lock is still ours. */
    public function held(): bool
    {
    }

    /** Whether `joblock stop` has asked this run to stop. Once it says so, the run will fail. */
    public function stopRequested(): bool
    {
    }

    /** The record's `run`, in a database a fencing token, or null if this run is not recorded. */
    public function runNumber(): ?int
    {
    }

    /** Which of the job's slots this run has, from 1. */
    public function slot(): int
    {
    }
}

/** The base of joblock's exceptions. */
class LockException extends \RuntimeException
{
}

/** A bad name, option or piece of work. */
class InvalidArgumentException extends LockException
{
}

/** The store cannot be used. The code is the system's `errno`, if it gave one. */
class StoreException extends LockException
{
}

/** The lock was lost in mid-run, so another run may have overlapped this one. */
class LockLostException extends LockException
{
}

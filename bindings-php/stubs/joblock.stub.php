<?php

// What the joblock extension declares, for editors and static analysers. Do not include this file.

namespace Joblock;

/**
 * Returns $work(), run under the job's lock. If another run holds it, returns $onBusy($status) or null.
 *
 * @template T
 * @template B
 * @param callable(): T $work
 * @param (callable(array<string, mixed>): B)|null $onBusy
 * @param ?string $store A directory or a database URL. The default is JOBLOCK_STORE, else /tmp.
 * @param ?string $path Lock exactly this file. Unless its name ends in .lock it is never written.
 * @param int|string|null $key In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 * @param float $wait How many seconds to wait for the holder. 0 never blocks; INF is allowed.
 * @param bool $failOpen If the store cannot be used, log a warning and run the work unlocked.
 * @param ?float $stalledAfter A run older than this many seconds is stalled.
 * @param ?float $overdueAfter No success for this many seconds is overdue.
 * @return T|B|null
 * @throws LockException
 */
function with_lock(
    string $name,
    callable $work,
    ?callable $onBusy = null,
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    float $wait = 0.0,
    bool $failOpen = false,
    ?float $stalledAfter = null,
    ?float $overdueAfter = null,
): mixed {
}

/**
 * Takes the job's lock until the request ends. If another has it, logs who and returns false.
 *
 * @param int|string|null $key
 * @throws LockException
 */
function single_instance(
    string $name,
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    float $wait = 0.0,
    bool $failOpen = false,
    ?float $stalledAfter = null,
    ?float $overdueAfter = null,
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
 * The job's status. Looking takes no lock, so it never makes a real run skip.
 *
 * @param int|string|null $key
 * @return array{
 *     joblock?: int, name: string, status: 'running'|'complete'|'failed'|'crashed'|'never',
 *     pid?: int, host?: string, run?: int, started?: string, finished?: string,
 *     error?: string, exit_code?: int, failures: int, last_success?: string, first_started?: string,
 *     stalled_after?: int|float, overdue_after?: int|float, marked?: bool,
 *     path: string, alerts: list<'failed'|'crashed'|'stalled'|'overdue'>
 * }
 * @throws LockException
 */
function status(
    string $name,
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    ?float $stalledAfter = null,
    ?float $overdueAfter = null,
): array {
}

/**
 * The status of every job in the store, by name. A record that cannot be read is logged.
 *
 * @param int|string|null $key
 * @return list<array<string, mixed>>
 * @throws LockException
 */
function statuses(
    ?string $store = null,
    ?string $path = null,
    mixed $key = null,
    ?float $stalledAfter = null,
    ?float $overdueAfter = null,
): array {
}

/** A held lock. It ends with release(), with its last reference, or with the request. */
final class Lock
{
    /**
     * Takes the job's lock, or returns null if another run holds it.
     *
     * @param int|string|null $key
     * @throws LockException
     */
    public static function acquire(
        string $name,
        ?string $store = null,
        ?string $path = null,
        mixed $key = null,
        float $wait = 0.0,
        bool $failOpen = false,
        ?float $stalledAfter = null,
        ?float $overdueAfter = null,
    ): ?Lock {
    }

    /**
     * Records the run's ending and releases the lock. In a `finally` block that an exception is
     * passing through, the run has failed. A second call does nothing.
     *
     * @throws LockLostException
     */
    public function release(): void
    {
    }

    /**
     * Makes this run end as failed. The lock stays held.
     *
     * @param string|\Throwable $message
     */
    public function fail(mixed $message): void
    {
    }

    /** Whether the lock is still ours. */
    public function held(): bool
    {
    }

    /** The record's `run`, in a database a fencing token, or null if this run is not recorded. */
    public function runNumber(): ?int
    {
    }
}

/** A bad name or option, or a store that cannot be used. */
class LockException extends \RuntimeException
{
}

/** The lock was lost in mid-run, so another run may have overlapped this one. */
class LockLostException extends LockException
{
}

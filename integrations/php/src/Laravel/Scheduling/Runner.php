<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Throwable;

/**
 * How one kind of scheduled event runs under joblock.
 *
 * @internal
 */
interface Runner
{
    /** Whether a look shows that joblock would refuse the run, which is then counted. Throws if it could never run. */
    public function isRefused(Task $task): bool;

    /** Whether the event may go ahead. */
    public function start(Task $task): bool;

    /** The scheduler is done with the event. This may be called again, or without a start. */
    public function end(Task $task, ?Throwable $error): void;
}

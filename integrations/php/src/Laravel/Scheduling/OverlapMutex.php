<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Scheduling\CallbackEvent;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\EventMutex;
use RuntimeException;

/**
 * What withoutOverlapping() calls.
 *
 * @internal
 */
final class OverlapMutex implements EventMutex
{
    public function __construct(private readonly Commands $commands, private readonly Closures $closures)
    {
    }

    public function exists(Event $event): bool
    {
        try {
            return $this->runnerOf($event)->isBlocked($event);
        } catch (RuntimeException) {
            // From here it would stop the whole schedule. create() meets it next, and fails one event.
            return false;
        }
    }

    public function create(Event $event): bool
    {
        return $this->runnerOf($event)->start($event);
    }

    public function forget(Event $event): void
    {
        $this->runnerOf($event)->end($event);
    }

    public function runnerOf(Event $event): Runner
    {
        return $event instanceof CallbackEvent ? $this->closures : $this->commands;
    }
}

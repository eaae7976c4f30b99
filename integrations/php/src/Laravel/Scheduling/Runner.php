<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use DateTimeInterface;
use Illuminate\Console\Scheduling\Event;
use Throwable;

/**
 * How one kind of scheduled event runs under joblock.
 *
 * @internal
 */
interface Runner
{
    /** For an event that is only onOneServer(): it may overlap itself, but each run is recorded. */
    public const SLOTS = 1000;

    /** A claim takes a moment, so one that finds another under way waits for it. */
    public const CLAIM_WAIT = '10s';

    /** Whether the event is running or paused. This only looks. */
    public function isBlocked(Event $event): bool;

    /** Whether this server is the first to ask for the event in the minute of $time. */
    public function claim(Event $event, DateTimeInterface $time): bool;

    /** Whether the event may go ahead. */
    public function start(Event $event): bool;

    /** The scheduler is done with the event. This may be called again, or without a start. */
    public function end(Event $event, ?Throwable $error = null): void;
}

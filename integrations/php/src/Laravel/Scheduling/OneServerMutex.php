<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use DateTimeInterface;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\SchedulingMutex;
use Illuminate\Contracts\Debug\ExceptionHandler;
use LogicException;
use RuntimeException;

/**
 * What onOneServer() calls. The minute is claimed by an empty run of a job of its own, because the
 * servers that lose must know before they call the event's before() callbacks.
 *
 * @internal
 */
final class OneServerMutex implements SchedulingMutex
{
    public function __construct(private readonly OverlapMutex $overlap, private readonly ExceptionHandler $errors)
    {
    }

    public function create(Event $event, DateTimeInterface $time): bool
    {
        $runner = $this->overlap->runnerOf($event);
        try {
            // With withoutOverlapping(), the other mutex is about to start it.
            return $runner->claim($event, $time) && ($event->withoutOverlapping || $runner->start($event));
        } catch (RuntimeException $error) {
            // From here it would stop the whole schedule.
            $this->errors->report($error);
            return false;
        }
    }

    /** Laravel never asks this. */
    public function exists(Event $event, DateTimeInterface $time): bool
    {
        throw new LogicException('joblock can claim a minute, but cannot say whether one was claimed.');
    }
}

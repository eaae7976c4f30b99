<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use DateTimeInterface;
use Illuminate\Console\Scheduling\CacheAware;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\SchedulingMutex;

/**
 * What onOneServer() calls.
 *
 * @internal
 */
final class OneServerMutex implements SchedulingMutex, CacheAware
{
    /** @param SchedulingMutex $own What the application would have without joblock. */
    public function __construct(private readonly SchedulingMutex $own, private readonly Gate $gate)
    {
    }

    public function create(Event $event, DateTimeInterface $time): bool
    {
        return $this->gate->claim($event, $time, $this->own);
    }

    public function exists(Event $event, DateTimeInterface $time): bool
    {
        return $this->own->exists($event, $time);
    }

    /** @param string $store */
    public function useStore($store): static
    {
        if ($this->own instanceof CacheAware) {
            $this->own->useStore($store);
        }
        return $this;
    }
}

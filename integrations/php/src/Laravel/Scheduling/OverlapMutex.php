<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Scheduling\CacheAware;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\EventMutex;

/**
 * What withoutOverlapping() calls.
 *
 * @internal
 */
final class OverlapMutex implements EventMutex, CacheAware
{
    /** @param EventMutex $own What the application would have without joblock. */
    public function __construct(public readonly EventMutex $own, private readonly Gate $gate)
    {
    }

    public function exists(Event $event): bool
    {
        return $this->gate->isShut($event);
    }

    public function create(Event $event): bool
    {
        return $this->gate->enter($event);
    }

    public function forget(Event $event): void
    {
        $this->gate->leave($event);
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

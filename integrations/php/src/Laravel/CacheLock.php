<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Contracts\Cache\Factory as Caches;
use Illuminate\Contracts\Cache\Lock;
use Illuminate\Contracts\Cache\LockProvider;

/**
 * The lock that Laravel would have taken, for one who has joblock's. It may exclude servers that
 * joblock's store does not reach.
 *
 * @internal
 */
final class CacheLock
{
    private readonly ?Lock $lock;

    /** @param int $seconds When it expires, or 0 for never. */
    public function __construct(Caches $caches, Settings $settings, string $name, int $seconds)
    {
        $cache = $caches->store()->getStore();
        $this->lock = $cache instanceof LockProvider ? $cache->lock($name, $seconds, $settings->place()) : null;
    }

    public function take(): bool
    {
        // Only the holder of joblock's lock takes this one as that owner. So an earlier one has died.
        $this->release();
        return (bool) ($this->lock?->get() ?? true);
    }

    /** This leaves another owner's lock alone. */
    public function release(): void
    {
        $this->lock?->release();
    }
}

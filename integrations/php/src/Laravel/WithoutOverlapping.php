<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Container\Container;
use Illuminate\Queue\Middleware\WithoutOverlapping as LaravelsMiddleware;
use Joblock\Internal\Extension;

use function Joblock\with_lock;

/**
 * Laravel's queue middleware of the same name, with an unrecorded joblock lock round the cache's.
 * The lock of a worker that died blocks no worker that has the same store.
 */
final class WithoutOverlapping extends LaravelsMiddleware
{
    private const SECONDS_IN_A_PAUSE = 60;

    /**
     * @param mixed $job
     * @param callable(mixed): mixed $next
     */
    public function handle($job, $next): void
    {
        Extension::requireFor('The WithoutOverlapping middleware');
        $container = Container::getInstance();
        $settings = $container->make(Settings::class);
        $key = $this->getLockKey($job);
        $cached = $container->make(CacheLock::class, ['name' => $key, 'seconds' => (int) $this->expiresAfter]);
        $work = function () use ($job, $next, $cached): void {
            if (!$cached->take()) {
                $this->putBack($job, 'busy');
                return;
            }
            try {
                $next($job);
            } finally {
                $cached->release();
            }
        };
        $onBusy = fn (array $status) => $this->putBack($job, $status['refusal']);
        with_lock($settings->jobName($key), $work, $onBusy, store: $settings->store, record: false);
    }

    private function putBack(mixed $job, string $refusal): void
    {
        // dontRelease() is for a job whose twin is doing the work. In a pause, none is.
        if ($refusal === 'paused') {
            $job->release(self::SECONDS_IN_A_PAUSE);
        } elseif ($this->releaseAfter !== null) {
            $job->release($this->releaseAfter);
        }
    }
}

<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Container\Container;
use Illuminate\Queue\Middleware\WithoutOverlapping as LaravelsMiddleware;
use Joblock\Internal\Extension;

use function Joblock\with_lock;

/**
 * Laravel's queue middleware of the same name, on an unrecorded joblock lock. The lock ends with
 * the job or with its worker, so expireAfter() is ignored.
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
        $settings = Container::getInstance()->make(Settings::class);
        with_lock(
            $settings->jobName($this->getLockKey($job)),
            fn (): mixed => $next($job),
            onBusy: function (array $status) use ($job): void {
                // dontRelease() is for a job whose twin is doing the work. In a pause, none is.
                if ($status['refusal'] === 'paused') {
                    $job->release(self::SECONDS_IN_A_PAUSE);
                } elseif ($this->releaseAfter !== null) {
                    $job->release($this->releaseAfter);
                }
            },
            store: $settings->store,
            record: false,
        );
    }
}

<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use DateTimeInterface;
use Illuminate\Console\Scheduling\Event;
use Joblock\Internal\Extension;
use Joblock\Laravel\Settings;
use Joblock\Lock;
use Throwable;
use WeakMap;

use function Joblock\status;
use function Joblock\with_lock;

/**
 * Closures and jobs run inside the scheduler, so it holds their locks itself.
 *
 * @internal
 */
final class Closures implements Runner
{
    private const UNFINISHED = 'the scheduler left the closure unfinished';

    /** @var WeakMap<Event, Lock> */
    private WeakMap $locks;

    public function __construct(private readonly Settings $settings, private readonly Names $names)
    {
        $this->locks = new WeakMap();
    }

    /** A lock that is still here saw the scheduler exit in mid-work. */
    public function __destruct()
    {
        foreach ($this->locks as $lock) {
            $lock->fail(self::UNFINISHED);
        }
    }

    public function isBlocked(Event $event): bool
    {
        self::requireExtension($event);
        $status = status($this->names->job($event), store: $this->settings->store);
        return $status['status'] === 'running' || isset($status['paused']);
    }

    public function claim(Event $event, DateTimeInterface $time): bool
    {
        self::requireExtension($event);
        return (bool) with_lock(
            $this->names->ticks($event),
            fn (): bool => true,
            store: $this->settings->store,
            wait: self::CLAIM_WAIT,
            oncePer: '1m',
            at: $time,
        );
    }

    public function start(Event $event): bool
    {
        self::requireExtension($event);
        $slots = $event->withoutOverlapping ? 1 : self::SLOTS;
        $lock = Lock::acquire($this->names->job($event), store: $this->settings->store, slots: $slots);
        if ($lock !== null) {
            $this->locks[$event] = $lock;
            // An event that repeats within the minute still has the code of its last run.
            $event->exitCode = null;
        }
        return $lock !== null;
    }

    public function end(Event $event, ?Throwable $error = null): void
    {
        $lock = $this->locks[$event] ?? null;
        if ($lock === null) {
            return;
        }
        unset($this->locks[$event]);
        if ($event->exitCode === null) {
            $lock->fail($error ?? self::UNFINISHED);
        } elseif ($event->exitCode !== 0) {
            $lock->fail($error ?? self::exceptionOf($event) ?? 'the closure returned false');
        }
        $lock->release();
    }

    /** From Laravel 9 the event catches the closure's exception, and throws it after the release. */
    private static function exceptionOf(Event $event): ?Throwable
    {
        return (fn (): ?Throwable => $this->exception ?? null)->call($event);
    }

    private static function requireExtension(Event $event): void
    {
        Extension::requireFor("The scheduled closure or job \"$event->description\"");
    }
}

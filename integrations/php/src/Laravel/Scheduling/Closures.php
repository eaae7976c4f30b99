<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Scheduling\Event;
use Joblock\Internal\Extension;
use Joblock\Laravel\Jobs;
use Joblock\Laravel\Settings;
use Joblock\Lock;
use RuntimeException;
use Throwable;
use WeakMap;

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

    public function __construct(private readonly Settings $settings, private readonly Jobs $jobs)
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

    public function isRefused(Task $task): bool
    {
        Extension::requireFor("The scheduled closure or job \"{$task->event->description}\"");
        if ($unknown = $task->namesOfOtherOptions()) {
            throw new RuntimeException(
                "A closure or job runs inside the scheduler, and has no option $unknown[0]. "
                . 'For the flags of `joblock run`, schedule a command.',
            );
        }
        return $this->jobs->refuses($task->name, $task->options);
    }

    public function start(Task $task): bool
    {
        $event = $task->event;
        $lock = Lock::acquire($task->name, ...$task->options, store: $this->settings->store);
        if ($lock !== null) {
            $this->locks[$event] = $lock;
            // An event that repeats within the minute still has the code of its last run.
            $event->exitCode = null;
        }
        return $lock !== null;
    }

    public function end(Task $task, ?Throwable $error): void
    {
        $event = $task->event;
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
}

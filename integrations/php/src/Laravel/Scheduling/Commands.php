<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use DateTimeInterface;
use Illuminate\Console\Scheduling\CallbackEvent;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Contracts\Container\Container;
use Illuminate\Contracts\Debug\ExceptionHandler;
use RuntimeException;
use Symfony\Component\Console\Input\InputInterface;
use Throwable;
use WeakMap;

/**
 * A command runs in a process of its own, which may outlive the scheduler. So the scheduler holds
 * no lock for it: it starts the command under `joblock run`.
 *
 * The event has that line only while Laravel starts it. Callbacks and listeners see the original.
 *
 * @internal
 */
final class Commands implements Runner
{
    /** @var WeakMap<Event, true> */
    private WeakMap $hooked;
    /** @var WeakMap<Event, string> */
    private WeakMap $originals;

    public function __construct(
        private readonly Cli $joblock,
        private readonly Names $names,
        private readonly Container $container,
    ) {
        $this->hooked = new WeakMap();
        $this->originals = new WeakMap();
    }

    public function isBlocked(Event $event): bool
    {
        $status = $this->joblock->status($this->names->job($event));
        // Only a refused `joblock run` can call the hook.
        if ($this->joblock->hasAlertHook() && in_array('stalled', $status['alerts'], true)) {
            return false;
        }
        return $status['status'] === 'running' || isset($status['paused']);
    }

    public function claim(Event $event, DateTimeInterface $time): bool
    {
        $flags = ['--once-per=1m', "--at={$time->getTimestamp()}", '--wait=' . self::CLAIM_WAIT];
        return $this->joblock->runEmpty($this->names->ticks($event), $flags);
    }

    /** The look spares the event's before() callbacks. The lock is `joblock run`'s to take. */
    public function start(Event $event): bool
    {
        if ($event->withoutOverlapping && $this->isBlocked($event)) {
            return false;
        }
        $this->hook($event);
        return true;
    }

    public function end(Event $event, ?Throwable $error = null): void
    {
        $this->unwrap($event);
    }

    /** `schedule:finish` finds a background event by a hash of the line that it was started with. */
    public function prepareToFinish(Schedule $schedule, InputInterface $input): void
    {
        foreach ($schedule->events() as $event) {
            $isLocked = $event->withoutOverlapping || $event->onOneServer;
            if ($event instanceof CallbackEvent || !$event->runInBackground || !$isLocked) {
                continue;
            }
            // One that started before joblock was installed has to be found as it is.
            if ($input->hasParameterOption($event->mutexName()) && !isset($event->mutexNameResolver)) {
                continue;
            }
            $this->hook($event);
            $this->wrap($event);
        }
    }

    private function hook(Event $event): void
    {
        if (isset($this->hooked[$event])) {
            return;
        }
        $this->hooked[$event] = true;
        $event->before(fn () => $this->wrap($event));
        $callbacks = self::swapAfterCallbacks($event, []);
        $event->after(fn () => $this->afterRun($event, $callbacks));
    }

    private function wrap(Event $event): void
    {
        $flags = $event->withoutOverlapping ? [] : ['--slots=' . self::SLOTS];
        $name = $this->names->job($event);
        $this->originals[$event] = $event->command;
        $event->command = $this->joblock->prepareLine($name, $flags, $event->command, (bool) $event->user);
    }

    private function unwrap(Event $event): void
    {
        $event->command = $this->originals[$event] ?? $event->command;
        unset($this->originals[$event]);
    }

    /** @param list<callable> $callbacks The event's own. */
    private function afterRun(Event $event, array $callbacks): void
    {
        $this->unwrap($event);
        if ($event->exitCode === Cli::REFUSED) {
            // Laravel's own skips leave no exit code, and call nothing.
            $event->exitCode = null;
            return;
        }
        if ($event->exitCode === Cli::ERROR) {
            // The reason went to the event's output, which is usually thrown away.
            $this->container->make(ExceptionHandler::class)->report(new RuntimeException(
                "joblock could not run \"{$this->names->job($event)}\", or lost its lock. "
                . 'The reason is in the event\'s output: keep that with appendOutputTo().',
            ));
        }
        $hook = self::swapAfterCallbacks($event, $callbacks);
        try {
            $event->callAfterCallbacks($this->container);
        } finally {
            self::swapAfterCallbacks($event, $hook);
        }
    }

    /**
     * Laravel has no public way to hold back onFailure() and the like.
     *
     * @param list<callable> $callbacks
     * @return list<callable> Those that the event had.
     */
    private static function swapAfterCallbacks(Event $event, array $callbacks): array
    {
        return (function () use ($callbacks): array {
            [$earlier, $this->afterCallbacks] = [$this->afterCallbacks, $callbacks];
            return $earlier;
        })->call($event);
    }
}

<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Scheduling\Event;
use Illuminate\Contracts\Container\Container;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Joblock\Laravel\Cli;
use Joblock\Laravel\Jobs;
use RuntimeException;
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
    /** @var WeakMap<Task, true> */
    private WeakMap $hooked;
    /** @var WeakMap<Task, string> */
    private WeakMap $originals;

    public function __construct(
        private readonly Cli $joblock,
        private readonly Jobs $jobs,
        private readonly CommandLine $line,
        private readonly Turnstile $turnstile,
        private readonly Container $container,
    ) {
        $this->hooked = new WeakMap();
        $this->originals = new WeakMap();
    }

    public function isRefused(Task $task): bool
    {
        $this->joblock->requireBinary();
        // A look knows nothing of this flag.
        return !($task->options['ignorePause'] ?? false) && $this->jobs->refuses($task->name, $task->lockOptions());
    }

    /** The lock is `joblock run`'s to take. */
    public function start(Task $task): bool
    {
        $isRace = isset($task->options['oncePer']) && $this->hasBeforeCallbacks($task);
        if ($isRace && (!$this->turnstile->enter($task) || $this->isRefused($task))) {
            return false;
        }
        $this->hook($task);
        return true;
    }

    public function end(Task $task, ?Throwable $error): void
    {
        $this->unwrap($task);
        $this->turnstile->leave($task);
    }

    /** Laravel has started a command in the background, and calls nothing more in this process. */
    public function detach(Task $task): void
    {
        if (isset($this->originals[$task])) {
            $this->unwrap($task);
            $this->turnstile->leaveOnceStarted($task);
        }
    }

    public function hook(Task $task): void
    {
        if (isset($this->hooked[$task])) {
            return;
        }
        $this->hooked[$task] = true;
        $task->event->before(fn () => $this->wrap($task));
        $callbacks = self::swapAfterCallbacks($task->event, []);
        $task->event->after(fn () => $this->afterRun($task, $callbacks));
    }

    private function hasBeforeCallbacks(Task $task): bool
    {
        $count = (fn (): int => count($this->beforeCallbacks))->call($task->event);
        return $count > (int) isset($this->hooked[$task]);
    }

    private function wrap(Task $task): void
    {
        $wrapped = $this->line->prepare($task);
        $this->originals[$task] = $task->event->command;
        $task->event->command = $wrapped;
    }

    private function unwrap(Task $task): void
    {
        $task->event->command = $this->originals[$task] ?? $task->event->command;
        unset($this->originals[$task]);
        $this->line->withdrawSecrets();
    }

    /** @param list<callable> $callbacks The event's own. */
    private function afterRun(Task $task, array $callbacks): void
    {
        $event = $task->event;
        $this->end($task, null);
        if ($event->exitCode === Cli::REFUSED) {
            // Laravel's own skips leave no exit code, and call nothing.
            $event->exitCode = null;
            return;
        }
        if ($event->exitCode === Cli::ERROR) {
            // The reason went to the event's output, which is usually thrown away.
            $this->container->make(ExceptionHandler::class)->report(new RuntimeException(
                "joblock could not run \"$task->name\", or lost its lock. "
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

<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use DateTimeInterface;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\SchedulingMutex;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Support\Facades\Date;
use Joblock\Laravel\Cli;
use Joblock\Laravel\Jobs;
use Joblock\Laravel\Settings;
use RuntimeException;
use Symfony\Component\Console\Output\ConsoleOutputInterface;
use Symfony\Component\Console\Output\NullOutput;
use Symfony\Component\Console\Output\OutputInterface;
use Throwable;
use WeakMap;

/**
 * Decides which events run. The scheduler asks isShut(), then claim(), then enter().
 *
 * An exception from the first two would stop the whole schedule, and a "no" would read as busy.
 * So on an error they let the event through, and enter() fails that one event.
 *
 * @internal
 */
final class Gate
{
    private string $artisanCommand = '';
    private OutputInterface $errorOutput;
    private bool $hasFailed = false;
    /** When schedule:run started. */
    private ?DateTimeInterface $start = null;
    /** @var WeakMap<Task, RuntimeException> */
    private WeakMap $errors;
    /** @var WeakMap<Task, true> Those whose mutex of Laravel's is this process's to release. */
    private WeakMap $entered;

    public function __construct(
        private readonly Tasks $tasks,
        private readonly Jobs $jobs,
        private readonly Settings $settings,
        private readonly Declarations $declarations,
        private readonly OwnMutexes $ownMutexes,
        private readonly Commands $commands,
        private readonly Closures $closures,
        private readonly ExceptionHandler $handler,
    ) {
        $this->errorOutput = new NullOutput();
        $this->errors = new WeakMap();
        $this->entered = new WeakMap();
    }

    public function prepareFor(string $artisanCommand, OutputInterface $output): void
    {
        $this->artisanCommand = $artisanCommand;
        $this->hasFailed = false;
        $this->errorOutput = $output instanceof ConsoleOutputInterface ? $output->getErrorOutput() : $output;
        $this->start = $artisanCommand === 'schedule:run' ? Date::now() : null;
        foreach ($this->tasks->all() as $task) {
            $this->bringIn($task->event);
            if ($artisanCommand === 'schedule:finish' && !$task->isClosure()) {
                $this->commands->hook($task);
                $this->entered[$task] = true;
            }
        }
        if ($this->start !== null) {
            foreach ($this->declarations->update() as $error) {
                $this->fail("cannot declare the schedule: {$error->getMessage()}");
                $this->handler->report($error);
            }
            $this->settings->claimPrefix();
        }
    }

    public function isShut(Event $event): bool
    {
        if (!$event->withoutOverlapping) {
            return false;
        }
        $task = $this->tasks->of($event);
        try {
            return $this->start === null ? $this->hasMutex($task) : $this->isBlocked($task, $this->start);
        } catch (RuntimeException $error) {
            if ($this->start === null) {
                $this->say("cannot tell whether \"$task->name\" is running: {$error->getMessage()}");
            }
            return false;
        }
    }

    /** Only the period of the run itself decides between servers that share no cache. */
    public function claim(Event $event, DateTimeInterface $time, SchedulingMutex $own): bool
    {
        $task = $this->tasks->of($event);
        $this->bringIn($event);
        $this->start = $time;
        try {
            if ($this->isBlocked($task, $time)) {
                return false;
            }
            if ($own->create($event, $time)) {
                return true;
            }
            if (!$this->settings->isShared()) {
                $this->declarations->excuse($task);
            }
            return false;
        } catch (RuntimeException $error) {
            // The event has no claim, so it must not run even if the store is back in a moment.
            $this->errors[$task] = $error;
            return true;
        }
    }

    public function enter(Event $event): bool
    {
        $task = $this->tasks->of($event);
        try {
            if (isset($this->errors[$task])) {
                throw $this->errors[$task];
            }
            if ($this->isBlocked($task, $this->start) || !$this->ownMutexes->take($task)) {
                return false;
            }
            $this->entered[$task] = true;
            if ($this->runnerOf($task)->start($task)) {
                return true;
            }
            $this->leave($event);
            return false;
        } catch (Throwable $error) {
            $this->fail("\"$task->name\" did not run: {$error->getMessage()}");
            $this->leave($event);
            throw $error;
        }
    }

    /** The scheduler is done with the event. This may be called again, or without a start. */
    public function leave(Event $event, ?Throwable $error = null): void
    {
        $task = $this->tasks->find($event);
        if ($task === null) {
            return;
        }
        try {
            $this->runnerOf($task)->end($task, $error);
        } finally {
            if (isset($this->entered[$task]) || $this->artisanCommand === 'schedule:clear-cache') {
                unset($this->entered[$task]);
                $this->ownMutexes->release($task);
            }
        }
    }

    /** The scheduler is going on to the next event. */
    public function pass(Event $event): void
    {
        $task = $this->tasks->find($event);
        if ($task !== null && $event->runInBackground) {
            $this->commands->detach($task);
            unset($this->entered[$task]);
        } elseif ($task !== null && $event->exitCode === Cli::ERROR) {
            $this->fail("\"$task->name\" could not run, or lost its lock. The reason is in the event's output.");
        }
    }

    /** Whether joblock itself has met an error in this command. An event's own failure is not one. */
    public function hasFailed(): bool
    {
        return $this->hasFailed;
    }

    /** Laravel asks an event's mutex before it runs the event only if withoutOverlapping is set. */
    private function bringIn(Event $event): void
    {
        $event->withoutOverlapping = true;
        if (!$event->mutex instanceof OverlapMutex) {
            $event->mutex = new OverlapMutex($event->mutex, $this);
        }
    }

    /** This only looks, which spares a skipped event's before() callbacks and its file of output. */
    private function isBlocked(Task $task, ?DateTimeInterface $start): bool
    {
        $task->plan($start === null ? null : $task->cadence->tickAt($start));
        if ($this->runnerOf($task)->isRefused($task)) {
            return true;
        }
        if (!$this->ownMutexes->isHeld($task)) {
            return false;
        }
        if ($this->ownMutexes->isHeldElsewhere($task)) {
            $this->declarations->excuse($task);
        }
        return true;
    }

    /** For schedule:list, and for schedule:clear-cache, which says that it deletes whatever this finds. */
    private function hasMutex(Task $task): bool
    {
        if ($this->jobs->status($task->name, $task->place())['status'] !== 'running') {
            return (bool) $task->ownMutex?->exists($task->event);
        }
        if ($this->artisanCommand !== 'schedule:clear-cache') {
            return true;
        }
        $cure = 'php artisan joblock stop ' . escapeshellarg($task->name);
        $this->say("\"$task->name\" is running, and keeps its lock until it ends. To end it: $cure");
        return false;
    }

    private function runnerOf(Task $task): Runner
    {
        return $task->isClosure() ? $this->closures : $this->commands;
    }

    private function fail(string $message): void
    {
        $this->hasFailed = true;
        $this->say($message);
    }

    private function say(string $message): void
    {
        $this->errorOutput->writeln("joblock: $message", OutputInterface::OUTPUT_RAW);
    }
}

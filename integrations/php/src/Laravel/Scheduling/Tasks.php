<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\EventMutex;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Contracts\Foundation\Application;
use Illuminate\Support\Arr;
use InvalidArgumentException;
use WeakMap;

/**
 * The events of the application's schedule that joblock handles.
 *
 * @internal
 */
final class Tasks
{
    /** @var WeakMap<Event, Task> */
    private WeakMap $tasks;

    public function __construct(
        private readonly Application $app,
        private readonly Names $names,
        private readonly Wishes $wishes,
    ) {
        $this->tasks = new WeakMap();
    }

    /** @return list<Task> Those of this environment. */
    public function all(): array
    {
        $events = $this->events();
        $this->describe($events);
        return array_map(fn (Event $event): Task => $this->tasks[$event], $events);
    }

    public function of(Event $event): Task
    {
        if (!isset($this->tasks[$event])) {
            $events = $this->events();
            $this->describe(in_array($event, $events, true) ? $events : [$event]);
        }
        return $this->tasks[$event];
    }

    public function find(Event $event): ?Task
    {
        return $this->tasks[$event] ?? null;
    }

    /** @return list<Event> */
    private function events(): array
    {
        $isHandled = fn (Event $event): bool
            => ($event->withoutOverlapping || $event->onOneServer || $this->wishes->of($event) !== null)
            && $event->runsInEnvironment($this->app->environment());
        return array_values(array_filter($this->app->make(Schedule::class)->events(), $isHandled));
    }

    /** @param list<Event> $events */
    private function describe(array $events): void
    {
        $names = $this->names->of($events);
        foreach ($events as $index => $event) {
            if (isset($this->tasks[$event])) {
                continue;
            }
            $wishes = Arr::except($this->wishes->of($event) ?? [], ['name', 'perHost']);
            if (isset($wishes['store'])) {
                throw new InvalidArgumentException('joblock() takes no store: an application has one, in JOBLOCK_STORE.');
            }
            $namesakes = array_keys($names, $names[$index], true);
            $cadence = new Cadence($event, count($namesakes) > 1 ? array_search($index, $namesakes, true) : null);
            $this->tasks[$event] = new Task($event, $names[$index], self::ownMutexOf($event), $wishes, $cadence);
        }
    }

    private static function ownMutexOf(Event $event): ?EventMutex
    {
        if (!$event->withoutOverlapping) {
            return null;
        }
        return $event->mutex instanceof OverlapMutex ? $event->mutex->own : $event->mutex;
    }
}

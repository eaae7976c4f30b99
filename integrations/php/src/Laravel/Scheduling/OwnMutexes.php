<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Scheduling\CacheEventMutex;
use Illuminate\Contracts\Cache\Repository as Cache;
use Joblock\Laravel\Jobs;
use Joblock\Laravel\Settings;

/**
 * The mutex that withoutOverlapping() has in Laravel. It is taken too, since it may exclude servers
 * that joblock's store does not reach.
 *
 * A killed run leaves it behind. So a note beside it says which run has it, and once the store shows
 * that run to be over, it is cleared.
 *
 * @internal
 */
final class OwnMutexes
{
    /** After its run has ended, a scheduler that is alive still calls the event's callbacks. */
    private const SECONDS_TO_RELEASE = 55;

    public function __construct(private readonly Jobs $jobs, private readonly Settings $settings)
    {
    }

    public function isHeld(Task $task): bool
    {
        if (!$task->ownMutex?->exists($task->event)) {
            return false;
        }
        if (!$this->isAbandoned($task)) {
            return true;
        }
        $this->release($task);
        return false;
    }

    /** Whether its holder is a server with another store. */
    public function isHeldElsewhere(Task $task): bool
    {
        $note = $this->noteOf($task);
        return $note !== null && $note['place'] !== $this->settings->place();
    }

    public function take(Task $task): bool
    {
        // Such an event runs although its store cannot be asked.
        if ($task->ownMutex === null || ($task->options['failOpen'] ?? false)) {
            return $task->ownMutex?->create($task->event) ?? true;
        }
        $note = ['place' => $this->settings->place(), 'after' => $this->statusOf($task)['run'] ?? 0];
        if (!$task->ownMutex->create($task->event)) {
            return false;
        }
        self::cacheOf($task)?->put(self::keyOf($task), $note, $task->event->expiresAt * 60);
        return true;
    }

    public function release(Task $task): void
    {
        self::cacheOf($task)?->forget(self::keyOf($task));
        $task->ownMutex?->forget($task->event);
    }

    private function isAbandoned(Task $task): bool
    {
        $note = $this->noteOf($task);
        if ($note === null || $note['place'] !== $this->settings->place()) {
            return false;
        }
        $status = $this->statusOf($task);
        if (($status['run'] ?? 0) <= $note['after'] || $status['status'] === 'running') {
            return false;
        }
        return $status['status'] === 'crashed' || time() - strtotime($status['finished']) > self::SECONDS_TO_RELEASE;
    }

    /** @return array<string, mixed> */
    private function statusOf(Task $task): array
    {
        return $this->jobs->status($task->name, $task->place());
    }

    /** @return array{place: string, after: int}|null */
    private function noteOf(Task $task): ?array
    {
        return self::cacheOf($task)?->get(self::keyOf($task));
    }

    private static function cacheOf(Task $task): ?Cache
    {
        $mutex = $task->ownMutex;
        return $mutex instanceof CacheEventMutex ? $mutex->cache->store($mutex->store) : null;
    }

    private static function keyOf(Task $task): string
    {
        return "{$task->event->mutexName()}-joblock";
    }
}

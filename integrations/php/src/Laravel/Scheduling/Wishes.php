<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Scheduling\CallbackEvent;
use Illuminate\Console\Scheduling\Event;
use InvalidArgumentException;
use RuntimeException;
use WeakMap;

/**
 * The options that `->joblock(...)` gave to events.
 *
 * @internal
 */
final class Wishes
{
    /** @var WeakMap<Event, array<string, mixed>> */
    private WeakMap $options;

    public function __construct()
    {
        $this->options = new WeakMap();
    }

    /** @param array<mixed> $options */
    public function add(Event $event, array $options): void
    {
        if (array_filter(array_keys($options), is_int(...))) {
            throw new InvalidArgumentException("joblock() takes named arguments, as in joblock(timeLimit: '1h').");
        }
        $options = array_filter($options, fn (mixed $value): bool => $value !== null);
        $this->options[$event] = $options + ($this->options[$event] ?? []);
        if ($event instanceof CallbackEvent) {
            $event->description ??= $options['name'] ?? null;
        }
        $event->before(function () use ($event): void {
            // Laravel asks no mutex about such a closure.
            if ($event instanceof CallbackEvent && !$event->description) {
                throw new RuntimeException('A closure with joblock() needs a name().');
            }
            if (!$event->mutex instanceof OverlapMutex || !$event->withoutOverlapping) {
                throw new RuntimeException('An event with joblock() cannot run unlocked: set JOBLOCK_STORE in .env.');
            }
        });
    }

    /** @return array<string, mixed>|null Null if the event did not call joblock(). */
    public function of(Event $event): ?array
    {
        return $this->options[$event] ?? null;
    }
}

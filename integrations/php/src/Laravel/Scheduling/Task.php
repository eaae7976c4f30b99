<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Scheduling\CallbackEvent;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\EventMutex;
use Illuminate\Support\Arr;

/**
 * An event that joblock handles, as the schedule defined it.
 *
 * @internal
 */
final class Task
{
    /** The options that the extension has. All others are those of `joblock run` alone. */
    private const OF_A_LOCK = [
        'path', 'key', 'wait', 'failOpen', 'stalledAfter', 'overdueAfter', 'oncePer', 'at', 'retryFailed',
        'slots', 'shared', 'record', 'schedule', 'grace', 'zone',
    ];

    /** @var array<string, mixed> Those of the run that is about to start. */
    public array $options;

    /**
     * @param EventMutex|null $ownMutex What withoutOverlapping() would have used, if the event has that.
     * @param array<string, mixed> $wishes What joblock() was given.
     */
    public function __construct(
        public readonly Event $event,
        public readonly string $name,
        public readonly ?EventMutex $ownMutex,
        public readonly array $wishes,
        public readonly Cadence $cadence,
    ) {
        $this->plan(null);
    }

    /** @param int|null $tick The start of the minute that the run is for, unless it is run by hand. */
    public function plan(?int $tick): void
    {
        $this->options = $this->wishes;
        if ($this->ownMutex !== null) {
            $this->options += ['stalledAfter' => $this->event->expiresAt > 0 ? $this->event->expiresAt * 60 : INF];
        }
        // A period has one run, and that is recorded. Other events have only Laravel's own claim.
        $canHavePeriod = $this->isRecorded() && ($this->wishes['slots'] ?? 1) === 1;
        if ($tick !== null && $this->event->onOneServer && $canHavePeriod && !isset($this->wishes['oncePer'])) {
            $this->options += $this->cadence->periodOf($tick);
        } elseif (isset($this->wishes['oncePer'])) {
            $this->options += array_filter(['zone' => $this->cadence->zone]);
        }
    }

    public function isClosure(): bool
    {
        return $this->event instanceof CallbackEvent;
    }

    public function isNameless(): bool
    {
        return $this->isClosure() && !$this->event->description;
    }

    public function isRecorded(): bool
    {
        return ($this->wishes['record'] ?? true) && !($this->wishes['shared'] ?? false);
    }

    /** @return array<string, mixed> */
    public function lockOptions(): array
    {
        return Arr::only($this->options, self::OF_A_LOCK);
    }

    /** @return list<string> */
    public function namesOfOtherOptions(): array
    {
        return array_keys(Arr::except($this->options, self::OF_A_LOCK));
    }

    /** @return array<string, mixed> */
    public function place(): array
    {
        return Arr::only($this->wishes, ['path', 'key']);
    }
}

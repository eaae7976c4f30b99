<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Support\Arr;
use Joblock\Laravel\Jobs;
use RuntimeException;

/**
 * Tells the store when each job should start, so that a dead scheduler raises the alert `missed`.
 *
 * @internal
 */
final class Declarations
{
    private const OPTIONS = ['path', 'key', 'schedule', 'zone', 'grace', 'stalledAfter', 'overdueAfter'];

    public function __construct(private readonly Tasks $tasks, private readonly Jobs $jobs)
    {
    }

    /**
     * This is done every minute, so it writes only what has changed.
     *
     * @return list<RuntimeException> Why some jobs were not declared.
     */
    public function update(): array
    {
        $wanted = $this->wanted();
        try {
            $stored = $wanted ? array_column($this->jobs->statuses(), null, 'name') : [];
        } catch (RuntimeException) {
            // The store may not exist yet. If it is worse than that, a declaration says so.
            $stored = [];
        }
        $errors = [];
        foreach ($wanted + self::replaced($wanted, $stored) as $name => $options) {
            try {
                if (!isset($stored[$name]) || !self::isStored($options, $stored[$name])) {
                    $this->jobs->declare($name, $options);
                }
            } catch (RuntimeException $error) {
                $errors[] = $error;
                // A store that is down would be waited for once for each job.
                if ($stored === []) {
                    break;
                }
            }
        }
        return $errors;
    }

    /** The tick is another server's, whose run this store cannot see. No tick before a new schedule is missed. */
    public function excuse(Task $task): void
    {
        $options = $this->wanted()[$task->name] ?? null;
        if ($options !== null) {
            $this->jobs->declare($task->name, ['schedule' => []] + $options);
            $this->jobs->declare($task->name, $options);
        }
    }

    /** @return array<string, array<string, mixed>> By the job's name. */
    private function wanted(): array
    {
        $wanted = [];
        foreach ($this->tasks->all() as $task) {
            if (!$task->isRecorded() || $task->isNameless()) {
                continue;
            }
            $job = Arr::only($task->wishes, self::OPTIONS) + ($wanted[$task->name] ?? ['schedule' => []]);
            $cadence = $task->cadence;
            $runsAtEachTick = $cadence->expression !== null && !$cadence->isFiltered($task->ownMutex !== null);
            if ($runsAtEachTick || isset($task->wishes['schedule'])) {
                $job += array_filter(['zone' => $cadence->zone]);
            }
            if ($runsAtEachTick && !isset($task->wishes['schedule']) && $job['zone'] === $cadence->zone) {
                $job['schedule'] = array_values(array_unique([...(array) $job['schedule'], $cadence->expression]));
            }
            $wanted[$task->name] = $job;
        }
        return $wanted;
    }

    /**
     * A command whose arguments have changed has a new name, and its old one is no longer expected.
     *
     * @param array<string, array<string, mixed>> $wanted
     * @param array<string, array<string, mixed>> $stored
     * @return array<string, array<string, mixed>>
     */
    private static function replaced(array $wanted, array $stored): array
    {
        $commands = array_map(fn (string $name): string => Names::withoutDigest($name) ?? $name, array_keys($wanted));
        // Another server may give the command arguments of its own.
        $isReplaced = fn (array $status): bool
            => in_array(Names::withoutDigest($status['name']), $commands, true)
            && ($status['host'] ?? gethostname()) === gethostname();
        return array_map(fn (): array => ['schedule' => []], array_filter($stored, $isReplaced));
    }

    /**
     * Limits are left out: every run stores them.
     *
     * @param array<string, mixed> $options
     * @param array<string, mixed> $status
     */
    private static function isStored(array $options, array $status): bool
    {
        $schedule = (array) $options['schedule'];
        $hasZone = $schedule === [] || ($options['zone'] ?? null) === ($status['zone'] ?? null);
        return $schedule === ($status['schedule'] ?? []) && $hasZone;
    }
}

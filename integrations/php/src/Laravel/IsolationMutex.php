<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Console\Command;
use Illuminate\Console\CommandMutex;
use Illuminate\Contracts\Cache\Factory as Caches;
use Illuminate\Support\InteractsWithTime;
use Joblock\Internal\Extension;
use Joblock\Lock;

use function Joblock\status;

/**
 * The lock of an Isolatable command. It is unrecorded: Laravel does not say how the command ended.
 *
 * @internal
 */
final class IsolationMutex implements CommandMutex
{
    use InteractsWithTime;

    private const SECONDS_IN_THE_CACHE = 3600;

    /** @var array<string, Lock> */
    private array $locks = [];

    public function __construct(private readonly Settings $settings, private readonly Caches $caches)
    {
        Extension::requireFor('--isolated');
    }

    /** @param Command $command */
    public function create($command): bool
    {
        $name = $this->nameOf($command);
        $lock = Lock::acquire($name, store: $this->settings->store, record: false);
        if ($lock === null || !$this->cacheLockOf($command)->take()) {
            return false;
        }
        $this->locks[$name] = $lock;
        return true;
    }

    /** @param Command $command */
    public function exists($command): bool
    {
        return status($this->nameOf($command), store: $this->settings->store)['status'] === 'running';
    }

    /** @param Command $command */
    public function forget($command): bool
    {
        $name = $this->nameOf($command);
        $lock = $this->locks[$name] ?? null;
        if ($lock === null) {
            return false;
        }
        unset($this->locks[$name]);
        $this->cacheLockOf($command)->release();
        $lock->release();
        return true;
    }

    /** With the name and the expiry that Laravel's own mutex gives it. */
    private function cacheLockOf(Command $command): CacheLock
    {
        $id = method_exists($command, 'isolatableId') ? '-' . $command->isolatableId() : '';
        $seconds = method_exists($command, 'isolationLockExpiresAt')
            ? $this->secondsUntil($command->isolationLockExpiresAt())
            : self::SECONDS_IN_THE_CACHE;
        return new CacheLock($this->caches, $this->settings, "framework/command-{$command->getName()}$id", $seconds);
    }

    private function nameOf(Command $command): string
    {
        $id = method_exists($command, 'isolatableId') ? ' ' . $command->isolatableId() : '';
        return $this->settings->jobName("isolated:{$command->getName()}$id");
    }
}

<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Console\Command;
use Illuminate\Console\CommandMutex;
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
    /** @var array<string, Lock> */
    private array $locks = [];

    public function __construct(private readonly Settings $settings)
    {
        Extension::requireFor('--isolated');
    }

    /** @param Command $command */
    public function create($command): bool
    {
        $name = $this->nameOf($command);
        $lock = Lock::acquire($name, store: $this->settings->store, record: false);
        if ($lock !== null) {
            $this->locks[$name] = $lock;
        }
        return $lock !== null;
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
        unset($this->locks[$name]);
        $lock?->release();
        return $lock !== null;
    }

    private function nameOf(Command $command): string
    {
        $id = method_exists($command, 'isolatableId') ? ' ' . $command->isolatableId() : '';
        return $this->settings->jobName("isolated:{$command->getName()}$id");
    }
}

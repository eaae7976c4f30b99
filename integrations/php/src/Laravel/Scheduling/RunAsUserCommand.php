<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Support\Arr;
use Joblock\Laravel\Cli;
use Joblock\Laravel\JoblockCommand;
use RuntimeException;

/**
 * `joblock run` for an event with user(). sudo drops the environment and logs the command line, so
 * secrets cannot be handed over. This reads them from the application again, on the other side.
 *
 * @internal
 */
final class RunAsUserCommand extends JoblockCommand
{
    protected $signature = 'joblock:run {arguments?*}';
    protected $description = 'Used by the scheduler, to keep secrets out of the log of sudo';
    protected $hidden = true;

    /** Its words are the job's name, and then those of `joblock run` that follow a name. */
    public function handle(Cli $joblock): int
    {
        $words = $this->words();
        $name = array_shift($words);
        $tasks = $this->laravel->make(Tasks::class);
        $task = Arr::first($tasks->all(), fn (Task $task): bool => $task->name === $name && $task->event->user)
            ?? throw new RuntimeException("The schedule has no event \"$name\" with a user().");
        $secrets = $this->laravel->make(CommandLine::class)->secretsOf($task);
        return $joblock->passThrough(['run', $name, ...$secrets, ...$words]);
    }
}

<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Joblock\Internal\Name;
use Joblock\Laravel\Cli;
use Joblock\Laravel\Jobs;
use RuntimeException;
use Symfony\Component\Process\InputStream;
use Symfony\Component\Process\Process;
use WeakMap;

/**
 * A command's before() callbacks come before its `joblock run` takes the lock. So that only one server
 * calls them, it holds an unrecorded lock from before them until the run has started.
 *
 * @internal
 */
final class Turnstile
{
    private const SECONDS_TO_START = 10;

    /** @var WeakMap<Task, array{holder: Process, input: InputStream, run: int|null}> */
    private WeakMap $held;

    public function __construct(private readonly Cli $joblock, private readonly Jobs $jobs)
    {
        $this->held = new WeakMap();
    }

    public function enter(Task $task): bool
    {
        // The holder ends with its input, and so with this process.
        $flags = ['--no-record', '-E', (string) Cli::REFUSED];
        $holder = $this->joblock->process(['run', Name::from("$task->name start"), ...$flags, '--', 'cat']);
        $input = new InputStream();
        $input->write("\n");
        $holder->setInput($input)->setTimeout(null)->start();
        while ($holder->getOutput() === '' && $holder->isRunning()) {
            usleep(1000);
        }
        if ($holder->isRunning()) {
            $this->held[$task] = ['holder' => $holder, 'input' => $input, 'run' => $this->latestRun($task)];
            return true;
        }
        return $holder->getExitCode() === Cli::REFUSED ? false : throw new RuntimeException($holder->getErrorOutput());
    }

    public function leaveOnceStarted(Task $task): void
    {
        $deadline = time() + self::SECONDS_TO_START;
        while (isset($this->held[$task]) && $this->latestRun($task) === $this->held[$task]['run'] && time() < $deadline) {
            usleep(20_000);
        }
        $this->leave($task);
    }

    public function leave(Task $task): void
    {
        if (isset($this->held[$task])) {
            ['holder' => $holder, 'input' => $input] = $this->held[$task];
            unset($this->held[$task]);
            $input->close();
            $holder->wait();
        }
    }

    private function latestRun(Task $task): ?int
    {
        return $this->jobs->status($task->name, $task->place())['run'] ?? null;
    }
}

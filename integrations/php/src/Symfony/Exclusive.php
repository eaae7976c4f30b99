<?php

declare(strict_types=1);

namespace Joblock\Symfony;

use Joblock\Internal\Environment;
use Joblock\Internal\Extension;
use Joblock\Internal\Unfinished;
use Joblock\Lock;
use Symfony\Component\Console\Formatter\OutputFormatter;
use Symfony\Component\Console\Input\InputInterface;
use Symfony\Component\Console\Output\ConsoleOutputInterface;
use Symfony\Component\Console\Output\OutputInterface;

use function Joblock\with_lock;

/** For a console command: one run at a time, each recorded. Any code but SUCCESS is a failure. */
trait Exclusive
{
    protected bool $joblockIsHeld = false;

    /**
     * Only a class that extends Command has its run() called. Any other, such as an invokable
     * command, would run unlocked: this makes it fail to load instead.
     */
    abstract public function getApplication();

    public function run(InputInterface $input, OutputInterface $output): int
    {
        // A class and its parent may both use this trait.
        if ($this->joblockIsHeld) {
            return parent::run($input, $output);
        }
        Extension::requireFor("The command {$this->getName()}");
        $options = ['name' => $this->joblockName()] + $this->joblockOptions();

        $work = function () use ($input, $output, $options): int {
            $run = Lock::current($options['name']);
            $unfinished = new Unfinished($run, 'the process exited before the command returned');
            $this->joblockIsHeld = true;
            try {
                $code = parent::run($input, $output);
            } finally {
                $this->joblockIsHeld = false;
                $unfinished->dismiss();
            }
            if ($code !== self::SUCCESS) {
                $run?->fail("exit code $code");
            }
            return $code;
        };
        $onBusy = function (array $status) use ($output): int {
            $errors = $output instanceof ConsoleOutputInterface ? $output->getErrorOutput() : $output;
            $name = OutputFormatter::escape($status['name']);
            // cron mails whatever is printed, and the other refusals are routine.
            $level = $status['refusal'] === 'busy' ? $output::VERBOSITY_NORMAL : $output::VERBOSITY_VERBOSE;
            $errors->writeln("joblock: \"$name\" did not run: {$status['refusal']}", $level);
            return self::SUCCESS;
        };
        return with_lock(...['work' => $work] + $options + ['onBusy' => $onBusy]);
    }

    /** The job's whole name, as Joblock\Lock::current() and the joblock command want it. */
    protected function joblockName(): string
    {
        $own = $this->joblockOptions()['name'] ?? null;
        return Environment::prefix(isOwn: $own !== null) . ($own ?? $this->getName());
    }

    /**
     * Named arguments for Joblock\with_lock, such as ['oncePer' => '1h'].
     *
     * @return array<string, mixed>
     */
    protected function joblockOptions(): array
    {
        return [];
    }
}

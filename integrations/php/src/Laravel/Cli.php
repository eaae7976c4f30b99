<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use RuntimeException;
use Symfony\Component\Process\ExecutableFinder;
use Symfony\Component\Process\Process;

/**
 * The joblock command. It gets the store in its environment, since `ps` would show a password.
 *
 * @internal
 */
final class Cli implements Jobs
{
    /** The exit code that is asked for on a refusal: one that no shell, signal or convention uses. */
    public const REFUSED = 213;
    public const ERROR = 125;

    public function __construct(private readonly Settings $settings)
    {
    }

    public function status(string $name, array $options): array
    {
        return self::decode($this->run(['status', '--json'], $options, $name))[0]
            ?? throw new RuntimeException("joblock gave no status for \"$name\".");
    }

    public function statuses(): array
    {
        // It exits with an error over one unreadable job, and still lists the others.
        $process = $this->process(['status', '--json']);
        $process->run();
        return self::decode($process->getOutput());
    }

    public function declare(string $name, array $options): void
    {
        $this->run(['declare'], $options, $name);
    }

    public function refuses(string $name, array $options): bool
    {
        return $this->run(['foresee'], $options, $name) !== '';
    }

    /** @param list<string> $arguments */
    public function process(array $arguments): Process
    {
        // A crontab's flags are for the jobs, and not for what is done on their behalf.
        $environment = $this->environment() + ['JOBLOCK_OPTIONS' => false];
        return new Process([$this->requireBinary(), ...$arguments], env: $environment);
    }

    /**
     * Runs the command on this process's own input and output, and answers its exit code.
     *
     * @param list<string> $arguments
     */
    public function passThrough(array $arguments): int
    {
        $process = proc_open([$this->requireBinary(), ...$arguments], [], $pipes, null, $this->environment() + getenv());
        return $process === false ? self::ERROR : proc_close($process);
    }

    /** Its path. */
    public function requireBinary(): string
    {
        $binary = $this->settings->binary ?? 'joblock';
        if (str_contains($binary, '/') && is_executable($binary)) {
            return $binary;
        }
        // cron's PATH lacks /usr/local/bin.
        return (new ExecutableFinder())->find($binary, extraDirs: ['/usr/local/bin']) ?? throw new RuntimeException(
            "This needs the joblock command, and cannot find $binary. Install it, or set JOBLOCK_BINARY in .env.",
        );
    }

    /** @return array<string, string> */
    private function environment(): array
    {
        return ['JOBLOCK_STORE' => $this->settings->store];
    }

    /**
     * @param list<string> $command
     * @param array<string, mixed> $options
     */
    private function run(array $command, array $options, string $name): string
    {
        $process = $this->process([...$command, ...Flags::toWords(Flags::fromOptions($options)), '--', $name]);
        if ($process->run() !== 0) {
            $reason = trim($process->getErrorOutput()) ?: $process->getExitCodeText();
            throw new RuntimeException("joblock $command[0] failed: $reason");
        }
        return $process->getOutput();
    }

    /** @return list<array<string, mixed>> */
    private static function decode(string $lines): array
    {
        $decode = fn (string $line): array => json_decode($line, true, flags: JSON_THROW_ON_ERROR);
        return array_map($decode, array_values(array_filter(explode("\n", $lines))));
    }
}

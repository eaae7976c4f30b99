<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Joblock\Laravel\Settings;
use RuntimeException;
use Symfony\Component\Process\ExecutableFinder;
use Symfony\Component\Process\Process;

/**
 * The joblock command. It gets the store in its environment, since `ps` would show a password.
 *
 * @internal
 */
final class Cli
{
    /** The exit code that is asked for on a refusal: one that no shell, signal or convention uses. */
    public const REFUSED = 213;
    public const ERROR = 125;

    public function __construct(private readonly Settings $settings)
    {
    }

    /** @return array<string, mixed> */
    public function status(string $name): array
    {
        $output = $this->run(['status', '--json', '--', $name])->getOutput();
        return json_decode(explode("\n", $output)[0], true)
            ?? throw new RuntimeException("joblock gave no status for \"$name\".");
    }

    public function hasAlertHook(): bool
    {
        return (bool) preg_grep('/\A--on-alert\b/', $this->settings->flags);
    }

    /**
     * Whether a run that does nothing was let in.
     *
     * @param list<string> $flags
     */
    public function runEmpty(string $name, array $flags): bool
    {
        return $this->run(['run', $name, '-E', (string) self::REFUSED, ...$flags, '--', 'true'])->isSuccessful();
    }

    /**
     * A shell line that runs $line under the job's lock, for Laravel to start from this process.
     *
     * @param list<string> $flags
     */
    public function prepareLine(string $name, array $flags, string $line, bool $underSudo): string
    {
        $_ENV['JOBLOCK_STORE'] = $this->settings->store;
        if ($underSudo) {
            // sudo drops the environment.
            $flags[] = "--store={$this->settings->store}";
        }
        $flags = ['-E', (string) self::REFUSED, ...$flags, ...$this->settings->flags];
        $words = [$this->binary(), 'run', $name, ...$flags, '--', '/bin/sh', '-c', $line];
        return implode(' ', array_map(self::quote(...), $words));
    }

    /** In double quotes, because for user() older Laravels put the line in single ones, unescaped. */
    private static function quote(string $word): string
    {
        return '"' . addcslashes($word, '\\"$`') . '"';
    }

    /** @param list<string> $arguments */
    private function run(array $arguments): Process
    {
        $binary = $this->binary();
        $process = new Process([$binary, ...$arguments], env: ['JOBLOCK_STORE' => $this->settings->store]);
        if (!in_array($process->run(), [0, self::REFUSED], true)) {
            $reason = trim($process->getErrorOutput()) ?: $process->getExitCodeText();
            throw new RuntimeException("$binary $arguments[0] failed: $reason");
        }
        return $process;
    }

    private function binary(): string
    {
        // cron's PATH lacks /usr/local/bin.
        return $this->settings->binary
            ?? (new ExecutableFinder())->find('joblock', extraDirs: ['/usr/local/bin'])
            ?? throw new RuntimeException(
                'Scheduled commands need the joblock command, which is not on PATH. '
                . 'Install it, or set JOBLOCK_BINARY in .env.',
            );
    }
}

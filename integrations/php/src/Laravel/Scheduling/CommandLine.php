<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Application as Artisan;
use Illuminate\Support\Arr;
use Joblock\Laravel\Cli;
use Joblock\Laravel\Flags;
use Joblock\Laravel\Settings;

/**
 * The shell line that runs an event's command under its lock. `ps` shows that line for as long as
 * the command runs, so it has no secret in it.
 *
 * @internal
 */
final class CommandLine
{
    private const SECRET_FLAGS = ['--ping', '--ping-header'];
    private const VARIABLE = 'JOBLOCK_SECRET_';
    /** The minutes of a withoutOverlapping() that gives none. */
    private const LARAVELS_EXPIRY = 1440;

    public function __construct(private readonly Cli $joblock, private readonly Settings $settings)
    {
    }

    /** Also sets the variables that the line needs, for Laravel to start it from this process. */
    public function prepare(Task $task): string
    {
        $event = $task->event;
        $flags = Flags::toWords(Arr::except($this->flagsOf($task), self::SECRET_FLAGS));
        $rest = self::quote(...[...$flags, '-E', (string) Cli::REFUSED, '--', '/bin/sh', '-c', $event->command]);
        $line = ($event->user ? $this->startUnderSudo($task) : $this->start($task)) . " $rest";
        if (!$event->runInBackground) {
            return $line;
        }
        // Laravel appends a schedule:finish that looks for the event by a hash of this changed line.
        $finish = Artisan::formatCommandString('schedule:finish') . ' ' . self::quote($event->mutexName());
        return "{ $line; $finish \"\$?\" >/dev/null 2>&1; exit; }";
    }

    public function withdrawSecrets(): void
    {
        Arr::forget($_ENV, preg_grep('/\A' . self::VARIABLE . '/', array_keys($_ENV)));
    }

    /** @return list<string> */
    public function secretsOf(Task $task): array
    {
        return Flags::toWords(Arr::only($this->flagsOf($task), self::SECRET_FLAGS));
    }

    private function start(Task $task): string
    {
        $_ENV['JOBLOCK_STORE'] = $this->settings->store;
        $line = self::quote($this->joblock->requireBinary(), 'run', $task->name);
        foreach ($this->secretsOf($task) as $index => $secret) {
            $_ENV[self::VARIABLE . $index] = $secret;
            $line .= ' "$' . self::VARIABLE . $index . '"';
        }
        return $line;
    }

    /** sudo drops the environment. */
    private function startUnderSudo(Task $task): string
    {
        $store = $this->settings->store;
        $mayHavePassword = preg_match('#://[^/]*:.*@|[?&]#s', $store) === 1;
        if ($mayHavePassword || $this->secretsOf($task)) {
            return Artisan::formatCommandString('joblock:run') . ' ' . self::quote($task->name);
        }
        return self::quote($this->joblock->requireBinary(), 'run', $task->name, "--store=$store");
    }

    /** @return array<string, list<string>> */
    private function flagsOf(Task $task): array
    {
        $own = Flags::fromOptions($task->options);
        $general = Flags::fromWords($this->settings->flags);
        $hasOwnLimit = $task->event->expiresAt !== self::LARAVELS_EXPIRY || isset($task->wishes['stalledAfter']);
        return ($hasOwnLimit ? [] : Arr::only($general, '--stalled-after')) + $own + $general;
    }

    /** In double quotes, because for user() older Laravels put the line in single ones, unescaped. */
    private static function quote(string ...$words): string
    {
        return implode(' ', array_map(fn (string $word): string => '"' . addcslashes($word, '\\"$`') . '"', $words));
    }
}

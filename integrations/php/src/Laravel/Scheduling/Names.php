<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Application as Artisan;
use Illuminate\Console\Scheduling\CallbackEvent;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Contracts\Console\Kernel;
use Illuminate\Contracts\Foundation\Application;
use Joblock\Internal\Name;
use Joblock\Laravel\Settings;

/**
 * The names of events. They stay the same with a new PHP, release directory, frequency or day, so
 * that the runs on either side of a deploy exclude each other.
 *
 * @internal
 */
final class Names
{
    private const DATE = '/\b\d{4}-\d\d-\d\d([ T_]\d\d([:-]\d\d){1,2})?/';

    public function __construct(
        private readonly Settings $settings,
        private readonly Application $app,
        private readonly Wishes $wishes,
    ) {
    }

    /**
     * Laravel lets commands with different lines run side by side, so these never share a name
     * unless the schedule asks for that.
     *
     * @param list<Event> $events
     * @return list<string>
     */
    public function of(array $events): array
    {
        $names = [];
        $linesByName = [];
        foreach ($events as $event) {
            $wishes = $this->wishes->of($event);
            $name = $wishes['name'] ?? $this->lockNameOf($event);
            if ($name === null) {
                $name = $this->chosenNameOf($event) ?? $this->nameFromLine($event);
                $linesByName[$name][$event->command] ??= count($linesByName[$name] ?? []) + 1;
                $number = $linesByName[$name][$event->command];
                $name .= $number > 1 ? " ($number)" : '';
            }
            $host = $wishes['perHost'] ?? false ? '@' . gethostname() : '';
            $names[] = $this->settings->jobName($name . $host);
        }
        return $names;
    }

    /** A name with a digest of arguments, less the digest. */
    public static function withoutDigest(string $name): ?string
    {
        return preg_match('/\A(.*)~[0-9a-f]{12}\z/', $name, $parts) === 1 ? $parts[1] : null;
    }

    /** What Laravel itself locks by, if that is not the line. */
    private function lockNameOf(Event $event): ?string
    {
        if ($event instanceof CallbackEvent) {
            return (string) $event->description;
        }
        return isset($event->mutexNameResolver) ? $event->mutexName() : null;
    }

    /** name() sets the description. So does Laravel, to the command's own, when it is given a class. */
    private function chosenNameOf(Event $event): ?string
    {
        if (!$event->description) {
            return null;
        }
        $command = $this->app->make(Kernel::class)->all()[strtok($this->lineOf($event), ' ')] ?? null;
        return $event->description === $command?->getDescription() ? null : $event->description;
    }

    /** The program, and a digest of whatever else the line has: that may be a secret. */
    private function nameFromLine(Event $event): string
    {
        $line = $this->lineOf($event);
        if (preg_match('#\A([\w:./-]+)(\s|\z)#', $line, $start) !== 1) {
            $start = ['', 'exec'];
        }
        return $line === $start[1] ? $line : "$start[1]~" . Name::digest(preg_replace(self::DATE, 'DATE', $line));
    }

    private function lineOf(Event $event): string
    {
        return trim(str_replace([Artisan::formatCommandString(''), $this->app->basePath() . '/'], '', $event->command));
    }
}

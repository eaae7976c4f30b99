<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Illuminate\Console\Application as Artisan;
use Illuminate\Console\Scheduling\CallbackEvent;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Contracts\Foundation\Application;
use Joblock\Laravel\Settings;

/**
 * The names of events. They stay the same with a new PHP, release directory or frequency, so that
 * the runs on either side of a deploy exclude each other.
 *
 * @internal
 */
final class Names
{
    public function __construct(private readonly Settings $settings, private readonly Application $app)
    {
    }

    public function job(Event $event): string
    {
        return $this->settings->jobName($this->describe($event));
    }

    /** A command that is in the schedule twice has two sets of ticks, as it has in Laravel. */
    public function ticks(Event $event): string
    {
        return $this->settings->jobName("{$this->describe($event)} @ $event->expression");
    }

    private function describe(Event $event): string
    {
        if ($event instanceof CallbackEvent) {
            return (string) $event->description;
        }
        if (isset($event->mutexNameResolver)) {
            return $event->mutexName();
        }
        $line = str_replace([Artisan::formatCommandString(''), $this->app->basePath() . '/'], '', $event->command);
        // Laravel quotes every argument. Most read better without.
        $unquote = fn (array $quoted): string
            => preg_match('#\A[\w@%+=:,./-]+\z#', $quoted[1]) === 1 ? $quoted[1] : $quoted[0];
        return preg_replace_callback("/'((?:'\\\\''|[^'])*)'/", $unquote, $line);
    }
}

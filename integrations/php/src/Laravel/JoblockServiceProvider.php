<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Console\CommandMutex;
use Illuminate\Console\Events\CommandStarting;
use Illuminate\Console\Events\ScheduledTaskFailed;
use Illuminate\Console\Events\ScheduledTaskFinished;
use Illuminate\Console\Scheduling\EventMutex;
use Illuminate\Console\Scheduling\Schedule;
use Illuminate\Console\Scheduling\SchedulingMutex;
use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Support\ServiceProvider;
use Joblock\Laravel\Scheduling\Closures;
use Joblock\Laravel\Scheduling\Commands;
use Joblock\Laravel\Scheduling\OneServerMutex;
use Joblock\Laravel\Scheduling\OverlapMutex;

/** Puts joblock behind withoutOverlapping(), onOneServer() and --isolated, once a store is named. */
final class JoblockServiceProvider extends ServiceProvider
{
    private const CONFIG = __DIR__ . '/../../config/joblock.php';

    public function register(): void
    {
        $this->mergeConfigFrom(self::CONFIG, 'joblock');
        // joblock's own default is local to a host, which would silently undo onOneServer().
        if (!$this->app->make('config')->get('joblock.store')) {
            return;
        }
        $this->app->singleton(Commands::class);
        $this->app->singleton(Closures::class);
        $this->app->singleton(EventMutex::class, OverlapMutex::class);
        $this->app->singleton(SchedulingMutex::class, OneServerMutex::class);
        $this->app->singleton(CommandMutex::class, IsolationMutex::class);
        $this->listen($this->app->make(Dispatcher::class));
    }

    public function boot(): void
    {
        $this->publishes([self::CONFIG => $this->app->configPath('joblock.php')], 'joblock');
    }

    private function listen(Dispatcher $events): void
    {
        $events->listen(ScheduledTaskFinished::class, function (ScheduledTaskFinished $finished): void {
            $this->app->make(OverlapMutex::class)->forget($finished->task);
        });
        $events->listen(ScheduledTaskFailed::class, function (ScheduledTaskFailed $failed): void {
            $this->app->make(OverlapMutex::class)->runnerOf($failed->task)->end($failed->task, $failed->exception);
        });
        $events->listen(CommandStarting::class, function (CommandStarting $starting): void {
            if ($starting->command === 'schedule:finish') {
                $schedule = $this->app->make(Schedule::class);
                $this->app->make(Commands::class)->prepareToFinish($schedule, $starting->input);
            }
        });
    }
}

<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Console\CommandMutex;
use Illuminate\Console\Events\CommandStarting;
use Illuminate\Console\Events\ScheduledTaskFailed;
use Illuminate\Console\Events\ScheduledTaskFinished;
use Illuminate\Console\Scheduling\CacheEventMutex;
use Illuminate\Console\Scheduling\CacheSchedulingMutex;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Console\Scheduling\EventMutex;
use Illuminate\Console\Scheduling\ScheduleRunCommand;
use Illuminate\Console\Scheduling\SchedulingMutex;
use Illuminate\Contracts\Events\Dispatcher;
use Illuminate\Support\ServiceProvider;
use Joblock\Internal\Extension;
use Joblock\Laravel\Scheduling\Gate;
use Joblock\Laravel\Scheduling\OneServerMutex;
use Joblock\Laravel\Scheduling\OverlapMutex;
use Joblock\Laravel\Scheduling\RunAsUserCommand;
use Joblock\Laravel\Scheduling\Tasks;
use Joblock\Laravel\Scheduling\Wishes;
use Symfony\Component\Console\Input\InputInterface;
use Symfony\Component\Console\Output\OutputInterface;

/** Puts joblock behind withoutOverlapping(), onOneServer() and --isolated, once a store is named. */
final class JoblockServiceProvider extends ServiceProvider
{
    private const CONFIG = __DIR__ . '/../../config/joblock.php';

    public function register(): void
    {
        $this->mergeConfigFrom(self::CONFIG, 'joblock');
        $this->commands([JoblockCommand::class, RunAsUserCommand::class]);
        $this->app->singleton(Wishes::class);
        $app = $this->app;
        Event::macro('joblock', function (mixed ...$options) use ($app): Event {
            /** @var Event $this */
            $app->make(Wishes::class)->add($this, $options);
            return $this;
        });
        // The scheduler and the web server may be different users, with different default stores.
        if (!$this->app->make('config')->get('joblock.store')) {
            return;
        }
        $this->app->singleton(Jobs::class, Extension::isLoaded() ? Library::class : Cli::class);
        $this->app->singleton(Gate::class);
        $this->app->singleton(Tasks::class);
        $this->app->singleton(CommandMutex::class, IsolationMutex::class);
        $this->wrapMutexes();
        $this->app->afterResolving(ScheduleRunCommand::class, $this->failOnErrors(...));
        $this->listen($this->app->make(Dispatcher::class));
    }

    public function boot(): void
    {
        $this->publishes([self::CONFIG => $this->app->configPath('joblock.php')], 'joblock');
    }

    /** The application's own stay inside, so that whatever they excluded is still excluded. */
    private function wrapMutexes(): void
    {
        $this->app->singletonIf(EventMutex::class, CacheEventMutex::class);
        $this->app->singletonIf(SchedulingMutex::class, CacheSchedulingMutex::class);
        $this->app->extend(EventMutex::class, fn (EventMutex $own) => new OverlapMutex($own, $this->gate()));
        $this->app->extend(SchedulingMutex::class, fn (SchedulingMutex $own) => new OneServerMutex($own, $this->gate()));
    }

    /** Laravel's schedule:run exits 0 whatever happened, which would hide a store that is down. */
    private function failOnErrors(ScheduleRunCommand $command): void
    {
        $execute = (fn (): callable => $this->execute(...))->call($command);
        $command->setCode(function (InputInterface $input, OutputInterface $output) use ($execute): int {
            return $execute($input, $output) ?: (int) $this->gate()->hasFailed();
        });
    }

    private function listen(Dispatcher $events): void
    {
        $events->listen(CommandStarting::class, function (CommandStarting $starting): void {
            if (str_starts_with((string) $starting->command, 'schedule:')) {
                $this->gate()->prepareFor($starting->command, $starting->output);
            }
        });
        $events->listen(ScheduledTaskFinished::class, function (ScheduledTaskFinished $finished): void {
            $this->gate()->pass($finished->task);
        });
        $events->listen(ScheduledTaskFailed::class, function (ScheduledTaskFailed $failed): void {
            $this->gate()->leave($failed->task, $failed->exception);
        });
    }

    private function gate(): Gate
    {
        return $this->app->make(Gate::class);
    }
}

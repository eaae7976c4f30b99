<?php

declare(strict_types=1);

namespace Joblock\Tests\Laravel;

use Illuminate\Console\Application as Artisan;

use function Joblock\history;
use function Joblock\pause;
use function Joblock\statuses;

final class ScheduleTest extends LaravelTestCase
{
    /** Each is the job `shop:emails:send`. */
    public static function events(): array
    {
        return [
            'foreground' => ['$schedule->command("emails:send")'],
            'background' => ['$schedule->command("emails:send")->runInBackground()'],
            'closure' => ['$schedule->call(fn () => work())->name("emails:send")'],
        ];
    }

    public static function commands(): array
    {
        return array_slice(self::events(), 0, 2);
    }

    public function testTheGuidesSchedule(): void
    {
        $this->schedule(self::fromGuide('$schedule->'));
        $this->tick(['NOW' => '2024-05-01 10:00:00']);
        $this->untilEnded('shop:emails:send');
        $this->assertSame(
            ['shop:emails:send' => 'complete', 'shop:flush' => 'never', 'shop:prune' => 'complete'],
            array_column(statuses(store: $this->store), 'status', 'name'),
        );
    }

    /** @dataProvider events */
    public function testRunsDoNotOverlap(string $event): void
    {
        $this->schedule("noting($event)->withoutOverlapping();");
        $this->hold();
        $this->tick();
        $this->letGo();
        $this->assertNotesBecome(['work', 'success']);
        $status = $this->untilEnded('shop:emails:send');
        $this->assertSame(['complete', 1, 1], [$status['status'], $status['run'], $status['skipped']]);
    }

    public function testWithoutAStoreLaravelKeepsItsOwnLocksAndTheseOverlap(): void
    {
        file_put_contents("$this->directory/.env", '');
        $this->schedule('$schedule->command("emails:send")->withoutOverlapping();');
        $this->hold();
        $this->hold();
        $this->assertSame(['work', 'work'], $this->notes());
        $this->assertSame([], statuses(store: $this->store));
    }

    /** @dataProvider events */
    public function testAKilledRunBlocksNothing(string $event): void
    {
        $this->shareACache();
        $this->schedule("{$event}->withoutOverlapping();");
        $this->hold();
        posix_kill(-posix_getpgid($this->statusOf('shop:emails:send')['pid']), SIGKILL);
        $this->assertSame('crashed', $this->untilEnded('shop:emails:send')['status']);
        $this->letGo();
        $this->tick();
        $this->assertNotesBecome(['work', 'work']);
    }

    public function testACommandKeepsItsLockWhenTheSchedulerIsKilled(): void
    {
        $this->schedule('$schedule->command("emails:send")->withoutOverlapping();');
        $this->hold()->stop(0, SIGKILL);
        $this->tick();
        $this->assertSame(['work'], $this->notes());
    }

    /** @dataProvider commands */
    public function testARunThatLosesTheRaceAfterTheLookCallsNothing(string $event): void
    {
        $this->schedule(<<<PHP
            noting($event)->withoutOverlapping()
                ->before(fn () => Joblock\\pause('shop:emails:send', store: '$this->store'));
            Illuminate\\Support\\Facades\\Event::listen(
                'Illuminate\\Console\\Events\\Scheduled*TaskFinished',
                fn (\$name, \$events) => str_contains(\$name, 'Background') === \$events[0]->task->runInBackground
                    ? note(json_encode(\$events[0]->task->exitCode)) : null,
            );
            PHP);
        $this->tick();
        $this->assertNotesBecome(['null']);
        $this->assertSame('', $this->read('log'));
    }

    /** @dataProvider events */
    public function testAPausedEventIsSkipped(string $event): void
    {
        $this->schedule("noting($event)->withoutOverlapping()->before(fn () => note('before'));");
        pause('shop:emails:send', store: $this->store);
        $this->tick();
        $this->assertSame([], $this->notes());
    }

    public static function failures(): iterable
    {
        $failures = [
            'foreground' => ['$schedule->command("emails:send 3")->name("emails:send 3")', 'exit code 3'],
            'background' => [
                '$schedule->command("emails:send 3")->name("emails:send 3")->runInBackground()',
                'exit code 3',
            ],
            'false' => ['$schedule->call(fn () => false)->name("emails:send 3")', 'returned false'],
            'throw' => ['$schedule->call(fn () => throw new Error("no"))->name("emails:send 3")', 'Error: no'],
        ];
        foreach ($failures as $name => [$event, $error]) {
            yield "$name, withoutOverlapping" => ["{$event}->withoutOverlapping()", $error];
            yield "$name, onOneServer" => ["{$event}->onOneServer()", $error];
        }
    }

    /** @dataProvider failures */
    public function testAFailureIsRecordedAsOne(string $event, string $error): void
    {
        $this->schedule("noting($event);");
        $this->tick();
        $status = $this->untilEnded('shop:emails:send 3');
        $this->assertSame('failed', $status['status']);
        $this->assertStringContainsString($error, $status['error']);
        $this->until(fn () => in_array('failure', $this->notes()));
        $this->assertNotContains('success', $this->notes());
    }

    /**
     * @testWith ["call(fn () => exit(0))->name('job')->withoutOverlapping()", "unfinished"]
     *           ["call(fn () => exit(0))->name('job')->onOneServer()", "unfinished"]
     *           ["call('time')->name('job')->withoutOverlapping()->before(fn () => throw new Error)", "Error"]
     */
    public function testAClosureThatDoesNotFinishHasFailed(string $event, string $error): void
    {
        $this->schedule("\$schedule->$event;");
        $this->tick();
        $this->assertStringContainsString($error, $this->statusOf('shop:job')['error']);
    }

    /** @dataProvider events */
    public function testOneServerRunsEachMinute(string $event): void
    {
        $this->schedule("{$event}->onOneServer()->before(fn () => note('before'));");
        foreach (['10:00:00', '10:01:58'] as $minutes => $time) {
            $servers = array_map(fn () => $this->startTick(['NOW' => "2024-05-01 $time"]), range(1, 3));
            array_map($this->succeed(...), $servers);
            $this->until(fn () => count(history('shop:emails:send', store: $this->store)) > $minutes);
        }
        // A server that gets to the event late still asks for the minute that it started in.
        $this->tick(['NOW' => '2024-05-01 10:01:00']);
        $this->assertSame(['before', 'work', 'before', 'work'], $this->notes());
    }

    /** @dataProvider events */
    public function testOneServerIsOneJobWhoseSkipsAreCounted(string $event): void
    {
        $this->schedule("{$event}->onOneServer();");
        $this->hold(['NOW' => '2024-05-01 10:00:00']);
        $this->tick(['NOW' => '2024-05-01 10:00:00']);
        $this->tick(['NOW' => '2024-05-01 10:01:00']);
        $this->assertSame(['shop:emails:send' => 1], array_column(statuses(store: $this->store), 'skipped', 'name'));
    }

    public function testSlotsLetALongRunOverlapTheNext(): void
    {
        $this->schedule('$schedule->command("emails:send")->onOneServer()->joblock(slots: 5);');
        $this->hold(['NOW' => '2024-05-01 10:00:00']);
        $this->hold(['NOW' => '2024-05-01 10:01:00']);
        $this->assertSame('running', $this->statusOf('shop:emails:send#2')['status']);
    }

    public function testACommandThatIsScheduledTwiceRunsTwice(): void
    {
        $this->schedule('
            $schedule->command("emails:send")->hourly()->onOneServer()->withoutOverlapping();
            $schedule->command("emails:send")->daily()->onOneServer()->withoutOverlapping();
        ');
        $this->tick(['NOW' => '2024-05-01 00:00:00']);
        $this->assertSame(2, $this->statusOf('shop:emails:send')['run']);
    }

    public function testNamesAndAwkwardArguments(): void
    {
        $text = 'it\'s "$HOME" `id` \\ ; é';
        $this->configure('JOBLOCK_PREFIX=staging');
        $this->schedule('
            $schedule->command("emails:send", ["--text" => ' . var_export($text, true) . '])->withoutOverlapping();
            $schedule->command("emails:send", ["--text" => "a@b.example"])->withoutOverlapping();
            $schedule->exec("ls " . base_path("artisan") . " | wc -l >> notes\n")->withoutOverlapping();
        ');
        $this->tick();
        $this->assertSame([$text, 'a@b.example', '1'], $this->notes());
        $names = array_column(statuses(store: $this->store), 'name');
        $this->assertCount(3, preg_grep('/\Astaging:(emails:send|ls)~[0-9a-f]{12}\z/', $names));
    }

    /** @dataProvider commands */
    public function testCallbacksSeeTheEventsOwnCommandAndItsOutput(string $event): void
    {
        $this->schedule("
            \$event = {$event}->withoutOverlapping()->sendOutputTo(base_path('output'));
            \$event->command .= ' && echo printed';
            \$event->after(fn () => note(\$event->command . ': ' . trim(file_get_contents(\$event->output))));
        ");
        $this->tick();
        $line = Artisan::formatCommandString('emails:send && echo printed');
        $this->assertNotesBecome(['work', "$line: printed"]);
    }

    public function testABackgroundRunFromBeforeTheInstallationStillFinishes(): void
    {
        $settings = $this->read('.env');
        file_put_contents("$this->directory/.env", '');
        $this->schedule('noting($schedule->command("emails:send"))->withoutOverlapping()->runInBackground();');
        $this->hold();
        file_put_contents("$this->directory/.env", $settings);
        $this->letGo();
        $this->assertNotesBecome(['work', 'success']);
    }

    public function testCachedConfigurationARelativeStoreAndFlags(): void
    {
        $this->succeed($this->start([PHP_BINARY, 'artisan', 'vendor:publish', '--tag=joblock']));
        $published = str_replace('[],', "['--overdue-after', 60],", $this->read('config/joblock.php'));
        file_put_contents("$this->directory/config/joblock.php", $published);
        file_put_contents("$this->directory/.env", "APP_NAME=Shop\nJOBLOCK_STORE=store\n");
        $this->succeed($this->start([PHP_BINARY, 'artisan', 'config:cache']));
        unlink("$this->directory/.env");

        $this->schedule('$schedule->exec("true")->withoutOverlapping();');
        $this->tick();
        $this->assertSame(60, $this->statusOf('shop:true')['overdue_after']);
    }

    public function testAStalledCommandRunsTheHook(): void
    {
        $flags = "['--stalled-after', '0', '--on-alert', 'echo alert >> notes']";
        file_put_contents("$this->directory/config/joblock.php", "<?php return ['flags' => $flags];");
        $this->schedule('$schedule->command("emails:send")->withoutOverlapping();');
        $this->hold();
        $this->tick();
        $this->until(fn () => count($this->notes()) >= 2);
        $this->assertEqualsCanonicalizing(['work', 'alert'], $this->notes());
    }

    public function testTheStoreIsOnNoCommandLine(): void
    {
        $this->schedule('$schedule->command("emails:send")->withoutOverlapping();');
        $this->hold();
        $line = file_get_contents("/proc/{$this->statusOf('shop:emails:send')['pid']}/cmdline");
        $this->assertStringContainsString('shop:emails:send', $line);
        $this->assertStringNotContainsString($this->store, $line);
    }

    /** @dataProvider commands */
    public function testTheStoreSurvivesSudo(string $event): void
    {
        $this->schedule("noting($event)->withoutOverlapping()->user('www-data');");
        $this->tick($this->withSudo());
        $this->assertNotesBecome(['work', 'success']);
        $this->assertSame('complete', $this->statusOf('shop:emails:send')['status']);
    }

    public function testOnlyClosuresNeedTheExtension(): void
    {
        $this->schedule('
            $schedule->call(fn () => note("first"))->name("first")->withoutOverlapping();
            $schedule->call(fn () => note("second"))->name("second")->onOneServer();
            $schedule->command("emails:send")->withoutOverlapping()->onOneServer();
        ');
        $this->failingTick(self::withoutExtension());
        $this->assertSame(['work'], $this->notes());
        $this->assertStringContainsString('"first" needs the joblock PHP extension', $this->read('log'));
        $this->assertStringContainsString('"second" needs the joblock PHP extension', $this->read('log'));
    }

    public static function troubles(): array
    {
        return [
            'no command' => ['JOBLOCK_BINARY=/no/such/joblock', '/no/such/joblock'],
            'a bad store' => ['JOBLOCK_STORE=/dev/null/locks', '/dev/null/locks'],
            'a store that only a run finds bad' => ['JOBLOCK_STORE=/proc/locks-of-shop', 'could not run'],
        ];
    }

    /** @dataProvider troubles */
    public function testTroubleIsLoggedAndStopsOnlyItsOwnEvent(string $setting, string $logged): void
    {
        $this->configure($setting);
        $this->schedule('
            $schedule->command("emails:send")->withoutOverlapping();
            $schedule->call(fn () => note("unlocked"));
        ');
        $this->failingTick();
        $this->assertSame(['unlocked'], $this->notes());
        $this->assertStringContainsString($logged, $this->read('log'));
    }
}

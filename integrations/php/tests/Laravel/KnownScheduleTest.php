<?php

declare(strict_types=1);

namespace Joblock\Tests\Laravel;

use function Joblock\statuses;

/** What the store is told of the schedule, and `->joblock(...)`. */
final class KnownScheduleTest extends LaravelTestCase
{
    public static function installations(): array
    {
        return ['with the extension' => [[]], 'with the command alone' => [self::withoutExtension()]];
    }

    /** @dataProvider installations */
    public function testEventsAreDeclaredBeforeTheyAreDue(array $environment): void
    {
        $this->schedule('
            $event = fn (string $name) => $schedule->exec("true")->name($name)->withoutOverlapping();
            $event("berlin")->weekdays()->at("2:30")->timezone("Europe/Berlin");
            $event("twice")->hourly();
            $event("twice")->dailyAt("7:15");
            $event("between")->hourly()->between("8:00", "17:00");
            $event("unless")->hourly()->skip(fn () => false);
            $event("offset")->daily()->timezone("+02:00");
            $event("days")->cron("0 0 */2 * 1");
            $event("elsewhere")->hourly()->environments("staging");
            $schedule->exec("false")->hourly();
        ');
        $this->tick(['NOW' => '2024-05-01 10:01:00'] + $environment);
        $declared = [];
        foreach (statuses(store: $this->store) as $status) {
            $declared[substr($status['name'], 5)] = implode('; ', $status['schedule'] ?? []);
        }
        $this->assertSame(
            ['berlin' => '30 2 * * 1-5', 'between' => '', 'days' => '', 'offset' => '', 'twice' => '0 * * * *; 15 7 * * *', 'unless' => ''],
            $declared,
        );
        $this->assertSame('Europe/Berlin', $this->statusOf('shop:berlin')['zone']);
        $this->assertSame('', $this->read('log'));
    }

    public function testADeadSchedulerIsMissedButAFilteredEventIsNot(): void
    {
        $this->schedule('
            $schedule->exec("true")->name("always")->hourly()->onOneServer();
            $schedule->exec("true")->name("by-day")->hourly()->between("8:00", "17:00")->onOneServer();
        ');
        $this->tick();
        $later = $this->start(['joblock', 'check', '--store', $this->store], self::clockOffBy('+3h'));
        $this->assertSame(2, $later->wait());
        $this->assertSame(1, preg_match_all('/shop:\S+ .*missed/', strtok($later->getOutput(), "|\n")));
        $this->assertStringNotContainsString('by-day', strtok($later->getOutput(), "|\n"));
    }

    public function testAChangedEventIsDeclaredAgainAndItsOldArgumentsAreNotExpected(): void
    {
        foreach ([['one', 'hourly'], ['two', 'hourly'], ['two', 'daily']] as [$token, $frequency]) {
            $this->schedule("\$schedule->exec('true $token')->$frequency()->withoutOverlapping();");
            $this->tick();
        }
        $schedules = array_map(fn (array $status) => $status['schedule'] ?? [], statuses(store: $this->store));
        $this->assertEqualsCanonicalizing([[], ['0 0 * * *']], $schedules);
    }

    /**
     * @testWith ["dailyAt('2:30')->timezone('Asia/Tokyo')", "2024-05-01 17:30", "2024-05-02 17:30"]
     *           ["cron('0 0 *\/2 * 1')", "2024-05-05 00:00", "2024-05-06 00:00"]
     *           ["cron('0 0 L * *')", "2024-01-31 00:00", "2024-02-29 00:00"]
     *           ["lastDayOfMonth()", "2024-01-31 00:00", "2024-02-29 00:00"]
     */
    public function testEachTickHasOneRun(string $frequency, string $first, string $second): void
    {
        $this->schedule("\$schedule->call(fn () => work())->name('job')->{$frequency}->onOneServer();");
        foreach (["$first:00", "$first:40", "$second:01", "$second:02"] as $time) {
            $this->tick(['NOW' => $time]);
        }
        $this->assertSame([['work', 'work'], ''], [$this->notes(), $this->read('log')]);
    }

    /** @dataProvider \Joblock\Tests\Laravel\ScheduleTest::events */
    public function testJoblockBringsInAnEventWithNoMutex(string $event): void
    {
        $this->schedule("noting($event)->joblock(overdueAfter: new DateInterval('PT2H'), stalledAfter: INF);");
        $this->hold();
        $this->tick();
        $this->letGo();
        $this->assertNotesBecome(['work', 'success']);
        $status = $this->untilEnded('shop:emails:send');
        $this->assertSame([7200, 1], [$status['overdue_after'], $status['skipped']]);
    }

    public function testAnEventsOptionWinsOverTheGeneralFlags(): void
    {
        file_put_contents("$this->directory/config/joblock.php", "<?php return ['flags' => ['--time-limit', '1h']];");
        $this->schedule('noting($schedule->exec("sleep 60"))->name("job")->joblock(timeLimit: 0.1);');
        $this->tick();
        $this->assertSame(['failure'], $this->notes());
        $this->assertStringContainsString('time limit', $this->statusOf('shop:job')['error']);
    }

    /**
     * @testWith ["name('job')->joblock(timeLimit: 5)", "has no option timeLimit", true]
     *           ["joblock()", "needs a name()", true]
     *           ["name('job')->joblock(wait: 'soon')", "wait", true]
     *           ["name('job')->joblock()", "set JOBLOCK_STORE", false]
     */
    public function testWhatJoblockCannotDoIsAnError(string $calls, string $error, bool $hasStore): void
    {
        $hasStore || file_put_contents("$this->directory/.env", '');
        $this->schedule("\$schedule->call(fn () => work())->$calls; \$schedule->call(fn () => note('next'));");
        $this->startTick()->wait();
        $this->assertSame(['next'], $this->notes());
        $this->assertStringContainsString($error, $this->read('log'));
    }

    public function testArtisanRunsTheCommandWithTheApplicationsStore(): void
    {
        $run = $this->artisan('joblock', 'run', 'job', '--time-limit', '1h', '--', 'sh', '-c', 'echo "$1"; exit 3', 'sh', '--a b');
        $this->assertSame([3, "--a b\n"], [$run->wait(), $run->getOutput()]);
        $this->assertSame(3, json_decode($this->succeed($this->artisan('joblock', 'status', '--json')))->exit_code);
    }
}

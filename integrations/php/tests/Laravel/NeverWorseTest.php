<?php

declare(strict_types=1);

namespace Joblock\Tests\Laravel;

use Joblock\Internal\Name;

use function Joblock\status;
use function Joblock\statuses;

/** Installing the package weakens no lock, and hides no error. */
final class NeverWorseTest extends LaravelTestCase
{
    private const TEN = ['NOW' => '2024-05-01 10:00:00'];

    /** @dataProvider \Joblock\Tests\Laravel\ScheduleTest::events */
    public function testServersThatShareOnlyACacheStayApart(string $event): void
    {
        $this->shareACache();
        $this->schedule("noting($event)->withoutOverlapping();");
        $this->hold();
        $this->tick($this->onAnotherServer());
        $this->letGo();
        $this->assertNotesBecome(['work', 'success']);
        $this->until(fn () => glob("$this->directory/cache/*/*/*") === []);
        $this->tick($this->onAnotherServer());
        $this->assertNotesBecome(['work', 'success', 'work', 'success']);
    }

    public function testTheCacheStillPicksOneServerAndTheOtherHasMissedNothing(): void
    {
        $this->shareACache();
        $this->schedule('$schedule->command("emails:send")->onOneServer();');
        $other = $this->onAnotherServer();
        $this->succeed($this->start([
            'joblock', 'declare', 'shop:emails:send', '--schedule', '* * * * *', '--zone', 'UTC',
        ], $other + self::clockOffBy('-1h')));
        $alerts = fn (): array => status('shop:emails:send', store: $other['JOBLOCK_STORE'])['alerts'];
        $this->assertSame(['missed'], $alerts());
        $this->tick(self::TEN);
        $this->tick(self::TEN + $other);
        $this->assertSame([['work'], []], [$this->notes(), $alerts()]);
    }

    public function testTheCacheThatTheScheduleChoseIsUsed(): void
    {
        $this->shareACache(default: 'array');
        $this->schedule('$schedule->useCache("shared"); $schedule->command("emails:send")->onOneServer();');
        $this->tick(self::TEN);
        $this->tick(self::TEN + $this->onAnotherServer());
        $this->assertSame(['work'], $this->notes());
    }

    public function testApplicationsShareNoName(): void
    {
        $this->schedule('$schedule->call(fn () => work())->name("job")->onOneServer();');
        $applications = [
            [],
            ['APP_ENV' => 'staging'],
            ['APP_ENV' => 'staging', 'APP_URL' => 'https://review.example'],
            ['APP_NAME' => 'Laravel', 'APP_KEY' => 'one'],
            ['APP_NAME' => 'Laravel', 'APP_KEY' => 'two'],
        ];
        foreach ([...$applications, ...$applications] as $variables) {
            $this->tick(self::TEN + $variables);
        }
        $this->assertCount(5, $this->notes());
        $this->assertContains('shop:job', $this->jobs());
    }

    public function testOfTwoInstallationsInProductionTheFirstKeepsTheName(): void
    {
        $this->schedule('$schedule->exec("true")->onOneServer();');
        rmdir($this->store);
        $first = ['APP_URL' => 'https://one.example', 'STORAGE' => '/srv/one'];
        $second = ['APP_URL' => 'https://two.example', 'STORAGE' => '/srv/two'];
        $moved = ['STORAGE' => '/srv/moved'] + $first;
        $renamed = ['APP_URL' => 'https://renamed.example'] + $moved;
        foreach ([$first, $moved, $renamed] as $minute => $variables) {
            $this->tick(['NOW' => "2024-05-01 10:0$minute:00"] + $variables);
            $this->tick(['NOW' => "2024-05-01 10:0$minute:00"] + $second);
        }
        $runs = array_column(statuses(store: $this->store), 'run', 'name');
        $other = 'shop-production-' . Name::digest('https://two.example');
        $this->assertEquals(['shop:true' => 3, "$other:true" => 3], $runs);
        $this->assertSame(["$this->store/joblock.prefix-shop"], glob("$this->store/joblock.prefix*"));
    }

    public function testWhatACommandIsCalled(): void
    {
        $this->schedule('
            class Report extends Illuminate\Console\Command {
                protected $signature = "report {kind?}";
                protected $description = "Write the report";
            }
            app(Illuminate\Contracts\Console\Kernel::class)->registerCommand(new Report());
            $schedule->command(Report::class)->yearly()->withoutOverlapping();
            $schedule->command("report daily")->name("daily")->yearly()->withoutOverlapping();
            $schedule->command("report a")->name("tenant")->yearly()->withoutOverlapping();
            $schedule->command("report b")->name("tenant")->yearly()->withoutOverlapping();
            $schedule->command("report c")->yearly()->joblock(name: "both");
            $schedule->command("report d")->yearly()->joblock(name: "both");
            $schedule->exec("TOKEN=hunter2 true")->yearly()->withoutOverlapping();
            $schedule->command("emails:send", ["--text" => now()->toDateString()])->withoutOverlapping();
        ');
        $this->tick(self::TEN);
        $this->tick(['NOW' => '2024-05-02 10:00:00']);
        $this->assertSame(['2024-05-01', '2024-05-02'], $this->notes());
        $this->assertEqualsCanonicalizing(
            ['both', 'daily', 'emails:send~', 'exec~', 'report', 'tenant', 'tenant (2)'],
            preg_replace('/\Ashop:|(?<=~)[0-9a-f]{12}\z/', '', $this->jobs()),
        );
    }

    /**
     * @testWith [""]
     *           ["->runInBackground()"]
     *           ["->user('www-data')"]
     *           ["->user('www-data')->runInBackground()"]
     */
    public function testAPingGetsThroughAndIsOnNoCommandLine(string $how): void
    {
        $listener = stream_socket_server('tcp://127.0.0.1:0');
        $url = 'http://' . stream_socket_get_name($listener, false) . '/hunter2';
        $this->schedule("\$schedule->command('emails:send'){$how}->joblock(ping: '$url');");
        $this->hold($this->withSudo());
        $this->assertStringContainsString('/hunter2/start', fgets(stream_socket_accept($listener)));
        $lines = $this->read('sudo.log');
        for ($pid = $this->statusOf('shop:emails:send')['pid']; $pid > 1 && $pid !== getmypid();) {
            $lines .= file_get_contents("/proc/$pid/cmdline");
            $pid = (int) explode(' ', strrchr(file_get_contents("/proc/$pid/stat"), ')'))[2];
        }
        $this->assertStringContainsString('shop:emails:send', $lines);
        $this->assertStringNotContainsString('hunter2', $lines);
    }

    public function testSudoGetsNoPassword(): void
    {
        $url = getenv('TEST_DATABASE') ?: $this->markTestSkipped('This needs a database.');
        $this->assertMatchesRegularExpression('#//[^/]*:.*@#', $url);
        $this->configure("JOBLOCK_STORE=$url");
        $this->schedule('noting($schedule->command("emails:send"))->onOneServer()->user("www-data");');
        $this->tick($this->withSudo());
        $this->assertSame(['work', 'success'], $this->notes(), $this->read('log'));
        $this->assertSame('complete', status('shop:emails:send', store: $url)['status']);
        $this->assertStringNotContainsString('://', $this->read('sudo.log'));
    }

    /** @dataProvider \Joblock\Tests\Laravel\ScheduleTest::events */
    public function testABrokenStoreIsAnErrorAndLeavesTheTickToAnotherServer(string $event): void
    {
        $this->shareACache();
        $this->schedule("{$event}->onOneServer();");
        $broken = $this->failingTick(self::TEN + ['JOBLOCK_STORE' => '/dev/null/locks']);
        $this->assertStringNotContainsString('another server', $broken->getOutput());
        $this->assertMatchesRegularExpression('#did not run: .*/dev/null/locks#', $broken->getErrorOutput());
        $this->assertSame([], $this->notes());
        $this->tick(self::TEN);
        $this->assertNotesBecome(['work']);
    }

    public function testTheMinutesAreALimitAndClearingTellsTheTruth(): void
    {
        $this->shareACache();
        $this->schedule('$schedule->command("emails:send")->withoutOverlapping(10);');
        $this->hold();
        $this->assertSame(600, $this->statusOf('shop:emails:send')['stalled_after']);
        $clear = $this->artisan('schedule:clear-cache');
        $this->assertStringNotContainsString('Deleting', $this->succeed($clear));
        $this->assertStringContainsString("artisan joblock stop 'shop:emails:send'", $clear->getErrorOutput());
        $this->tick($this->onAnotherServer());
        $this->assertSame(['work'], $this->notes());
    }

    public function testClearingFreesTheMutexOfAServerThatIsGone(): void
    {
        $this->shareACache();
        $this->schedule('$schedule->call(fn () => work())->name("job")->withoutOverlapping();');
        $this->hold($this->onAnotherServer())->stop(0, SIGKILL);
        $this->letGo();
        $this->assertStringContainsString('Deleting', $this->succeed($this->artisan('schedule:clear-cache')));
        $this->tick();
        $this->assertSame(['work', 'work'], $this->notes());
    }
}

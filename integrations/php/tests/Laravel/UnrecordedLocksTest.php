<?php

declare(strict_types=1);

namespace Joblock\Tests\Laravel;

use function Joblock\statuses;

/** The queue middleware and Isolatable commands. The scheduler serves to run code in the application. */
final class UnrecordedLocksTest extends LaravelTestCase
{
    private function queueJob(string $middleware): void
    {
        $this->schedule(<<<PHP
            class Ship implements Illuminate\Contracts\Queue\ShouldQueue {
                function __construct(public \$orderId) {}
                function handle() { work("ship \$this->orderId"); getenv('THROW') && throw new Error; }
                function release(\$delay) { note("again in \$delay"); }
                $middleware
            }
            \$schedule->call(function () {
                foreach (explode(',', getenv('ORDERS')) as \$order) {
                    rescue(fn () => Illuminate\Support\Facades\Queue::push(new Ship(\$order)));
                }
            });
            PHP);
    }

    public function testAQueuedJobWaitsItsTurnForOneKeyOnly(): void
    {
        $this->queueJob(self::fromGuide('function middleware'));
        $worker = $this->hold(['ORDERS' => '1']);
        $this->tick(['ORDERS' => '1']);
        $this->hold(['ORDERS' => '2']);
        $worker->stop(0, SIGKILL);
        $this->letGo();
        $this->tick(['ORDERS' => '1,1', 'THROW' => '1']);
        $this->assertSame(['ship 1', 'again in 0', 'ship 2', 'ship 1', 'ship 1'], $this->notes());
        $this->assertSame([], statuses(store: $this->store));
    }

    public function testTheCacheStillKeepsServersApartAndForgetsAKilledWorker(): void
    {
        $this->shareACache();
        $this->queueJob(self::fromGuide('function middleware'));
        $worker = $this->hold(['ORDERS' => '1']);
        $this->tick(['ORDERS' => '1'] + $this->onAnotherServer());
        $worker->stop(0, SIGKILL);
        $this->letGo();
        $this->tick(['ORDERS' => '1']);
        $this->tick(['ORDERS' => '1'] + $this->onAnotherServer());
        $this->assertSame(['ship 1', 'again in 0', 'ship 1', 'ship 1'], $this->notes());
    }

    public function testAQueuedJobCanBeDropped(): void
    {
        $this->queueJob('function middleware() { return [(new Joblock\Laravel\WithoutOverlapping)->dontRelease()]; }');
        $this->hold(['ORDERS' => '1']);
        $this->tick(['ORDERS' => '2']);
        $this->assertSame(['ship 1'], $this->notes());
    }

    public function testAPauseDropsNoJob(): void
    {
        $this->queueJob('function middleware() { return [(new Joblock\Laravel\WithoutOverlapping)->dontRelease()]; }');
        $this->succeed($this->start(['joblock', 'pause', '--all', '--store', $this->store]));
        $this->tick(['ORDERS' => '1']);
        $this->assertSame(['again in 60'], $this->notes());
    }

    public function testTheMiddlewareSaysWhatItLacks(): void
    {
        $this->queueJob(self::fromGuide('function middleware'));
        $this->tick(['ORDERS' => '1'] + self::withoutExtension());
        file_put_contents("$this->directory/.env", '');
        $this->tick(['ORDERS' => '1']);
        $this->assertSame([], $this->notes());
        $this->assertStringContainsString('needs the joblock PHP extension', $this->read('log'));
        $this->assertStringContainsString('set JOBLOCK_STORE', $this->read('log'));
    }

    /** Laravel has Isolatable from 9.38. This makes the calls that its Command makes. */
    public function testAnIsolatedCommand(): void
    {
        $this->schedule(<<<'PHP'
            namespace Illuminate\Console;

            if (!interface_exists(CommandMutex::class)) {
                interface CommandMutex {
                    function create($command);
                    function exists($command);
                    function forget($command);
                }
            }
            $command = new class extends Command {
                protected $name = 'import';
                function isolatableId() { return getenv('ID'); }
            };
            $schedule->call(function () use ($command) {
                if (!app(CommandMutex::class)->create($command)) {
                    return note(app(CommandMutex::class)->exists($command) ? 'busy' : 'unseen');
                }
                work('import ' . getenv('ID'));
                app(CommandMutex::class)->forget($command);
                note(app(CommandMutex::class)->exists($command) ? 'kept' : 'free');
            });
            PHP);
        $this->shareACache();
        $first = $this->hold(['ID' => '1']);
        $this->tick(['ID' => '1']);
        $this->tick(['ID' => '1'] + $this->onAnotherServer());
        $this->hold(['ID' => '2'])->stop(0, SIGKILL);
        $this->letGo();
        $this->succeed($first);
        $this->tick(['ID' => '2']);
        $this->assertSame(['import 1', 'busy', 'unseen', 'import 2', 'free', 'import 2', 'free'], $this->notes());
        $this->assertSame([], statuses(store: $this->store));
    }
}

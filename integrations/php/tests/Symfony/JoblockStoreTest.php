<?php

declare(strict_types=1);

namespace Joblock\Tests\Symfony;

use Joblock\Symfony\JoblockStore;
use Joblock\Tests\TestCase;
use Symfony\Component\Lock\Exception\LockAcquiringException;
use Symfony\Component\Lock\Exception\LockConflictedException;
use Symfony\Component\Lock\Exception\UnserializableKeyException;
use Symfony\Component\Lock\Key;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\Store\CombinedStore;
use Symfony\Component\Lock\Strategy\UnanimousStrategy;

use function Joblock\statuses;

/** What Symfony asks of its own stores. With TEST_DATABASE set, this runs on that PostgreSQL. */
final class JoblockStoreTest extends TestCase
{
    private JoblockStore $locks;
    private string $resource;
    /** @var list<Key> Three for one resource. */
    private array $keys;

    protected function setUp(): void
    {
        parent::setUp();
        $this->store = getenv('TEST_DATABASE') ?: $this->store;
        $this->locks = new JoblockStore($this->store);
        $this->resource = basename($this->directory);
        $this->keys = array_map(fn () => new Key($this->resource), range(0, 2));
    }

    protected function tearDown(): void
    {
        array_map($this->locks->delete(...), $this->keys);
        parent::tearDown();
    }

    /** Each step is a method, a key, whether that succeeds, and which keys hold the lock afterwards. */
    public static function scenarios(): array
    {
        return [
            'saving and deleting' => [[['save', 0, true, [0]], ['delete', 0, true, []]]],
            'saving twice' => [[['save', 0, true, [0]], ['save', 0, true, [0]], ['delete', 0, true, []]]],
            'a second key' => [[
                ['save', 0, true, [0]],
                ['save', 1, false, [0]],
                ['delete', 1, true, [0]],
                ['delete', 0, true, []],
                ['save', 1, true, [1]],
            ]],
            'readers first' => [[
                ['saveRead', 0, true, [0]],
                ['saveRead', 1, true, [0, 1]],
                ['save', 2, false, [0, 1]],
                ['delete', 0, true, [1]],
                ['save', 2, false, [1]],
                ['delete', 1, true, []],
                ['save', 2, true, [2]],
            ]],
            'a writer first' => [[
                ['save', 0, true, [0]],
                ['saveRead', 1, false, [0]],
                ['delete', 0, true, []],
                ['saveRead', 1, true, [1]],
            ]],
            'promotion beside a reader' => [[
                ['saveRead', 0, true, [0]],
                ['saveRead', 1, true, [0, 1]],
                ['save', 0, false, [0, 1]],
                ['delete', 1, true, [0]],
                ['save', 2, false, [0]],
            ]],
            'promotion' => [[['saveRead', 0, true, [0]], ['save', 0, true, [0]], ['saveRead', 1, false, [0]]]],
            'demotion' => [[
                ['save', 0, true, [0]],
                ['saveRead', 0, true, [0]],
                ['saveRead', 1, true, [0, 1]],
                ['save', 2, false, [0, 1]],
            ]],
            'waiting for this process' => [[
                ['waitAndSave', 0, true, [0]],
                ['waitAndSave', 1, false, [0]],
                ['waitAndSaveRead', 1, false, [0]],
            ]],
        ];
    }

    /** @dataProvider scenarios */
    public function testScenario(array $steps): void
    {
        foreach ($steps as $number => [$method, $key, $succeeds, $holders]) {
            try {
                $this->locks->$method($this->keys[$key]);
                $succeeded = true;
            } catch (LockConflictedException) {
                $succeeded = false;
            }
            $holding = array_keys(array_filter($this->keys, $this->locks->exists(...)));
            $this->assertSame([$succeeds, $holders], [$succeeded, $holding], "step $number");
        }
    }

    public function testEveryResourceHasALockOfItsOwn(): void
    {
        $long = str_repeat('я', 300);
        $resources = ['', 'a', "a\n", "a\t", "\xff", "\xfe", '../a', "{$long}1", "{$long}2"];
        $this->keys = array_map(fn ($resource) => new Key($resource), $resources);
        array_map($this->locks->save(...), $this->keys);
        $this->locks->delete($this->keys[0]);
        $this->assertSame(range(1, 8), array_keys(array_filter($this->keys, $this->locks->exists(...))));

        $this->expectException(LockConflictedException::class);
        $this->locks->save(new Key("{$long}2"));
    }

    /**
     * @testWith ["waitAndSave"]
     *           ["waitAndSaveRead"]
     */
    public function testWaitingForAnotherProcess(string $method): void
    {
        // The holder stays until the alarm, whose handler can only run inside the wait.
        $work = 'echo in; until [ -e go ]; do sleep 0.01; done';
        $holder = $this->start(['joblock', 'run', $this->resource, '--store', $this->store, '--', 'sh', '-c', $work]);
        $this->until(fn () => $holder->getOutput() === "in\n");
        pcntl_async_signals(true);
        pcntl_signal(SIGALRM, fn () => touch("$this->directory/go"));
        pcntl_alarm(1);

        $this->locks->$method($this->keys[0]);
        $this->assertFileExists("$this->directory/go");
        $this->assertTrue($this->locks->exists($this->keys[0]));
    }

    public function testAKeyCannotGoToAnotherProcess(): void
    {
        $this->locks->save($this->keys[0]);
        $this->expectException(UnserializableKeyException::class);
        serialize($this->keys[0]);
    }

    public function testALockHasNoExpiryAndEndsWithItsObject(): void
    {
        $factory = new LockFactory($this->locks);
        $lock = $factory->createLock($this->resource, ttl: 30);
        $this->assertTrue($lock->acquire());
        $lock->refresh();
        $this->assertNull($lock->getRemainingLifetime());
        $this->assertFalse($factory->createLock($this->resource)->acquire());
        unset($lock);
        $this->assertTrue($factory->createLock($this->resource)->acquire());
    }

    public function testALockThatIsNotHeldCannotBeRefreshed(): void
    {
        $this->expectException(LockConflictedException::class);
        $this->locks->putOffExpiration($this->keys[0], 30);
    }

    public function testItIsRecordedOnlyOnRequest(): void
    {
        foreach (['quiet:' => false, 'recorded:' => true] as $prefix => $record) {
            $store = new JoblockStore($this->store, $prefix, $record);
            $store->save($this->keys[0]);
            $store->delete($this->keys[0]);
        }
        $names = array_column(statuses(store: $this->store), 'name');
        $this->assertSame(["recorded:$this->resource"], array_values(preg_grep("/$this->resource/", $names)));
    }

    public function testTwoStoresCanBeCombined(): void
    {
        $second = new JoblockStore("$this->directory/second");
        $both = new CombinedStore([$this->locks, $second], new UnanimousStrategy());
        $both->save($this->keys[0]);
        $this->assertFalse((new LockFactory($second))->createLock($this->resource)->acquire());
        $both->delete($this->keys[0]);
        $this->assertTrue((new LockFactory($second))->createLock($this->resource)->acquire());
    }

    public function testABrokenStoreIsAnErrorAndNotAConflict(): void
    {
        $this->expectException(LockAcquiringException::class);
        (new LockFactory(new JoblockStore('/dev/null/locks')))->createLock('job')->acquire();
    }
}

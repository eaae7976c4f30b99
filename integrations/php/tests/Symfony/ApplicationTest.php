<?php

declare(strict_types=1);

namespace Joblock\Tests\Symfony;

use Joblock\Lock;
use Joblock\Tests\TestCase;
use Symfony\Component\Process\Process;

use function Joblock\statuses;

/** A whole application, whose store is named only in .env. */
final class ApplicationTest extends TestCase
{
    protected function setUp(): void
    {
        parent::setUp();
        $this->install(__DIR__ . '/app');
    }

    private function define(string $class): void
    {
        file_put_contents("$this->directory/command.php", <<<PHP
            <?php
            use Symfony\Component\Console\Command\Command;
            use Symfony\Component\Console\Input\InputInterface;
            use Symfony\Component\Console\Output\OutputInterface;
            $class
            PHP);
    }

    private function defineExclusive(string $work, string $members = ''): void
    {
        $class = str_replace('return Command::FAILURE;', $work, self::fromGuide('class ImportCommand'));
        $this->define(str_replace('Exclusive;', "Exclusive; $members", $class));
    }

    private function import(string ...$arguments): Process
    {
        return $this->start([PHP_BINARY, 'console', 'app:import', ...$arguments]);
    }

    /**
     * @testWith ["return Command::SUCCESS;", 0, null]
     *           ["return Command::FAILURE;", 1, "exit code 1"]
     *           ["throw new LogicException('no rows');", 1, "LogicException: no rows"]
     *           ["exit(0);", 0, "the process exited before the command returned"]
     */
    public function testHowAnExclusiveCommandEnds(string $work, int $code, ?string $error): void
    {
        $this->defineExclusive($work);
        $this->assertSame($code, $this->import()->wait());
        $status = $this->statusOf('app:import');
        $this->assertSame([$error ? 'failed' : 'complete', $error], [$status['status'], $status['error'] ?? null]);
    }

    public function testASecondRunIsRefusedUntilTheFirstIsKilled(): void
    {
        $this->defineExclusive('echo "ran"; while (file_exists("hold")) usleep(5000); return 0;');
        touch("$this->directory/hold");
        $first = $this->import();
        $this->until(fn () => $first->getOutput() === 'ran');

        $second = $this->import();
        $this->assertSame('', $this->succeed($second));
        $this->assertSame("joblock: \"app:import\" did not run: busy\n", $second->getErrorOutput());

        $first->stop(0, SIGKILL);
        unlink("$this->directory/hold");
        $this->assertSame('ran', $this->succeed($this->import()));
    }

    public function testAClassAndItsParentCanBothBeExclusive(): void
    {
        $this->define('class Base extends Command { use Joblock\Symfony\Exclusive; }
            class ImportCommand extends Base {
                use Joblock\Symfony\Exclusive;
                function execute(InputInterface $input, OutputInterface $output): int { echo "ran"; return 0; }
            }');
        $this->assertSame('ran', $this->succeed($this->import()));
        $this->assertSame('complete', $this->statusOf('app:import')['status']);
    }

    /**
     * @testWith ["var/locks"]
     *           ["%kernel.project_dir%/var/locks"]
     */
    public function testAStoreThatDependsOnTheWorkingDirectoryIsRefused(string $store): void
    {
        $this->defineExclusive('echo "ran"; return 0;');
        file_put_contents("$this->directory/.env", "JOBLOCK_STORE=$store\n");
        $process = $this->import();
        $this->assertSame([1, ''], [$process->wait(), $process->getOutput()]);
        $this->assertStringContainsString('relative path', $process->getErrorOutput());
    }

    /**
     * @testWith ["$lock->release();", "complete"]
     *           ["exit(0);", "failed"]
     *           ["", "failed"]
     */
    public function testARecordedLockIsCompleteOnlyIfItIsReleased(string $work, string $ending): void
    {
        foreach (['true', 'false'] as $autoRelease) {
            $this->define('class ImportCommand extends Command {
                function execute(InputInterface $input, OutputInterface $output): int {
                    $locks = new Symfony\Component\Lock\LockFactory(new Joblock\Symfony\JoblockStore(record: true));
                    $lock = $locks->createLock("invoices", autoRelease: ' . $autoRelease . ');
                    $lock->acquire();
                    ' . $work . '
                    return 0;
                }
            }');
            $this->succeed($this->import());
            $this->assertSame($ending, $this->statusOf('invoices')['status']);
        }
    }

    public function testOptions(): void
    {
        $options = str_replace("'1h'", "'1h', 'at' => '2024-05-01T10:00:00Z'", self::fromGuide('joblockOptions'));
        $this->defineExclusive('echo "ran"; return 0;', $options);
        $this->assertSame('ran', $this->succeed($this->import()));
        $this->assertSame(3 * 3600, $this->statusOf('shop:import')['overdue_after']);

        [$quiet, $verbose] = [$this->import(), $this->import('-v')];
        $this->assertSame('', $this->succeed($quiet) . $this->succeed($verbose) . $quiet->getErrorOutput());
        $this->assertStringContainsString('too_soon', $verbose->getErrorOutput());
    }

    public function testWithoutTheExtensionTheCommandSaysSo(): void
    {
        $this->defineExclusive('echo "ran"; return 0;');
        $process = $this->start([PHP_BINARY, 'console', 'app:import'], self::withoutExtension());
        $this->assertSame([1, ''], [$process->wait(), $process->getOutput()]);
        $this->assertStringContainsString('needs the joblock PHP extension', $process->getErrorOutput());
    }

    public function testAnInvokableCommandThatWouldNotLockIsAnError(): void
    {
        $this->define('class ImportCommand { use Joblock\Symfony\Exclusive; function __invoke() { echo "ran"; } }');
        $process = $this->import();
        $this->assertSame(255, $process->wait());
        $this->assertStringContainsString('getApplication', $process->getOutput() . $process->getErrorOutput());
    }

    public function testApplicationsShareNoName(): void
    {
        $settings = $this->read('.env');
        $named = 'protected function joblockOptions(): array { return ["name" => "shop:import"]; }';
        $applications = [
            ['APP_SECRET=one', ''],
            ['APP_SECRET=two', ''],
            ["APP_SECRET=one\nAPP_ENV=staging", ''],
            ["APP_SECRET=one\nAPP_ENV=prod", $named],
            ["APP_SECRET=one\nAPP_ENV=staging", $named],
            ['JOBLOCK_PREFIX=copy', $named],
        ];
        foreach ($applications as [$variables, $members]) {
            file_put_contents("$this->directory/.env", "$settings$variables\n");
            $this->defineExclusive('echo Joblock\Lock::current($this->joblockName())->runNumber(); return 0;', $members);
            $this->assertSame('1', $this->succeed($this->import()));
        }
        $this->assertSame('complete', $this->statusOf('shop:import')['status']);
        $this->assertSame('complete', $this->statusOf('copy:shop:import')['status']);
    }

    public function testTheGuidesFactoryLeavesTheDefaultOneAlone(): void
    {
        file_put_contents("$this->directory/services.yaml", self::fromGuide('services:'));
        $this->define('use Symfony\Component\Lock\{LockFactory, Store};
        class ImportCommand extends Command {
            function __construct(private LockFactory $joblockFactory, private LockFactory $others) {
                parent::__construct();
            }
            function execute(InputInterface $input, OutputInterface $output): int {
                echo $this->joblockFactory->createLock("invoices")->acquire() ? "won" : "busy";
                return (fn () => $this->store)->call($this->others) instanceof Store\FlockStore ? 0 : 1;
            }
        }');
        $this->assertSame('won', $this->succeed($this->import()));
        $this->assertSame([], statuses(store: $this->store));
        $holder = Lock::acquire('shop:invoices', store: $this->store);
        $this->assertSame('busy', $this->succeed($this->import()));
        $holder->release();
    }
}

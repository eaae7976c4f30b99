<?php

declare(strict_types=1);

namespace Joblock\Tests;

use Closure;
use Illuminate\Filesystem\Filesystem;
use Symfony\Component\Process\Process;

use function Joblock\status;

/** Each test has a directory, with its store in it. No process outlives its test. */
abstract class TestCase extends \PHPUnit\Framework\TestCase
{
    /** Seconds. Only a failing test ever waits this long. */
    private const PATIENCE = 60;

    /** @var array<string, string> Each application's installed copy. */
    private static array $installed = [];

    protected string $directory;
    protected string $store;
    /** @var list<Process> */
    private array $started = [];
    /** @var list<int> */
    private array $groups = [];

    protected function setUp(): void
    {
        $this->directory = sys_get_temp_dir() . '/joblock-test-' . bin2hex(random_bytes(6));
        $this->store = "$this->directory/store";
        mkdir($this->store, recursive: true);
    }

    protected function tearDown(): void
    {
        foreach ($this->groups as $group) {
            posix_kill(-$group, SIGKILL);
        }
        foreach ($this->started as $process) {
            $process->stop(0);
        }
        (new Filesystem())->deleteDirectory($this->directory);
    }

    /** Starts a process in a group of its own, whose id is its pid. */
    protected function start(array $line, array $environment = []): Process
    {
        $this->started[] = $process = new Process(
            ['setsid', ...$line],
            $this->directory,
            $environment + ['JOBLOCK_STORE' => false],
            timeout: self::PATIENCE,
        );
        $process->start();
        // One that has ended already has no pid.
        array_push($this->groups, ...array_filter([$process->getPid()]));
        return $process;
    }

    protected function succeed(Process $process): string
    {
        $this->assertSame(0, $process->wait(), $process->getOutput() . $process->getErrorOutput());
        return $process->getOutput();
    }

    protected function until(Closure $condition): void
    {
        $deadline = time() + self::PATIENCE;
        while (!$condition()) {
            if (time() > $deadline) {
                $this->fail('gave up waiting');
            }
            usleep(5000);
        }
    }

    protected function statusOf(string $name): array
    {
        return status($name, store: $this->store);
    }

    protected function untilEnded(string $name): array
    {
        $this->until(fn () => !in_array($this->statusOf($name)['status'], ['never', 'running']));
        return $this->statusOf($name);
    }

    protected function read(string $file): string
    {
        return is_file("$this->directory/$file") ? file_get_contents("$this->directory/$file") : '';
    }

    /** The guide's block of code that has this text in it. */
    protected static function fromGuide(string $text): string
    {
        $guide = file_get_contents(dirname(__DIR__, 3) . '/docs/guides/laravel-and-symfony.md');
        preg_match_all('/^```\w+\n(.*?)^```/ms', $guide, $blocks);
        return array_values(array_filter($blocks[1], fn ($block) => str_contains($block, $text)))[0];
    }

    /** Copies an application here, with the package installed in it as the guide says. */
    protected function install(string $application): void
    {
        self::$installed[$application] ??= $this->installOnce($application);
        $this->succeed($this->start(['cp', '-a', self::$installed[$application] . '/.', '.']));
        file_put_contents("$this->directory/.env", str_replace('/var/lib/joblock', $this->store, $this->read('.env')));
    }

    private function installOnce(string $application): string
    {
        $copy = "$this->directory-installed";
        $files = new Filesystem();
        $files->copyDirectory($application, $copy);
        register_shutdown_function($files->deleteDirectory(...), $copy);
        $files->put("$copy/composer.json", '{"repositories": {"packagist.org": false}}');
        $lines = str_replace('/path/to/joblock', dirname(__DIR__, 3), self::fromGuide('composer require'));
        $this->succeed($this->start(['env', '-C', $copy, 'sh', '-ec', $lines], [
            'COMPOSER_HOME' => "$this->directory/composer",
            'COMPOSER_ALLOW_SUPERUSER' => '1',
            'COMPOSER_DISABLE_NETWORK' => '1',
            'COMPOSER_NO_AUDIT' => '1',
            'COMPOSER_NO_INTERACTION' => '1',
            'COMPOSER_ROOT_VERSION' => '1.0.0',
        ]));
        return $copy;
    }

    /** The environment for a PHP that lacks the extension. */
    protected static function withoutExtension(): array
    {
        return ['PHP_INI_SCAN_DIR' => false];
    }
}

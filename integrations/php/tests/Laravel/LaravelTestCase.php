<?php

declare(strict_types=1);

namespace Joblock\Tests\Laravel;

use Joblock\Tests\TestCase;
use Symfony\Component\Process\Process;

abstract class LaravelTestCase extends TestCase
{
    protected function setUp(): void
    {
        parent::setUp();
        $this->install(__DIR__ . '/app');
        mkdir("$this->directory/bootstrap/cache", recursive: true);
    }

    protected function schedule(string $source): void
    {
        file_put_contents("$this->directory/schedule.php", "<?php $source");
    }

    protected function configure(string $line): void
    {
        file_put_contents("$this->directory/.env", "$line\n", FILE_APPEND);
    }

    /** Every tick then has the same cache, as servers have that share Redis. */
    protected function shareACache(string $default = 'shared'): void
    {
        $stores = ['array' => ['driver' => 'array'], 'shared' => ['driver' => 'file', 'path' => "$this->directory/cache"]];
        $settings = var_export(['default' => $default, 'stores' => $stores], true);
        file_put_contents("$this->directory/config/cache.php", "<?php return $settings;");
    }

    /** The environment of a server with a store of its own. */
    protected function onAnotherServer(): array
    {
        return ['JOBLOCK_STORE' => "$this->directory/other-store"];
    }

    /** An environment with a `sudo` that logs its line and drops joblock's variables, as the real one does. */
    protected function withSudo(): array
    {
        mkdir("$this->directory/bin");
        $script = "#!/bin/sh\necho \"\$*\" >> sudo.log\nshift 3\nexec env -i PATH=\"\$PATH\" \"\$@\"\n";
        file_put_contents("$this->directory/bin/sudo", $script);
        chmod("$this->directory/bin/sudo", 0755);
        return ['PATH' => "$this->directory/bin:" . getenv('PATH')];
    }

    protected static function clockOffBy(string $offset): array
    {
        [$library] = glob('/usr/lib/*/faketime/libfaketimeMT.so.1');
        return ['LD_PRELOAD' => $library, 'FAKETIME' => $offset, 'FAKETIME_DISABLE_SHM' => '1'];
    }

    protected function artisan(string ...$arguments): Process
    {
        return $this->start([PHP_BINARY, 'artisan', ...$arguments]);
    }

    /** @return list<string> */
    protected function jobs(): array
    {
        return array_column(\Joblock\statuses(store: $this->store), 'name');
    }

    protected function startTick(array $environment = []): Process
    {
        return $this->start([PHP_BINARY, 'artisan', 'schedule:run'], $environment);
    }

    protected function tick(array $environment = []): void
    {
        $this->succeed($this->startTick($environment));
    }

    protected function failingTick(array $environment = []): Process
    {
        $tick = $this->startTick($environment);
        $this->assertSame(1, $tick->wait(), $tick->getOutput() . $tick->getErrorOutput());
        return $tick;
    }

    /** Starts a tick whose work stays inside until letGo(). */
    protected function hold(array $environment = []): Process
    {
        touch("$this->directory/hold");
        $before = count($this->notes());
        $scheduler = $this->startTick($environment);
        $this->until(fn () => count($this->notes()) > $before);
        return $scheduler;
    }

    protected function letGo(): void
    {
        unlink("$this->directory/hold");
    }

    /** @return list<string> */
    protected function notes(): array
    {
        return array_values(array_filter(explode("\n", $this->read('notes'))));
    }

    /** Background events end after their scheduler has. */
    protected function assertNotesBecome(array $expected): void
    {
        $this->until(fn () => count($this->notes()) >= count($expected));
        $this->assertSame($expected, $this->notes(), $this->read('log'));
    }
}

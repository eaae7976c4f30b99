<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Contracts\Foundation\Application;
use Joblock\Internal\Name;
use RuntimeException;

/**
 * What config/joblock.php says.
 *
 * @internal
 */
final class Settings
{
    public readonly string $store;
    public readonly ?string $binary;
    /** @var list<string> */
    public readonly array $flags;
    private readonly string $prefix;

    public function __construct(Application $app)
    {
        $config = $app->make('config');
        $store = $config->get('joblock.store')
            ?: throw new RuntimeException('joblock has no store: set JOBLOCK_STORE in .env.');
        // The scheduler and the web server start in different directories.
        $isRelative = preg_match('/\A[\w.][^:@=]*\z/', $store) === 1;
        $this->store = $isRelative ? $app->basePath($store) : $store;
        $this->binary = $config->get('joblock.binary') ?: null;
        $this->flags = array_map(strval(...), array_values($config->get('joblock.flags')));
        $this->prefix = $config->get('joblock.prefix');
    }

    public function jobName(string $name): string
    {
        return Name::from("$this->prefix:$name");
    }
}

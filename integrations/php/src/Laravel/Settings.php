<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Contracts\Config\Repository as Config;
use Illuminate\Contracts\Foundation\Application;
use Illuminate\Support\Str;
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
    private ?PrefixClaim $claim = null;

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
        $this->prefix = $config->get('joblock.prefix') ?: $this->ownPrefix($app, $config);
    }

    public function jobName(string $name): string
    {
        return Name::from("$this->prefix:$name");
    }

    /** For when the store may have been created since these settings were read. */
    public function claimPrefix(): void
    {
        $this->claim?->take();
    }

    /** Whether other servers can have the same store. A directory or `localhost` is each server's own. */
    public function isShared(): bool
    {
        $host = parse_url($this->store, PHP_URL_HOST);
        return is_string($host) && preg_match('/\A(localhost\z|127\.|\[::1]|%2f)/i', $host) !== 1;
    }

    /** The same text on all the servers that joblock keeps apart, and on no other. */
    public function place(): string
    {
        return 'joblock-' . Name::digest($this->isShared() ? $this->store : gethostname() . $this->store);
    }

    private function ownPrefix(Application $app, Config $config): string
    {
        $name = Str::slug((string) $config->get('joblock.application')) ?: 'laravel';
        // These are the same on each of an application's servers, and in each release.
        $url = rtrim((string) $config->get('app.url'), '/');
        $identity = Name::digest(in_array($url, ['', 'http://localhost'], true) ? (string) $config->get('app.key') : $url);
        $longPrefix = "$name-" . Str::slug($app->environment()) . "-$identity";
        if ($app->environment() !== 'production' || $name === 'laravel') {
            return $longPrefix;
        }
        // A database has no place for a claim.
        if (str_starts_with($this->store, '/')) {
            // Releases share this directory, through a link.
            $storage = realpath($app->storagePath()) ?: $app->storagePath();
            $this->claim = new PrefixClaim($this->store, $name, [$identity, Name::digest($storage)]);
        }
        return $this->claim?->take() === false ? $longPrefix : $name;
    }
}
